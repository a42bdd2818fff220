#!/bin/sh
# stage.sh BUILD FOLDER: gathers what is installed into a new folder, which runs where it lies and
# installs itself. It only reads the build and the tree.
set -eu
build=$1
folder=$2
umask 022

mkdir -p "$folder/bin" "$folder/lib" "$folder/share/doc/kzoo"
cp "$build/kzoo" "$folder/bin"
cp -RP "$build/include" "$build/share" "$folder"
cp -RP "$build"/libkzoo.a "$build"/libkzoo-harness.a "$build"/lib/libkzoo.so* \
    "$build"/lib/libkzoo-harness.so* "$build/lib/pkgconfig" "$folder/lib"
[ ! -d "$build/lib/kzoo" ] || cp -R "$build/lib/kzoo" "$folder/lib"
for part in README.md CHANGELOG.md docs examples; do
    [ ! -e "$part" ] || cp -R "$part" "$folder/share/doc/kzoo"
done
if [ -e ci ]; then
    cp --parents ci/night.sh ci/nightly.sh ci/slurm/*.sh "$folder/share/kzoo"
    cp mk/install/kzoo-nightly mk/install/kzoo-slurm "$folder/bin"
fi
cp mk/install/uninstall.sh "$folder/share/kzoo"
cp mk/install/install.sh mk/install/Makefile "$folder"

cd "$folder"
find share -name __pycache__ -prune -exec rm -r {} +
ln -s share/doc/kzoo/README.md share/doc/kzoo/docs .
# Listed now, so that what later gathers in the folder is not installed with it.
find bin include lib share \( -type d -printf '%p/\n' \) -o -print | LC_ALL=C sort >contents
