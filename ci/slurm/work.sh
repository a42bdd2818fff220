#!/usr/bin/env bash
# work.sh ROOT FOLDER MODEL: in a job array, one shard of a model's sweeps; otherwise its benchmark.
# It works on the node's own disk, and publishes in one step at the end, so that a part of the night
# is either there whole or plainly missing.
set -u
# shellcheck source=ci/night.sh
. "$1/ci/night.sh"
# shellcheck source=/dev/null
. "$2/settings"
night=$2
shard=${SLURM_ARRAY_TASK_ID:-}
part=$3-${shard:-bench}

folder=$(mktemp -d "${SLURM_TMPDIR:-${TMPDIR:-/tmp}}/kzoo-XXXXXX") || exit 3
trap 'rm -rf "$folder"' EXIT
: >"$folder/stages"
db=$folder/results.db
place=(--require-gpu)
[ -z "$cpu" ] || place=(--device cpu)

publish() {
    rm -rf "$night/$part.partial" "${night:?}/$part" # from before the job was requeued
    cp -R "$folder" "$night/$part.partial" && chmod --reference="$night" "$night/$part.partial" &&
        mv "$night/$part.partial" "$night/$part" && summarise
}
trap 'stop_stages; publish; exit 1' INT TERM

if [ -n "$shard" ]; then
    share=(--shard "$shard/${shards:?}")
    [ ! -e "$night/history.db" ] || share+=(--failures "$night/history.db")
    sweep "sweep-$part" --budget "$budget" "${share[@]}"
    finish
    for tool in $sanitizers; do
        sanitizer_options "$tool"
        sweep "$tool-$part" "${sanitized[@]}" "${share[@]}"
        finish
    done
    sweep_huge "$part" "${share[@]}"
else
    # A slowdown can be measured again only on its own card, and found only beside the history.
    [ ! -e "$night/history.db" ] || cp "$night/history.db" "$db"
    benchmark "$3"
    stage "remeasure-$3" remeasure
fi
publish
