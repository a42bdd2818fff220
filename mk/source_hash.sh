#!/bin/sh
# source_hash.sh DEPENDENCY_FILE FLAGS: hashes what an object was compiled from.
#
# Object files differ from build to build, so they cannot say whether the code changed. Only the
# project's own files count: the compiler names those by relative paths.
set -eu
{
    echo "$2"
    tr -s ' \\\t' '\n' <"$1" | grep -vE '^/|:$|^$' | LC_ALL=C sort -u | xargs sha256sum
} | sha256sum | cut -c 1-16
