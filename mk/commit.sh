#!/bin/sh
# Prints the commit of the tree in the current folder, with -dirty if the tree differs from it.
set -u
if [ -e .git ] && commit=$(git rev-parse --verify --quiet HEAD 2>/dev/null); then
    [ -z "$(git --no-optional-locks status --porcelain)" ] || commit=$commit-dirty
    echo "$commit"
else
    echo unknown
fi
