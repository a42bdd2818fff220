#!/usr/bin/env bash
# gather.sh ROOT FOLDER: merges whatever the night's jobs published, names what is missing, and reports.
set -u
# shellcheck source=ci/night.sh
. "$1/ci/night.sh"
# shellcheck source=/dev/null
. "$2/settings"
folder=$2
cd "${origin:?}" || cd "$folder" || exit 3

found=()
for model in ${models:?}; do
    for part in $(seq -f "$model-%.0f" "${shards:?}") "$model-bench"; do
        if [ ! -s "$folder/$part/stages" ]; then
            record "$part" "missing: its job published nothing"
            continue
        fi
        cat "$folder/$part/stages" >>"$folder/stages"
        find "$folder/$part" \( -name '*.log' -o -name '*.xml' \) -exec cp {} "$folder" \;
        [ ! -e "$folder/$part/results.db" ] || found+=("$folder/$part/results.db")
    done
done

merge() { "$kzoo" merge --db "$db" "${found[@]}" && rm -f "${found[@]/%/-wal}" "${found[@]/%/-shm}" "${found[@]}"; }

[ ${#found[@]} = 0 ] || stage merge merge
rm -f "$folder"/history.db*
judge_and_draw
summarise
