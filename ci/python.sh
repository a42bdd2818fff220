#!/bin/sh
# python.sh [MODULE...]: prints the Python that the tests use for these modules, by default pytest.
#
# PYTHON, if it is set, is the only choice. The one on the PATH may not see the system's packages.
[ $# -gt 0 ] || set -- pytest
has_all='import importlib.util, sys; sys.exit(not all(map(importlib.util.find_spec, sys.argv[1:])))'
for python in "$(readlink -m "${BUILD:-build}/venv")/bin/python" python3 /usr/bin/python3; do
    if "${PYTHON:-$python}" -c "$has_all" "$@" 2>/dev/null; then
        command -v "${PYTHON:-$python}"
        exit
    fi
done
exit 1
