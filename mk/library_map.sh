#!/bin/sh
# library_map.sh: prints, for the linker, what libkzoo.so exports, and so must keep in every later
# release: the functions in each family's own header, and those that serve all ops.
set -eu
echo '{ global:'
printf '%s;\n' kz_complete_context kz_dispatch kz_dispatch_choice kz_dispatch_workspace kz_message kz_set_message
for folder in zoo/*/; do
    header=$folder$(basename "$folder").h
    [ ! -f "$header" ] || sed -nE '/^(static|typedef) /d; s/^[a-z][^(]*[ *](kz_[a-z0-9_]+)\(.*/\1;/p' "$header"
done
echo 'local: *; };'
