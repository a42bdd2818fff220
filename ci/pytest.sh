#!/bin/sh
# pytest.sh ARGUMENT...: runs pytest, on every core if it can, and with PyTorch if any Python has it.
set -eu
if ! python=$(ci/python.sh); then
    echo "kzoo: ${PYTHON:-python3} has no pytest" >&2
    exit 1
fi
# The spare process works while a test sleeps. Each test has OpenMP threads of its own, so a large
# host would gain little from more than eight.
! PYTHON=$python ci/python.sh xdist >/dev/null ||
    set -- --numprocesses $(($(nproc) + 1)) --maxprocesses 8 --dist loadgroup "$@"
KZOO_PYTHON=${KZOO_PYTHON:-$(ci/python.sh torch numpy || echo "$python")}
export KZOO_PYTHON
exec "$python" -B -m pytest "$@"
