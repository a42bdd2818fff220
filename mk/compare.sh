#!/bin/sh
# `kzoo compare --base` on two revisions of kzoo itself, with the exit statuses of `git bisect run`:
# 0 no worse, 1 worse, 125 could not be built or measured, 129 a bad command line. It needs no other
# file of the tree, so a copy of it can serve a bisection, with a copy of kzoo named by KZOO.
set -u

export MAKE="${MAKE:-make}" BUILD="${BUILD:-build}"
kzoo=${KZOO:-$BUILD/kzoo}
rounds=8 threshold=2 format=

refuse() {
    echo "compare: $*
usage: make compare BASE=REVISION [ARGS='for kzoo bench'] [ROUNDS=N] [THRESHOLD=PERCENT] [MARKDOWN=1]
   or: $0 [--rounds N] [--threshold PERCENT] [--markdown | --json] REVISION [ARGUMENT of kzoo bench]..." >&2
    exit 129
}

while [ $# -gt 0 ]; do
    case $1 in
    --rounds | --threshold)
        [ $# -gt 1 ] || refuse "$1 needs a value"
        if [ "$1" = --rounds ]; then rounds=$2; else threshold=$2; fi
        shift
        ;;
    --markdown | --json) format=$1 ;;
    --) shift && break ;;
    -*) refuse "unknown option $1" ;;
    *) break ;;
    esac
    shift
done
[ -n "${1:-}" ] || refuse "give the revision to compare with"
commit=$(git rev-parse --verify --quiet "$1^{commit}") || refuse "'$1' is no commit of this checkout"
shift

# Plug-ins need the shared libraries, which the default target builds.
case " $* " in
*" --load"*) target=all base_target=all ;;
*) target=$BUILD/kzoo base_target=build/kzoo ;;
esac
"$MAKE" BUILD="$BUILD" "$target" >&2 || exit 125

set -- compare --base "$commit" --rounds "$rounds" --threshold "$threshold" ${format:+"$format"} "$@"
"$kzoo" "$@" --help >/dev/null || refuse "$kzoo does not take these options"

# This tree is built already, and only the base has a KZOO_REVISION.
build="[ -z \"\$KZOO_REVISION\" ] || \"\$MAKE\" BUILD=build COMMIT=$commit DEPS=0 $base_target"
"$kzoo" "$@" --build "$build" --keep "$BUILD/compare" --program "$BUILD/kzoo" --base-program build/kzoo
status=$?
case $status in
2 | 3) exit 125 ;;
*) exit $status ;;
esac
