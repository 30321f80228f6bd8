#!/bin/sh
# Debian's bubblewrap, which the sandbox is made of on Linux.
set -eu
command -v bwrap >/dev/null && exit
sudo=$([ "$(id -u)" = 0 ] || echo sudo)
$sudo apt-get update -qq
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends bubblewrap
