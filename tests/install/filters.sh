#!/bin/sh
# Debian's Git LFS and git-crypt, for the tests of repositories that use them.
set -eu
command -v git-lfs >/dev/null && command -v git-crypt >/dev/null && exit
sudo=$([ "$(id -u)" = 0 ] || echo sudo)
$sudo apt-get update -qq
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends git-lfs git-crypt
