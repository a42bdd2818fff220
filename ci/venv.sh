#!/bin/sh
# venv.sh NAME [OPTION...]: installs ci/NAME-requirements.txt into $BUILD/venv, unless that has been
# done. The options go to pip.
set -eu
name=$1
shift
requirements=ci/$name-requirements.txt
venv=${BUILD:-build}/venv

# Parallel jobs of one make take turns.
mkdir -p "$venv"
exec 8>"$venv/lock"
flock 8

! cmp -s "$requirements" "$venv/$name.installed" || exit 0
echo "kzoo: installing $(grep -v '^#' "$requirements" | xargs) into $venv (DEPS=0 turns this off)" >&2
if [ ! -e "$venv/bin/pip" ]; then
    python3 -m venv "$venv"
    # It sees python3's packages behind its own, so a PyTorch of the user's saves a large download.
    # --system-site-packages would miss those of an active virtual environment.
    packages=$("$venv/bin/python" -c 'import site; print(site.getsitepackages()[0])')
    # pip's isolated builds hide whatever this file lists, so the standard library stays out of it.
    paths='import sys; print(*filter(None, sys.path), sep="\n")'
    python3 -c "$paths" | grep -vxF "$(python3 -IS -c "$paths")" >"$packages/python3.pth" || true
fi
# An offline host should find out soon.
"$venv/bin/pip" install --quiet --disable-pip-version-check --retries 1 "$@" -r "$requirements"
cp "$requirements" "$venv/$name.installed"
