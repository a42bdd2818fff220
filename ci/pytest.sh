#!/bin/sh
# pytest.sh ARGUMENT...: runs pytest, on every core if it can, and with PyTorch if any Python has it.
set -eu
if ! python=$(ci/python.sh); then
    echo "kzoo: ${PYTHON:-python3} has no pytest" >&2
    exit 1
fi
# Each test has OpenMP threads of its own, so a large host gains little from more processes.
! PYTHON=$python ci/python.sh xdist >/dev/null ||
    set -- --numprocesses auto --maxprocesses 8 --dist loadgroup "$@"
KZOO_PYTHON=${KZOO_PYTHON:-$(ci/python.sh torch numpy || echo "$python")}
export KZOO_PYTHON
exec "$python" -B -m pytest "$@"
