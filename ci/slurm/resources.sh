# shellcheck shell=bash disable=SC2034 # submit.sh reads the settings
# The CPUs and the memory that the jobs ask for. A cluster's default is often one core and a few GB,
# in which the references crawl and the large cases are skipped.

# The references are OpenMP loops. SwiGLU's largest case takes 30 GB of the host's memory.
work_cpus=8
work_megabytes=32768
huge_megabytes=65536
gather_cpus=2
gather_megabytes=4096

# largest_node TYPE OPTION...: prints the most CPUs and megabytes among the nodes with that type of
# GPU, or among all if TYPE is empty, in the partition that sbatch's options name.
largest_node() {
    local type=$1 partition=${SBATCH_PARTITION:-}
    while shift && [ $# -gt 0 ]; do
        case $1 in
        -p | --partition) partition=${2:-} ;;
        -p*) partition=${1#-p} ;;
        --partition=*) partition=${1#*=} ;;
        esac
    done
    sinfo --noheader --Node --format '%c %m %G' ${partition:+--partition "$partition"} 2>/dev/null |
        awk -v gres="${type:+gpu:$type:}" '
            gres == "" || index($3, gres) { if ($1 > cpus) cpus = $1; if ($2 > mb) mb = $2 }
            END { if (cpus) print cpus + 0, mb + 0 }'
}

# choose_resources TYPE CPUS MEGABYTES OPTION...: sets the array $resources to sbatch's options for
# that much, or for what a node has. It leaves out what the user's options ask for in any form, since
# sbatch refuses two forms at once.
choose_resources() {
    local cpus=$2 megabytes=$3 given=" ${*:4}" most_cpus most_megabytes
    read -r most_cpus most_megabytes < <(largest_node "$1" "${@:4}")
    resources=()
    if [[ ! $given =~ \ (-c|--cpus-per-) && -z ${SBATCH_CPUS_PER_GPU:-} ]]; then
        resources+=(--cpus-per-task $((cpus < ${most_cpus:-$cpus} ? cpus : ${most_cpus:-$cpus})))
    fi
    [[ ! $given =~ \ --mem([ =]|-per-) ]] || return 0
    [ -z "${SBATCH_MEM_PER_NODE:-}${SBATCH_MEM_PER_CPU:-}${SBATCH_MEM_PER_GPU:-}" ] || return 0
    # A node may keep some of its memory for the system.
    local spare=$((${most_megabytes:-0} - ${most_megabytes:-0} / 10))
    if ((spare > 0 && spare < megabytes)); then
        echo "${0##*/}: no node has $megabytes MB for a job; asking for $spare" >&2
        megabytes=$spare
    fi
    resources+=(--mem "${megabytes}M")
}
