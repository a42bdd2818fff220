#!/bin/sh
# [DESTDIR=DIR] install.sh [PREFIX]: installs the folder that this file lies in, under /usr/local by
# default. It needs no compiler and no make.
set -eu
umask 022

refuse() {
    printf 'kzoo: %s\n' "$1" >&2
    exit 2
}

from=$(dirname "$(readlink -f "$0")")
prefix=${1-${PREFIX-/usr/local}}
DESTDIR=${DESTDIR:-}
[ $# -le 1 ] || refuse 'usage: [DESTDIR=DIR] install.sh [PREFIX]'
# shellcheck disable=SC2088 # a tilde that the caller's shell left alone
case $prefix in
'' | -* | PREFIX=*) refuse "'$prefix' is no prefix; give a folder, such as /usr/local" ;;
'~' | '~/'*) prefix=$HOME${prefix#?} ;;
/*) ;;
*)
    [ -z "$DESTDIR" ] || refuse "with DESTDIR, the prefix must start with /, and $prefix does not"
    # Resolved, since ../here must not depend on a folder that may go.
    prefix=$(readlink -m -- "$prefix")
    ;;
esac
case $prefix in
*[[:cntrl:]\$]*) refuse 'a prefix cannot hold $ or a control character, as pkg-config files cannot' ;;
esac
prefix=${prefix%/}
to=$DESTDIR$prefix
[ -f "$from/contents" ] || refuse "run \`make install\`, or the install.sh that \`make dist\` gives"
[ "$(readlink -f "$to/")" != "$from" ] || refuse "$to is the folder to install from"

# Everything is checked first, so that a refusal leaves no half of an installation.
while IFS= read -r path; do
    [ -e "$from/$path" ] || refuse "$from/$path is missing"
    case $path in */) ;; *) [ ! -d "$to/$path" ] || refuse "$to/$path is a folder" && continue ;; esac
    folder=$to/${path%/}
    while [ ! -e "$folder" ]; do folder=$(dirname "$folder"); done
    [ -d "$folder" ] || refuse "$folder is not a folder"
    [ -w "$folder" ] || refuse "cannot write to $folder: use sudo, or a prefix such as ~/.local"
done <"$from/contents"

# The record has every file, and the folders that an installation had to make.
record=$to/share/kzoo/installed
earlier=$(cat "$record" 2>/dev/null || :)
ours=$(
    [ -d "$to/" ] || echo ./
    while IFS= read -r path; do
        [ -d "$to/$path" ] || printf '%s\n' "$path"
    done <"$from/contents"
    printf '%s\n' "$earlier" | grep '/$' || :
)
mkdir -p "$to/share/kzoo"
printf '%s\n' "$ours" "$earlier" >"$record"

# A space or a quote is escaped for pkg-config, and then the whole for sed.
escaped=$(printf '%s\n' "$prefix" | sed 's/[ "'\''#\\]/\\&/g; s/[\\&|]/\\&/g')
while IFS= read -r path; do
    case $path in
    */) mkdir -p "$to/$path" ;;
    *.pc) rm -f "$to/$path" && sed "s|^prefix=.*|prefix=$escaped|" "$from/$path" >"$to/$path" ;;
    *)
        # install replaces a file, where cp would write into a program that is running.
        if [ -L "$from/$path" ]; then
            ln -sfn "$(readlink "$from/$path")" "$to/$path"
        else
            case $path in bin/* | *.so.* | *.sh) mode=755 ;; *) mode=644 ;; esac
            install -m $mode "$from/$path" "$to/$path"
        fi
        ;;
    esac
done <"$from/contents"

# What an earlier release had, and this one has not.
printf '%s\n' "$earlier" | grep -vxFf "$from/contents" | grep -vE '/$|^$|\.\./' |
    while IFS= read -r path; do rm -f "$to/$path"; done
printf '%s\n' "$ours" | LC_ALL=C sort -u >"$record"

found=$(command -v kzoo || :)
PATH=$PATH:/sbin
if [ -z "$DESTDIR" ] && [ "$(id -u)" = 0 ] &&
    ldconfig -vNX 2>/dev/null | cut -d : -f 1 | grep -qxF "$prefix/lib"; then
    ldconfig
fi
toolkit=$(sed -n 's/^cuda=//p' "$from/lib/pkgconfig/kzoo.pc")
kind=${toolkit:+with CUDA $toolkit}
printf 'kzoo: installed in %s, %s\n' "$to/" "${kind:-built WITHOUT CUDA: only the CPU variants run}"
if [ -z "$DESTDIR" ] && [ "$(readlink -f "$found")" != "$(readlink -f "$to/bin/kzoo")" ]; then
    printf 'kzoo: to run it as kzoo, put %s on your PATH%s\n' "$to/bin" "${found:+, ahead of $found}"
fi
