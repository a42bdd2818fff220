#!/bin/sh
# gencode.sh NVCC ARCH [AS_SM]: prints nvcc's flags for the GPUs to build for.
#
# ARCH is a list such as "80 90" or "sm_80,sm_90a", or "all" for sm_75 and up. Left empty, it means
# the GPUs that are present, or sm_80 and sm_90 where there are none. The newest gets PTX as well,
# which newer cards compile when they load it.
#
# With AS_SM, all the code comes from that older card's PTX. It is translated for ARCH now, which
# spares the driver minutes of doing so during the first launches.
set -eu
oldest=75
older=${3:-}
case $older in
'' | 75 | 80 | 86 | 89) ;;
*)
    echo "kzoo: AS_SM must be 75, 80, 86 or 89" >&2
    exit 1
    ;;
esac
known=$("$1" --list-gpu-code | sed 's/sm_//' | sort -n)

# A card newer than the toolkit gets the newest code that the toolkit has.
nearest() {
    if [ "$1" -lt $oldest ]; then
        echo "kzoo: leaving out a card of sm_$1, since the kernels need sm_$oldest or newer" >&2
        return
    fi
    echo "$known" | awk -v card="$1" '$1 <= card { found = $1 } END { if (found) print found }'
}

# Code runs on the later cards of its major version too, so one target for each is enough. sm_86 and
# sm_89 are common enough to get their own.
covering() {
    echo "$known" | awk -v oldest=$oldest '$1 >= oldest && (!seen[int($1 / 10)]++ || $1 == 86 || $1 == 89)'
}

case $2 in
all) wanted=$(covering) ;;
'')
    wanted=$(timeout 20 nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null |
        grep -xE '[0-9]+\.[0-9]' | tr -d . | while read -r card; do nearest "$card"; done)
    wanted=${wanted:-80 90}
    ;;
*) wanted=$(echo "$2" | sed 's/sm_//g; s/\.//g; s/[,;]/ /g') ;;
esac

flags=
newest=
for arch in $(echo "$wanted" | tr ' ' '\n' | sort -u | sort -n); do
    newest=${arch%[af]}
    if ! echo "$known" | grep -qxF -- "$newest"; then
        echo "kzoo: this toolkit has no sm_$arch; it has $(echo "$known" | xargs)" >&2
        exit 1
    elif [ "$newest" -lt $oldest ]; then
        echo "kzoo: the kernels need sm_$oldest or newer, and ARCH has sm_$arch" >&2
        exit 1
    fi
    if [ -z "$older" ]; then
        flags="$flags -gencode=arch=compute_$arch,code=sm_$arch"
    elif [ "$newest" -ge "$older" ]; then
        flags="$flags -gencode=arch=compute_$older,code=sm_$newest"
    fi
done
if [ -n "$flags" ]; then
    echo "$flags -gencode=arch=compute_${older:-$newest},code=compute_${older:-$newest}"
elif [ -n "$older" ]; then
    echo "kzoo: a card of sm_$newest cannot run the code of sm_$older" >&2
    exit 1
fi
