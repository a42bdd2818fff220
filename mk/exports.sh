#!/bin/sh
# exports.sh OBJECT...: prints, for the linker, the symbols that a plug-in may use: ours, and what
# the objects define for each other. Templates and inline functions are left out, so that a plug-in
# keeps its own, and with them its own kernels.
set -eu
echo 'kz_*;'
nm --extern-only --defined-only "$@" |
    awk '$2 ~ /^[TDRB]$/ && $3 !~ /^kz_|^__|_GLOBAL__N_|__device_stub_|\./ { print $3 ";" }' | sort -u
