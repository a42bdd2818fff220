#!/bin/sh
# plots.sh KZOO [OPTION...]: `kzoo report` on the user's results and the published runs together.
#
# They meet in a scratch database, so the user's is only read. There a published run has a label
# and a model of its own: it neither joins a user's history nor settles a user's failure.
set -eu
kzoo=$1
shift
for word; do
    case $word in --db | --db=* | --label | --label=*) exec "$kzoo" report "$@" ;; esac
done
ls results/published/*.jsonl >/dev/null 2>&1 || exec "$kzoo" report "$@"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
trap 'exit 130' HUP INT TERM

# The user's go first, so that whoever made a published run sees it once, as their own.
own=${KZOO_DB:-results/results.db}
[ ! -s "$own" ] || "$kzoo" merge --db "$scratch/all.db" "$own" >/dev/null

text='([^"\\]|\\.)*'
for run in results/published/*.jsonl; do
    copy=$scratch/${run##*/}
    sed -E '/^\{"record":"run"/ {
        s/"label":"'"$text"'"/"label":"published"/
        s/("device":"'"$text"')"/\1 (published)"/
    }' "$run" >"$copy"
    "$kzoo" import --db "$scratch/all.db" "$copy" >/dev/null
done
"$kzoo" report --db "$scratch/all.db" "$@"
