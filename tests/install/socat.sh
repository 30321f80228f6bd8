#!/bin/sh
# socat, from conda-forge. Claude Code starts its own sandbox only where it finds this, so it stays off the usual PATH.
set -eu
cd "$(dirname "$0")/../.."
[ -x .tools/socat/bin/socat ] || micromamba create --yes --quiet --prefix "$PWD/.tools/socat" -c conda-forge socat
