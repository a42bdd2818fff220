# shellcheck shell=bash
# What the nightly job and its Slurm version share: their options, their stages and their summary.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# A checkout builds its program, and keeps what a night writes. An installed copy, which lies in
# PREFIX/share/kzoo, has its program, and writes under the current folder as that does.
if [ -e "$root/Makefile" ]; then
    kzoo=
    home=$root
else
    kzoo=${root%/share/kzoo}/bin/kzoo
    home=$PWD
fi

# Python's caches would make the tree of a loaded file a changed one.
export PYTHONDONTWRITEBYTECODE=1

db=${KZOO_DB:-$home/results/results.db}
out=$home/plots/report
logs=$home/results/nights
label=nightly
seed=$(($(od -An -N4 -tu4 /dev/urandom)))
budget=30m
sanitizer_budget=10m
huge_budget=2h
sanitizers="memcheck racecheck"
cpu=
selection=()
loads=()
patterns=()
repeated=() # the options that a second measurement needs, and the database does not hold
shared_options=(kzoo db out logs label seed budget sanitizer_budget huge_budget sanitizers)

shared_help="\
  --load FILE              your own variants and ops; may be repeated. Unless a pattern follows --,
                           only these run; '*' asks for the whole zoo too
  --commit ID              the commit of loaded files that no git checkout holds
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
        --load | --commit)
            [ -n "${2:-}" ] || refuse 2 "$1 needs a value"
            selection+=("$1" "$2")
            shift
            ;;
        --) selection+=("${@:2}") && break ;;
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
    read_selection "${selection[@]}"
}

# read_selection WORD...: finds the loaded files and the patterns, and narrows the night to the
# user's own variants if there is no pattern. The peers alone are an addition to the zoo.
read_selection() {
    local file
    while [ $# -gt 0 ]; do
        case $1 in
        --load=*) loads+=("${1#*=}") ;;
        --load) loads+=("${2:-}") && shift ;;
        --timeout=*) repeated+=("$1") ;;
        --timeout) repeated+=("$1=${2:-}") && shift ;;
        --only-loaded | --require-gpu | --in-process | --json | *=*) ;;
        -*) shift ;;
        *) patterns+=("$1") ;;
        esac
        shift
    done
    [ ${#patterns[@]} = 0 ] || return 0
    for file in "${loads[@]}"; do
        [ "$file" = peers ] || { selection=(--only-loaded "${selection[@]}") && break; }
    done
}

# hide_from_git PATH GLOB: has the repository that holds PATH, if any, ignore PATH followed by GLOB.
# The rule goes in its info/exclude, so no file of the tree changes.
hide_from_git() {
    local path parent top rules rule
    path=$(readlink -m -- "$1")
    parent=$path
    until [ -d "$parent" ]; do parent=$(dirname "$parent"); done
    top=$(git -C "$parent" rev-parse --show-toplevel 2>/dev/null) || return 0
    # A rule for a whole tree would hide the user's own new files.
    [[ $path$2 != "$top/" && $path != *$'\n'* ]] || return 0
    ! git -C "$top" check-ignore -q -- "$path$2" || return 0
    rules=$(git -C "$top" rev-parse --git-path info/exclude)
    [[ $rules == /* ]] || rules=$top/$rules
    # shellcheck disable=SC2001 # older shells cannot name the match in a substitution
    rule=$(sed 's/[][*?\\ ]/\\&/g' <<<"${path#"$top"}")$2
    grep -qsxF -- "$rule" "$rules" ||
        { mkdir -p "${rules%/*}" && printf '\n# kzoo writes this.\n%s\n' "$rule" >>"$rules"; }
}

# Files that git does not know make a tree a changed one, whose times are not judged.
hide_outputs() {
    local ending
    for ending in '' -wal -shm -journal; do
        hide_from_git "$db$ending" ''
    done
    hide_from_git "$logs" '/????-??-??-??????-???/'
    hide_from_git "$out" /
    [ -z "${KZOO_CACHE:-}" ] || hide_from_git "$KZOO_CACHE" '/kzoo-*'
}

# Makes the night's folder.
begin_night() {
    since=$(date -u +%Y-%m-%dT%H:%M:%S.%3NZ)
    { mkdir -p "$logs" "$(dirname "$db")" && folder=$(mktemp -d "$logs/$(date -u +%F-%H%M%S)-XXX"); } ||
        refuse 3 "cannot create a folder in $logs"
    chmod --reference="$logs" "$folder"
    hide_outputs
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

# sanitizer_options TOOL: sets the array $sanitized, for a sweep under it. Under racecheck, the two
# variants that are mostly library calls would use up the SVD's time on its smallest cases, so they
# run only if some pattern chooses variants.
sanitizer_options() {
    sanitized=(--sanitizer "$1" --budget "$sanitizer_budget" --timeout 600)
    if [[ $1 == racecheck && ${patterns[*]} != */* ]]; then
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
    local commands status=0 line
    for _ in 1 2; do
        commands=$("$kzoo" regressions --db "$db" --label "$label" --remeasure \
            "${loads[@]/#/--load=}") || return
        while IFS= read -r line; do
            [ -z "$line" ] || sh -c "$line \"\$@\"" sh "${repeated[@]}" </dev/null || status=$?
        done <<<"$commands"
    done
    return "$status"
}

judge_and_draw() {
    stage skips "$kzoo" skips --db "$db" --label "$label" --since "$since"
    stage regressions "$kzoo" regressions --db "$db" --label "$label"
    # Like an interruption, this is listed only as a failure. The summary quotes its log either way.
    "$kzoo" unjudged --db "$db" --label "$label" --since "$since" >"$folder/unjudged.log" 2>&1 ||
        record unjudged $?
    stage report "$kzoo" report --db "$db" --label "$label" --out "$out"
}

# excerpt NAME: the lines of a failed stage's log that say most.
excerpt() {
    local log=$folder/$1.log
    [ -s "$log" ] || return 0
    case $1 in
    unjudged) cat "$log" ;;
    regressions) head -n -1 "$log" | head -n 6 && tail -n 1 "$log" ;;
    *) { grep -m 3 'repeat: ' "$log" || tail -n 3 "$log"; } | sed 's/^ *//' ;;
    esac
}

# Prints the summary, keeps it, and fails if any stage did.
summarise() {
    local name status failed=0 count=0
    {
        echo "kzoo, the night of ${since%%T*}, seed $seed"
        [ "${selection[0]:-}" != --only-loaded ] || echo "Only the variants of: ${loads[*]}"
        while read -r name status; do
            count=$((count + 1))
            [ "$status" = 0 ] && printf '  ok      %s\n' "$name" && continue
            failed=$((failed + 1))
            printf '  FAILED  %s (%s)\n' "$name" "$status"
            excerpt "$name" | sed '/^$/d; s/^/            /'
        done <"$folder/stages"
        grep -q '^unjudged ' "$folder/stages" || excerpt unjudged
        echo "$failed of $count stages failed. Logs: $folder"
    } >"$folder/summary.txt"
    echo && cat "$folder/summary.txt"
    [ "$failed" = 0 ]
}
