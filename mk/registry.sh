#!/bin/sh
# registry.sh library|zoo OBJECT_FOLDER SOURCE...: prints C source that lists what the sources
# define. It is generated because a static archive drops objects that only register themselves.
set -eu
kind=$1
objects=$2
shift 2

# Prints each use of a macro that starts a line, up to its first one or two names.
names() {
    tr '\n' '\r' <"$2" | grep -oE "(^|$(printf '\r'))[[:blank:]]*$1" | tr -d '\r\t ' | sed 's/.*(//; s/,/_/'
}
name='[[:space:]]*[A-Za-z0-9_]+'
ops=$(for source; do names "KZ_OP\\($name" "$source"; done)
variants=$(for source; do
    names "KZ_VARIANT\\($name,$name" "$source" | sed "s|\$| $source|"
done | LC_ALL=C sort)

twice=$(echo "$variants" | cut -d ' ' -f 1 | uniq -d | head -n 1)
if [ -n "$twice" ]; then
    echo "kzoo: one variant is defined twice:" >&2
    echo "$variants" | grep "^$twice " >&2
    exit 1
fi

# mk/zoo.mk chooses libkzoo's sources by their place. This catches one that lies in the wrong place.
if [ "$kind" = library ] && misplaced=$(grep -lE '\bKZ_(PEER|MUTANT|OP)\b|<kzoo/op\.h>' "$@" /dev/null); then
    echo "kzoo: these files would put a peer, a mutant or part of a descriptor into libkzoo:" >&2
    echo "$misplaced" >&2
    echo "Move each into a folder named peers, mutants or cases, or name a descriptor op.c." >&2
    exit 1
fi

echo '#include <kzoo/harness.h>'
echo "$variants" | sed 's/ .*//; s/.*/extern const kz_variant kz_variant_&;/'
if [ "$kind" = library ]; then
    echo 'const kz_variant *const kz_library_variants[] = {'
    echo "$variants" | sed 's/ .*//; s/.*/    \&kz_variant_&,/'
    echo '    NULL};'
    exit
fi
echo "$ops" | sed 's/.*/extern const kz_op kz_op_&;/'
echo 'static const kz_op *const ops[] = {'
echo "$ops" | sed 's/.*/    \&kz_op_&,/'
echo '};'
echo 'static const kz_registered variants[] = {'
echo "$variants" | while read -r variant source; do
    echo "    {&kz_variant_$variant, \"$(cat "$objects/$source.hash")\"},"
done
echo '};'
echo 'const kz_registry kz_zoo = {ops, KZ_COUNT(ops), variants, KZ_COUNT(variants)};'
