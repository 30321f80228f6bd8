#!/bin/sh
# Installs aider, at the version that its preset is tested with, into .tools/aider. It pins its own dependencies.
set -eu
package="aider-chat==0.86.2"
prefix="$(cd "$(dirname "$0")/../.." && mkdir -p .tools && cd .tools && pwd -P)/aider"
if [ "$(cat "$prefix/installed" 2>/dev/null)" = "$package" ]; then
    exit 0
fi
python3 -m venv --clear "$prefix/venv"
"$prefix/venv/bin/python" -m pip install --quiet --disable-pip-version-check --no-compile "$package"
# Its own folder on PATH would bring a second Python with it.
mkdir -p "$prefix/bin"
ln -sf ../venv/bin/aider "$prefix/bin/aider"
echo "$package" >"$prefix/installed"
