#!/bin/sh
# declarations.sh: prints the families' headers as the compiler sees them, less the system's own.
# kzoo.torch reads its structs and constants from this, on hosts that may have no compiler.
set -eu
# shellcheck disable=SC2086 # CC may hold arguments
expanded=$(for folder in zoo/*/; do
    header=$folder$(basename "$folder").h
    [ ! -f "$header" ] || echo "#include \"$header\""
done | ${CC:-cc} -std=c11 -Iharness/include -E -x c -)
printf '%s\n' "$expanded" | awk '/^# [0-9]/ { ours = $3 !~ /^"[\/<]/; next } ours && NF'
