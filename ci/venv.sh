#!/bin/sh
# venv.sh NAME: installs ci/NAME-requirements.txt into $BUILD/venv, unless that has been done.
set -eu
requirements=ci/$1-requirements.txt
venv=${BUILD:-build}/venv

# Parallel jobs of one make take turns.
mkdir -p "$venv"
exec 8>"$venv/lock"
flock 8

! cmp -s "$requirements" "$venv/$1.installed" || exit 0
echo "kzoo: installing $(grep -v '^#' "$requirements" | xargs) into $venv (DEPS=0 turns this off)" >&2
[ -e "$venv/bin/pip" ] || python3 -m venv "$venv"
# An offline host should find out soon.
"$venv/bin/pip" install --quiet --disable-pip-version-check --retries 1 -r "$requirements"
cp "$requirements" "$venv/$1.installed"
