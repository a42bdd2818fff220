#!/bin/sh
# embed.sh NAME FILE...: prints C source for a table of the files' names and texts.
set -eu
printf '#include "support/built.h"\nconst kz_embedded_file %s[] = {\n' "$1"
shift
for file; do
    printf '{"%s",\n' "${file##*/}"
    sed 's/[\\"?]/\\&/g; s/.*/"&\\n"/' "$file"
    echo '},'
done
echo '{0}};'
