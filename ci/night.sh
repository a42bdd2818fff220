# shellcheck shell=bash
# What the nightly job and its Slurm version share: their options, their stages and their summary.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

kzoo=
db=${KZOO_DB:-$root/results/results.db}
out=$root/plots/report
logs=$root/results/nights
label=nightly
seed=$(($(od -An -N4 -tu4 /dev/urandom)))
budget=30m
sanitizer_budget=10m
huge_budget=2h
sanitizers="memcheck racecheck"
cpu=
selection=()
shared_options=(kzoo db out logs label seed budget sanitizer_budget huge_budget sanitizers)

shared_help="\
  --cpu                    use the CPU device, and need no GPU
  --budget TIME            for each sweep (default: $budget)
  --sanitizers 'TOOL...'   (default: $sanitizers; on the CPU, valgrind)
  --sanitizer-budget TIME  for each of them; 0 leaves them out (default: $sanitizer_budget)
  --huge-budget TIME       for the huge cases; 0 leaves them out (default: $huge_budget)
  --seed N                 (default: a new one)
  --label NAME             (default: $label)
  --db FILE                (default: \$KZOO_DB, or results/results.db)
  --out DIR                the report (default: plots/report)
  --logs DIR               gets a folder for each night (default: results/nights)
  --kzoo PROGRAM           use this program, and build nothing
What follows -- goes to each sweep and benchmark: patterns, axes, knobs, --except or --load."

refuse() {
    echo "${0##*/}: $2" >&2
    exit "$1"
}

# parse_options 'OWN...' WORD...: each --some-name VALUE sets $some_name. The caller defines `usage`.
parse_options() {
    local known=" ${shared_options[*]} $1 " name
    shift
    while [ $# -gt 0 ]; do
        [[ $1 != --?*=* ]] || set -- "${1%%=*}" "${1#*=}" "${@:2}"
        name=${1#--}
        name=${name//-/_}
        case $1 in
        -h | --help) usage && echo "$shared_help" && exit 0 ;;
        --cpu) cpu=yes ;;
        --) selection=("${@:2}") && break ;;
        --?*)
            [[ $known == *" $name "* ]] || refuse 2 "unknown option '$1'; see --help"
            [ -n "${2:-}" ] || refuse 2 "$1 needs a value"
            printf -v "$name" %s "$2"
            shift
            ;;
        *) refuse 2 "'$1' is not an option; patterns and axes go after --" ;;
        esac
        shift
    done
    [ -z "$cpu" ] || sanitizers=valgrind
    [ "$sanitizer_budget" != 0 ] || sanitizers=
}

# Makes the night's folder.
begin_night() {
    since=$(date -u +%Y-%m-%dT%H:%M:%S.%3NZ)
    { mkdir -p "$logs" "$(dirname "$db")" && folder=$(mktemp -d "$logs/$(date -u +%F-%H%M%S)-XXX"); } ||
        refuse 3 "cannot create a folder in $logs"
    chmod --reference="$logs" "$folder"
    : >"$folder/stages"
}

# ---- Stages. Each has a log, NAME.log, and a line in the file `stages`: its name and status. ----

running=()
running_names=()

record() { echo "$1 $2" >>"$folder/stages"; }

# start NAME COMMAND...
start() {
    echo "$(date -u +%T) $1"
    "${@:2}" >"$folder/$1.log" 2>&1 </dev/null &
    running+=($!)
    running_names+=("$1")
}

finish() {
    local i
    for i in "${!running[@]}"; do
        wait "${running[i]}"
        record "${running_names[i]}" $?
        unset "running[i]" "running_names[i]"
    done
}

stage() {
    start "$@"
    finish
}

# After a signal. kzoo keeps the results that it has finished.
stop_stages() {
    [ ${#running[@]} = 0 ] || kill "${running[@]}" 2>/dev/null
    finish
    record interrupted 1
}

# sweep NAME OPTION...: starts one. $place chooses the device, and $db takes the results.
place=()
sweep() {
    start "$1" "$kzoo" sweep "${place[@]}" --db "$db" --label "$label" --seed "$seed" --tally \
        --junit "$folder/$1.xml" "${@:2}" "${selection[@]}"
}

# Whether some pattern has a slash. Options, their values, axes and knobs are no patterns.
chooses_variants() {
    local word is_value=
    for word in "${selection[@]}"; do
        [[ $is_value || $word == -* || $word == *=* || $word != */* ]] || return 0
        is_value=
        [[ $word != --* || $word == *=* ]] || is_value=yes
    done
    return 1
}

# sanitizer_options TOOL: sets the array $sanitized, for a sweep under it. Under racecheck, the two
# variants that are mostly library calls would use up the SVD's time on its smallest cases.
sanitizer_options() {
    sanitized=(--sanitizer "$1" --budget "$sanitizer_budget" --timeout 600)
    if [ "$1" = racecheck ] && ! chooses_variants; then
        sanitized+=(--except svd/naive --except svd/cusolver)
    fi
}

# The rest take the name of the device, for their stages' names.

sweep_huge() {
    [ "$huge_budget" = 0 ] ||
        sweep "huge-$1" --suite huge --cases 0 --budget "$huge_budget" --timeout 600 "${@:2}"
    finish
}

benchmark() {
    stage "bench-$1" "$kzoo" bench "${place[@]}" --suite full --db "$db" --label "$label" \
        "${selection[@]}"
}

# A slowdown is confirmed by its third run, so twice more settles it tonight, one way or the other.
remeasure() {
    local commands status=0 loads=() i
    for i in "${!selection[@]}"; do
        case ${selection[i]} in
        --load) loads+=(--load "${selection[i + 1]}") ;;
        --load=*) loads+=("${selection[i]}") ;;
        esac
    done
    for i in 1 2; do
        commands=$("$kzoo" regressions --db "$db" --label "$label" --remeasure "${loads[@]}") || return
        while IFS= read -r line; do
            [ -z "$line" ] || sh -c "$line" </dev/null || status=$?
        done <<<"$commands"
    done
    return "$status"
}

judge_and_draw() {
    stage skips "$kzoo" skips --db "$db" --label "$label" --since "$since"
    stage regressions "$kzoo" regressions --db "$db" --label "$label"
    stage report "$kzoo" report --db "$db" --label "$label" --out "$out"
}

# Prints the summary, keeps it, and fails if any stage did.
summarise() {
    local name status failed=0 count=0
    {
        echo "kzoo, the night of ${since%%T*}, seed $seed"
        while read -r name status; do
            count=$((count + 1))
            [ "$status" = 0 ] && printf '  ok      %s\n' "$name" && continue
            failed=$((failed + 1))
            printf '  FAILED  %s (%s)\n' "$name" "$status"
            [ ! -s "$folder/$name.log" ] ||
                { grep -m 3 'repeat: ' "$folder/$name.log" || tail -n 3 "$folder/$name.log"; } |
                sed '/^$/d; s/^ */            /'
        done <"$folder/stages"
        echo "$failed of $count stages failed. Logs: $folder"
    } >"$folder/summary.txt"
    echo && cat "$folder/summary.txt"
    [ "$failed" = 0 ]
}
