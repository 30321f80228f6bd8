#!/bin/sh
# Installs Firefox from conda-forge. Playwright drives it over WebDriver BiDi, so it needs no patched build.
set -eu
cd "$(dirname "$0")/../.."
[ -x .tools/firefox/bin/firefox ] ||
    micromamba create --yes --quiet --prefix "$(mkdir -p .tools && cd .tools && pwd -P)/firefox" -c conda-forge firefox=157
