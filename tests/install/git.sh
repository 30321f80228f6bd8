#!/bin/sh
# A git that is new enough to run hooks named in its config, and actionlint for the workflow template; from conda-forge.
set -eu
cd "$(dirname "$0")/../.."
[ -x .tools/git/bin/git ] && [ -x .tools/git/bin/actionlint ] ||
    micromamba create --yes --quiet --prefix "$(mkdir -p .tools && cd .tools && pwd -P)/git" -c conda-forge git=2.56.0 actionlint
