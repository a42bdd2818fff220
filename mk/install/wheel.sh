#!/bin/sh
# wheel.sh BUILD FOLDER: gathers a relocatable build into a new folder, as the prefix that lies inside
# the Python package. A wheel can hold no link and no empty folder.
set -eu
mk/install/stage.sh "$1" "$2"
cd "$2"
rm -r Makefile install.sh contents lib/*.a lib/pkgconfig share/bash-completion share/doc share/man \
    share/kzoo/uninstall.sh
find . -type l -delete
find include -type d -empty -exec sh -c 'touch "$1/keep"' sh {} \;
strip --strip-debug bin/kzoo lib/*.so.*
