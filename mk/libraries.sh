#!/bin/sh
# libraries.sh static|shared|gather [PREFIX]: finds the libraries that the harness links, under the
# prefix if they are there, and otherwise where the compiler looks.
#
#   static   prints what a program links: each archive, or the shared library where there is none
#   shared   prints the shared libraries, and those that they need apart from the C library
#   gather   copies the headers and both kinds of library into the prefix, for an offline host
set -eu
CC=${CC:-cc}
prefix=${2:+$(readlink -m -- "$2")}
libraries='sqlite3 yajl csv unistring popt elf'
# libelf's archive needs these, zstd only in newer releases.
compressors='z zstd'
headers='sqlite3.h yajl/yajl_parse.h csv.h unistr.h popt.h gelf.h'

# Prints the first of these files that exists, and nothing if none does.
find_file() {
    for name; do
        for file in ${prefix:+"$prefix/lib/$name" "$prefix/lib64/$name" "$prefix"/lib/*-linux-gnu/"$name"}; do
            [ ! -e "$file" ] || { echo "$file" && return; }
        done
    done
    for name; do
        file=$($CC -print-file-name="$name")
        [ "$file" = "$name" ] || { realpath -s "$file" && return; }
    done
}

static() {
    for library in $libraries; do
        found=$(find_file "lib$library.a" "lib${library}_s.a" "lib$library.so")
        echo "${found:--l$library}"
    done
    for library in $compressors; do find_file "lib$library.a"; done
}

# Each is printed under the name that the dynamic linker asks for.
shared() {
    for library in $libraries; do
        found=$(find_file "lib$library.so")
        [ -n "$found" ] || continue
        echo "${found%/*}/$(objdump -p "$found" | sed -n 's/^ *SONAME *//p')"
        objdump -p "$found" | sed -n 's/^ *NEEDED *//p' | grep -vE '^(ld-|lib(c|m|dl|rt|pthread)\.)' |
            while read -r needed; do find_file "$needed"; done
    done | awk '!seen[$0]++'
}

# shellcheck disable=SC2046,SC2086 # the files are separate words
gather() {
    to=$prefix
    prefix=
    mkdir -p "$to/include" "$to/lib"
    cp -L $(static) $(shared) "$to/lib"
    for library in $libraries; do
        ln -sf "$(cd "$to/lib" && echo "lib$library.so".*)" "$to/lib/lib$library.so"
    done
    for file in $(printf '#include <%s>\n' $headers | $CC -M -x c -); do
        case ${file#*/include/} in
        sqlite3.h | yajl/* | csv.h | unistr.h | unitypes.h | unistring/* | popt.h | gelf.h | libelf.h)
            install -D -m 644 "$file" "$to/include/${file#*/include/}"
            ;;
        esac
    done
}

case ${1-} in
static | shared | gather) "$1" ;;
*) echo 'usage: libraries.sh static|shared|gather [PREFIX]' >&2 && exit 2 ;;
esac
