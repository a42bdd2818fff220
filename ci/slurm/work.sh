#!/usr/bin/env bash
# work.sh ROOT FOLDER MODEL: in a job array, one shard of a model's sweeps; otherwise its benchmark.
# It works on the node's own disk, and publishes in one step at the end, so that a part of the night
# is either there whole or plainly missing.
set -u
# shellcheck source=ci/night.sh
. "$1/ci/night.sh"
# shellcheck source=ci/slurm/model.sh
. "$1/ci/slurm/model.sh"
# shellcheck source=/dev/null
. "$2/settings"
night=$2
shard=${SLURM_ARRAY_TASK_ID:-}
type=${3%=*}
part=$type-${shard:-bench}

folder=$(mktemp -d "${SLURM_TMPDIR:-${TMPDIR:-/tmp}}/kzoo-XXXXXX") || exit 3
trap 'rm -rf "$folder"' EXIT
: >"$folder/stages"
db=$folder/results.db

publish() {
    rm -rf "$night/$part.partial" "${night:?}/$part" # from before the job was requeued
    cp -R "$folder" "$night/$part.partial" && chmod --reference="$night" "$night/$part.partial" &&
        mv "$night/$part.partial" "$night/$part" && summarise
}
trap 'stop_stages; publish; exit 1' INT TERM

cd "${origin:?}" || cd "$night" || exit 3
device=cpu
if [ -z "$cpu" ] && ! device=$(find_model "${3#*=}" 2>"$folder/gpu-$part.log"); then
    record "gpu-$part" 3
    publish
    exit 3
fi
place=(--device "$device")

if [ -n "$shard" ]; then
    # A shard shares its node, and not every cluster confines a job to its CPUs.
    [ -z "${SLURM_CPUS_ON_NODE:-}" ] || export OMP_NUM_THREADS=${OMP_NUM_THREADS:-$SLURM_CPUS_ON_NODE}
    share=(--shard "$shard/${shards:?}")
    [ ! -e "$night/history.db" ] || share+=(--failures "$night/history.db")
    sweep "sweep-$part" --budget "$budget" "${share[@]}"
    finish
    for tool in $sanitizers; do
        sanitizer_options "$tool"
        sweep "$tool-$part" "${sanitized[@]}" "${share[@]}"
        finish
    done
    # A sweep that runs nothing fails, and a small op may have no listed case in this shard.
    sweep_huge "$part" "${share[@]}" --cases $((16 * shards))
else
    # A slowdown can be measured again only on its own card, and found only beside the history.
    [ ! -e "$night/history.db" ] || cp "$night/history.db" "$db"
    benchmark "$type"
    stage "remeasure-$type" remeasure
fi
publish
