#!/bin/sh
# Builds a git revision and the tree in the current folder, times them in alternation on one
# device, and compares them. It needs no other file, so a copy of it can serve `git bisect run`.
#
# Exit status: 0 no worse, 1 worse, 125 could not be built or measured, 129 a bad command line.
# Bisection takes 125 for a commit to skip, and stops at anything above 127.
set -u

untestable=125
make=${MAKE:-make}
build=${BUILD:-build}
rounds=8
threshold=2
format=

say() { echo "compare: $*" >&2; }

give_up() {
    say "$*"
    exit $untestable
}

refuse() {
    say "$*"
    echo "usage: make compare BASE=REVISION [ARGS='for kzoo bench'] [ROUNDS=N] [THRESHOLD=PERCENT] [MARKDOWN=1]
   or: $0 [--rounds N] [--threshold PERCENT] [--markdown | --json] REVISION [ARGUMENT of kzoo bench]..." >&2
    exit 129
}

while [ $# -gt 0 ]; do
    case $1 in
    --rounds | --threshold)
        [ $# -gt 1 ] || refuse "$1 needs a value"
        if [ "$1" = --rounds ]; then rounds=$2; else threshold=${2%\%}; fi
        shift
        ;;
    --markdown | --json) format=$1 ;;
    --) shift && break ;;
    -*) refuse "unknown option $1" ;;
    *) break ;;
    esac
    shift
done
case $rounds in
[1-9] | [1-5][0-9] | 6[0-4]) ;;
*) refuse "the rounds must be a number from 1 to 64, not '$rounds'" ;;
esac
case $threshold in
'' | . | *[!0-9.]* | *.*.*) refuse "the threshold must be a percentage, not '$threshold'" ;;
esac
[ -n "${1:-}" ] || refuse "give the revision to compare with"
commit=$(git rev-parse --verify --quiet "$1^{commit}") || refuse "'$1' is no commit of this checkout"
shift

# Plug-ins need the shared libraries, which the default target builds.
targets() {
    case " $* " in
    *" --load"*) echo all ;;
    *) echo "$where/kzoo" ;;
    esac
}

say "building this tree"
where=$build
"$make" BUILD="$build" "$(targets "$@")" >&2 || give_up "this tree does not build"

mkdir -p "$build/compare" && work=$(mktemp -d "$build/compare/runs.XXXXXX") || exit $untestable
trap 'rm -rf "$work"' EXIT
trap 'exit 130' INT
trap 'exit 143' HUP TERM

# The revision is unpacked beside the build, where it stays for the next comparison. Neither the
# tree nor git's records change.
tree=$build/compare/$commit
if [ ! -d "$tree" ]; then
    if ! { mkdir "$work/tree" && git archive -o "$work/tree.tar" "$commit" &&
        tar -xmf "$work/tree.tar" -C "$work/tree" && mv -T "$work/tree" "$tree"; }; then
        give_up "cannot unpack $commit"
    fi
fi
say "building $commit in $tree"
where=build
"$make" -C "$tree" BUILD=build COMMIT="$commit" DEPS=0 "$(targets "$@")" >&2 ||
    give_up "$commit does not build"

# In a bisection either build can be too old to compare.
judge=
for program in "${KZOO:-}" "$build/kzoo" "$tree/build/kzoo"; do
    if [ -z "$judge" ] && "$program" compare --help >/dev/null 2>&1; then judge=$program; fi
done
[ -n "$judge" ] || give_up "neither build has 'kzoo compare'; set KZOO to a kzoo that has"

# Each build writes its own database, since their formats may differ. A wrong kernel (1) and a run
# of nothing but skips (3) are results, for the comparison to judge.
measure() {
    side=$1
    program=$2
    shift 2
    "$program" bench "$@" --json --label "compare:$side" --db "$work/$side.db" \
        >"$work/results" 2>"$work/log"
    status=$?
    if [ $status -gt 1 ] && ! { [ $status -eq 3 ] && grep -q 'every case was skipped' "$work/log"; }; then
        cat "$work/log" >&2
        give_up "$program bench ended with status $status"
    fi
}

# Each goes first in turn, so that a steady drift favours neither.
round=1
while [ "$round" -le "$rounds" ]; do
    say "round $round of $rounds"
    [ $((round % 2)) -eq 0 ] || measure base "$tree/build/kzoo" "$@"
    measure new "$build/kzoo" "$@"
    [ $((round % 2)) -eq 1 ] || measure base "$tree/build/kzoo" "$@"
    round=$((round + 1))
done

"$judge" merge "$work/base.db" "$work/new.db" >&2 || say "the runs were not stored"

# The files' names head the table.
judge=$(realpath "$(command -v "$judge")")
base=$(echo "$commit" | cut -c 1-10).db
mv "$work/base.db" "$work/$base" && mv "$work/new.db" "$work/tree.db" || exit $untestable
(cd "$work" && "$judge" compare "$base" tree.db --threshold "$threshold" ${format:+"$format"})
status=$?
[ $status -le 1 ] || status=$untestable
exit $status
