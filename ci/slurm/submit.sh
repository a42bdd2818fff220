#!/usr/bin/env bash
# Submits a night for a fleet: for each model of GPU, an array of sweep shards and one benchmark; and
# after them all, a job that merges and reports. docs/nightly.md describes it.
set -u
# shellcheck source=ci/night.sh
. "$(dirname "$(readlink -f "$0")")/../night.sh"

models=
shards=4
sbatch=
bench_sbatch=--exclusive
wait=no

usage() {
    echo "Usage: $0 --models 'MODEL...' [OPTIONS] [-- PATTERN...]
Submits a night to Slurm. The nodes must see this folder, the program, the database and the logs.
  --models 'MODEL...'      the types of GPU, as in --gres=gpu:MODEL:1
  --shards N               for each model (default: $shards)
  --sbatch 'OPTION...'     for every job, such as a partition and a time limit
  --bench-sbatch '...'     more for the benchmarks (default: $bench_sbatch)
  --wait yes               wait for the night, print its summary, and fail if it did"
}

parse_options "models shards sbatch bench_sbatch wait" "$@"
[ -n "$models" ] || [ -z "$cpu" ] || models=cpu
[[ $models =~ ^[A-Za-z0-9_.\ -]*[A-Za-z0-9]$ ]] ||
    refuse 2 "give --models, such as --models 'h100 h200'"
[[ $shards =~ ^[1-9][0-9]{0,3}$ ]] || refuse 2 "--shards takes a number from 1 to 9999"
[[ $wait =~ ^(yes|no)$ ]] || refuse 2 "--wait takes yes or no"
command -v sbatch >/dev/null || refuse 3 "sbatch is not on the PATH"
read -ra sbatch_options <<<"$sbatch"
read -ra bench_options <<<"$bench_sbatch"

begin_night
if [ -z "$kzoo" ]; then
    # For every kind of GPU, and with no need of the nodes' libraries.
    stage build make -C "$root" dist DIST="$root/dist"
    kzoo=$root/dist/kzoo/bin/kzoo
fi

# The jobs read a copy, which stands still, and never touch the database itself.
if [ -s "$db" ]; then
    stage history "$kzoo" merge "$db" --db "$folder/history.db"
fi
declare -p "${shared_options[@]}" cpu selection since models shards >"$folder/settings"

# submit NAME SCRIPT MODEL OPTION...: prints the job's number. Slurm runs a copy of the script, so
# that is told where the others are.
submit() {
    sbatch --parsable --job-name "kzoo-$label-$1" --output "${folder//%/%%}/slurm-%A_%a.out" \
        "${sbatch_options[@]}" "${@:4}" "$root/ci/slurm/$2" "$root" "$folder" "$3" | cut -d ';' -f 1
}

jobs=
for model in $models; do
    card=(--gres "gpu:$model:1")
    [ -z "$cpu" ] || card=()
    # The warning gives a job that is out of time a minute to publish what it has.
    for job in "$(submit "sweep-$model" work.sh "$model" "${card[@]}" --signal B:TERM@60 --array "1-$shards")" \
        "$(submit "bench-$model" work.sh "$model" "${card[@]}" --signal B:TERM@60 "${bench_options[@]}")"; do
        jobs+=${job:+:$job}
    done
done

# As a singleton, it never merges beside the job of another night.
last=(--dependency "${jobs:+afterany$jobs,}singleton")
[ "$wait" = no ] || last+=(--wait)
job=$(submit gather gather.sh all "${last[@]}")
[ -n "$job" ] || refuse 3 "Slurm refused the job that merges the night in $folder"
if [ "$wait" = no ]; then
    echo "Job $job ends the night, and writes $folder/summary.txt"
else
    cat "$folder/summary.txt" && grep -q '^0 of ' "$folder/summary.txt"
fi
