#!/bin/sh
# [DESTDIR=DIR] uninstall.sh [PREFIX]: removes the files that were installed there, and the folders
# that were made for them, if empty. The default is the installation that holds this file.
set -eu
prefix=${1-$(dirname "$(readlink -f "$0")")/../..}
# shellcheck disable=SC2088 # a tilde that the caller's shell left alone
case $prefix in '~' | '~/'*) prefix=$HOME${prefix#?} ;; esac
given=${1+${DESTDIR:-}}$prefix
to=$(readlink -m -- "$given/")
record=$to/share/kzoo/installed
if [ ! -f "$record" ]; then
    printf 'kzoo: nothing is installed in %s\n' "$given"
    exit
fi

paths=$(grep -vE '^$|\.\./' "$record" | LC_ALL=C sort -ru)
printf '%s\n' "$paths" | grep -v '/$' | while IFS= read -r path; do
    rm -f "$to/$path"
    case $path in *.py)
        compiled=$to/${path%/*}/__pycache__
        rm -f "$compiled/$(basename "$path" .py)".*.pyc
        rmdir "$compiled" 2>/dev/null || :
        ;;
    esac
done
rm "$record"
printf '%s\n' "$paths" | grep '/$' | while IFS= read -r path; do
    rmdir "$to/${path#./}" 2>/dev/null || :
done
printf 'kzoo: removed from %s\n' "$to"
