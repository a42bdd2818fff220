#!/bin/sh
# refresh.sh BUILD COMMAND...: makes sure that the build is whole and current, before it is installed.
#
# The command builds, with the settings of the last `make` wherever none is given now. It does not
# run in another user's build: under sudo it would see another PATH, and leave root's files there.
# shellcheck disable=SC3067 # every Linux sh has -O
set -eu
build=$1
settings=$build/settings
shift

if { [ -e "$build" ] && [ ! -O "$build" ]; } || { [ ! -e "$build" ] && [ ! -O . ] && [ -n "${SUDO_USER:-}" ]; }; then
    if [ ! -f "$settings" ]; then
        echo "kzoo: run \`make\` as yourself first; \`sudo make install\` builds nothing" >&2
        exit 2
    fi
    changed=$(find Makefile mk harness zoo reference python peers plots results/schema \
        "$build"/*.flags "$build/kzoo" -path plots/report -prune -o -name '__pycache__' -prune -o \
        -name '.*' -prune -o -type f -newer "$settings" -print 2>/dev/null | head -n 1)
    if [ -n "$changed" ]; then
        echo "kzoo: $changed changed since the last \`make\`; run that as yourself first" >&2
        exit 2
    fi
    exit
fi

# shellcheck source=/dev/null
[ ! -f "$settings" ] || . "$(readlink -f "$settings")"
exec "$@"
