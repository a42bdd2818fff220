#!/bin/sh
# tuning.sh OBJECT_FOLDER FILE...: prints C source for what libkzoo needs to read a tuning table: the
# keys and the variants of its sources, and the text of the tables that it ships, which end in .txt.
#
# A variant's hash leaves out the flags here, so that a shipped table serves a build for any ARCH.
set -eu
objects=$1
shift

# Prints each use of a macro that starts a line, up to its first one or two names.
names() {
    tr '\n' '\r' <"$2" | grep -oE "(^|$(printf '\r'))[[:blank:]]*$1" | tr -d '\r\t ' | sed 's/.*(//; s/,/_/'
}
name='[[:space:]]*[A-Za-z0-9_]+'
keys=$(grep -l 'KZ_KEY(' "$@" | while read -r source; do names "KZ_KEY\\($name" "$source"; done)
sources=$(grep -l 'KZ_VARIANT(' "$@" | while read -r source; do
    hash=$(mk/source_hash.sh "$objects/$source.d" '')
    names "KZ_VARIANT\\($name,$name" "$source" | sed "s/\$/ $hash/"
done)

echo '#include <kzoo/tuned.h>'
echo "$keys" | sed -n 's/..*/extern const kz_op_key kz_key_&;/p'
echo 'const kz_op_key *const kz_library_keys[] = {'
echo "$keys" | sed -n 's/..*/    \&kz_key_&,/p'
echo '    NULL};'
echo "$sources" | sed -n 's/\(.*\) .*/extern const kz_variant kz_variant_\1;/p'
echo 'const kz_source kz_library_sources[] = {'
echo "$sources" | sed -n 's/\(.*\) \(.*\)/    {\&kz_variant_\1, "\2"},/p'
echo '    {0}};'
echo 'const char *const kz_shipped_tables[] = {'
for file; do
    case $file in *.txt)
        tr -d '\r' <"$file" | sed 's/[\\"?]/\\&/g; s/.*/"&\\n"/'
        echo '"",'
        ;;
    esac
done
echo '    NULL};'
