#!/bin/sh
# Gitea, from conda-forge. The tests start a server of their own, on loopback.
set -eu
cd "$(dirname "$0")/../.."
[ -x .tools/gitea/bin/gitea ] ||
    micromamba create --yes --quiet --prefix "$PWD/.tools/gitea" -c conda-forge gitea=1.25.5
