#!/usr/bin/env bash
# The nightly job for one host. docs/nightly.md describes it.
set -u
# shellcheck source=ci/night.sh
. "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/night.sh"

lock=/tmp/kzoo-nightly.lock

usage() {
    echo "Usage: $0 [OPTIONS] [-- PATTERN...]
On each GPU, sweeps, benchmarks, looks for regressions and draws the report. In a checkout of
kzoo, it builds that first.
  --lock FILE              no two jobs with one lock run at once (default: $lock)"
}

parse_options lock "$@"

# Opened for reading, so that it works whichever user made it.
[ -e "$lock" ] || touch "$lock"
exec 9<"$lock" || refuse 3 "cannot open the lock $lock"
flock -n 9 || refuse 3 "another nightly job is running: it holds $lock"

begin_night
hide_from_git "$lock" ''
trap 'stop_stages; summarise; exit 1' INT TERM HUP

if [ -z "$kzoo" ]; then
    stage build make -C "$root" all deps-plot
    kzoo=$root/${BUILD:-build}/kzoo
fi

list_gpus() {
    "$kzoo" devices --json | sed -n 's/^{"id":"\([0-9][0-9]*\)".*/\1/p' | grep . ||
        ! echo "no GPU; --cpu would use the CPU"
}

devices=(cpu)
if [ -z "$cpu" ]; then
    stage gpus list_gpus
    mapfile -t devices < <(grep -x '[0-9][0-9]*' "$folder/gpus.log")
fi

# sweep_all NAME OPTION...: on all devices at once.
sweep_all() {
    for device in "${devices[@]}"; do
        place=(--device "$device")
        sweep "$1-$device" "${@:2}"
    done
    finish
}

sweep_all sweep --budget "$budget"
for tool in $sanitizers; do
    sanitizer_options "$tool"
    sweep_all "$tool" "${sanitized[@]}"
done

# One at a time: the huge cases need the host's memory, and the benchmarks a quiet host.
for device in "${devices[@]}"; do
    place=(--device "$device")
    sweep_huge "$device"
    benchmark "$device"
done

if [ ${#devices[@]} -gt 0 ]; then
    stage remeasure remeasure
    judge_and_draw
fi
summarise
