#!/bin/sh
# Prints a Python that has pytest. The one on the PATH may not see the system's packages.
for python in "${PYTHON:-python3}" /usr/bin/python3; do
    if "$python" -c 'import pytest' 2>/dev/null; then
        echo "$python"
        exit 0
    fi
done
echo python3
exit 1
