#!/usr/bin/env bash
# Submits a night for a fleet: for each model of GPU, an array of sweep shards and one benchmark; and
# after them all, a job that merges and reports. docs/nightly.md describes it.
set -u
# shellcheck source=ci/night.sh
. "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/../night.sh"
# shellcheck source=ci/slurm/resources.sh
. "$root/ci/slurm/resources.sh"

models=
shards=4
sbatch=
bench_sbatch=--exclusive
cpus=
mem=
wait=no

usage() {
    echo "Usage: $0 --models 'MODEL...' [OPTIONS] [-- PATTERN...]
Submits a night to Slurm. The nodes must see kzoo, the current folder, the loaded files, the
database and the logs.
  --models 'MODEL...'      the types of GPU, as in --gres=gpu:MODEL:1. If the card's name does not
                           hold the type, add some of its words: ampere=A100-80GB
  --shards N               for each model (default: $shards)
  --cpus N                 for each shard and benchmark (default: $work_cpus)
  --mem SIZE               for each of them (default: $((huge_megabytes / 1024))G for the huge cases, or else $((work_megabytes / 1024))G)
  --sbatch 'OPTION...'     for every job, such as a partition and a time limit
  --bench-sbatch '...'     more for the benchmarks (default: $bench_sbatch)
  --wait yes               wait for the night, print its summary, and fail if it did"
}

parse_options "models shards sbatch bench_sbatch cpus mem wait" "$@"
[ -n "$models" ] || [ -z "$cpu" ] || models=cpu
read -ra wanted <<<"$models"
[ ${#wanted[@]} -gt 0 ] || refuse 2 "give --models, such as --models 'h100 h200'"
models=
for model in "${wanted[@]}"; do
    [[ $model =~ ^[A-Za-z0-9][A-Za-z0-9_.-]*(=[A-Za-z0-9][A-Za-z0-9_.-]*)?$ ]] ||
        refuse 2 "'$model' is no type of GPU; give --models such as 'h100 h200'"
    [[ "$models " != *" ${model%=*} "* ]] || refuse 2 "--models has ${model%=*} twice"
    models+=" ${model%=*}"
done
[[ $cpus =~ ^([1-9][0-9]*)?$ ]] || refuse 2 "--cpus takes a number, such as 16"
[[ $mem =~ ^([0-9]+[KMGTkmgt]?)?$ ]] || refuse 2 "--mem takes a size, such as 64G"
for file in "${loads[@]}"; do
    [[ $file == peers || -r $file ]] || refuse 2 "cannot read $file"
done
[[ $shards =~ ^[1-9][0-9]{0,3}$ ]] || refuse 2 "--shards takes a number from 1 to 9999"
[[ $wait =~ ^(yes|no)$ ]] || refuse 2 "--wait takes yes or no"
command -v sbatch >/dev/null || refuse 3 "sbatch is not on the PATH"
read -ra sbatch_options <<<"$sbatch"
read -ra bench_options <<<"$bench_sbatch"

# A job may start elsewhere. It returns here for the loaded files, if its node sees this folder.
origin=$PWD
for name in db out logs; do
    [[ ${!name} == /* ]] || printf -v "$name" %s "$origin/${!name}"
done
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
declare -p "${shared_options[@]}" cpu selection loads patterns repeated \
    since models shards origin >"$folder/settings"

# submit NAME SCRIPT MODEL OPTION...: prints the job's number. Slurm runs a copy of the script, so
# that is told where the others are.
submit() {
    sbatch --parsable --job-name "kzoo-$label-$1" --output "${folder//%/%%}/slurm-%A_%a.out" \
        "${sbatch_options[@]}" "${@:4}" "$root/ci/slurm/$2" "$root" "$folder" "$3" | cut -d ';' -f 1
}

jobs=
chosen=(${cpus:+--cpus-per-task "$cpus"} ${mem:+--mem "$mem"})

# submit_work NAME MEGABYTES OPTION...: a job for $model, which the last one waits for. The warning
# gives one that is out of time a minute to publish what it has.
submit_work() {
    local type=${model%=*} card=() job
    [ -n "$cpu" ] || card=(--gres "gpu:$type:1")
    choose_resources "${card:+$type}" "$work_cpus" "$2" "${sbatch_options[@]}" "${chosen[@]}" "${@:3}"
    job=$(submit "$1-$type" work.sh "$model" "${card[@]}" --signal B:TERM@60 \
        "${resources[@]}" "${chosen[@]}" "${@:3}")
    jobs+=${job:+:$job}
}

[ "$huge_budget" != 0 ] || huge_megabytes=$work_megabytes
for model in "${wanted[@]}"; do
    submit_work sweep "$huge_megabytes" --array "1-$shards"
    submit_work bench "$work_megabytes" "${bench_options[@]}"
done

# As a singleton, it never merges beside the job of another night.
last=(--dependency "${jobs:+afterany$jobs,}singleton")
[ "$wait" = no ] || last+=(--wait)
choose_resources '' "$gather_cpus" "$gather_megabytes" "${sbatch_options[@]}"
job=$(submit gather gather.sh all "${resources[@]}" "${last[@]}")
[ -n "$job" ] || refuse 3 "Slurm refused the job that merges the night in $folder"
if [ "$wait" = no ]; then
    echo "Job $job ends the night, and writes $folder/summary.txt"
else
    cat "$folder/summary.txt" && grep -q '^0 of ' "$folder/summary.txt"
fi
