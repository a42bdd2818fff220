#!/bin/sh
# deps.sh build|plot|test|python|lint|fuzz: installs what that job lacks, from Debian's or Ubuntu's
# packages, and with pip into $BUILD/venv.
#
# Where it may not install, or cannot, it prints the command, and fails only if the job cannot go on.
set -u
CC=${CC:-cc}
BUILD=${BUILD:-build}
missing=
essential=

has() { command -v "$1" >/dev/null 2>&1; }
# shellcheck disable=SC2086 # CC may hold arguments
has_header() { echo "#include <$1>" | $CC -E -x c - >/dev/null 2>&1; }
has_library() { { /sbin/ldconfig -p || ldconfig -p; } 2>/dev/null | grep -qF "$1"; }
has_venv() { [ -e "$BUILD/venv/bin/pip" ] || python3 -c 'import ensurepip' 2>/dev/null; }
wants() { missing="$missing $1"; }
needs() { wants "$1" && essential=yes; }
wants_to_plot() {
    has gnuplot || wants gnuplot-nox
    # Loaded at run time, to judge matrices whose singular values are not known.
    has_library libopenblas.so.0 || wants libopenblas0
}

case $1 in
build)
    has_header stdio.h || needs build-essential
    [ -z "${NVCC:-}" ] || has g++ || needs g++
    if [ -z "${SQLITE_PREFIX:-}" ]; then
        has_header sqlite3.h || needs libsqlite3-dev
    elif [ ! -f "$SQLITE_PREFIX/include/sqlite3.h" ]; then
        echo "kzoo: SQLITE_PREFIX has no $SQLITE_PREFIX/include/sqlite3.h" >&2
        exit 1
    fi
    for pair in yajl/yajl_parse.h:libyajl-dev csv.h:libcsv-dev unistr.h:libunistring-dev \
        popt.h:libpopt-dev gelf.h:libelf-dev; do
        [ -f "${SQLITE_PREFIX:-}/include/${pair%:*}" ] || has_header "${pair%:*}" || needs "${pair#*:}"
    done
    ;;
plot | test)
    wants_to_plot
    if [ "$1" = test ]; then
        has_header cmocka.h || wants libcmocka-dev
        has pkg-config || wants pkg-config
        has valgrind || wants valgrind
        # Installing these may start services, so only a throwaway machine gets them unasked.
        [ -z "${KZOO_TEST_SLURM:-}" ] || [ -x /usr/sbin/slurmctld ] ||
            wants "slurmctld slurmd slurm-client munge"
        [ -n "${PYTHON:-}" ] || has_venv || wants python3-venv
    fi
    ;;
python)
    [ -z "${PYTHON:-}" ] || exit 0
    { ci/venv.sh test && { [ -n "${KZOO_PYTHON:-}" ] || ci/venv.sh torch; }; } ||
        echo "kzoo: pip failed, so the tests that need what it lacks are skipped" >&2
    ci/python.sh pytest >/dev/null || needs python3-pytest
    ci/python.sh pytest numpy >/dev/null || wants python3-numpy
    ;;
fuzz)
    has "$FUZZ_CC" || needs clang
    ls "$("$FUZZ_CC" -print-runtime-dir 2>/dev/null)"/libclang_rt.fuzzer* >/dev/null 2>&1 ||
        needs libclang-rt-dev
    ;;
lint)
    has shellcheck || needs shellcheck
    has_venv || needs python3-venv
    ;;
esac

# Prints what goes before a command to run it as root, and fails if nothing can.
as_root() {
    if [ "$(id -u)" = 0 ]; then
        echo env
    elif has sudo && { sudo -n true 2>/dev/null || [ -t 2 ]; }; then
        echo sudo
    else
        return 1
    fi
}

# shellcheck disable=SC2086 # the packages are separate words
install_missing() {
    has apt-get && root=$(as_root) || return 1
    echo "kzoo: installing$missing (DEPS=0 turns this off)" >&2
    # An offline host should find out in seconds.
    apt="apt-get -qq -o Acquire::Retries=0 -o Acquire::http::Timeout=10 -o DPkg::Lock::Timeout=300"
    $root $apt update >/dev/null 2>&1
    $root env DEBIAN_FRONTEND=noninteractive $apt install -y --no-install-recommends $missing >/dev/null
}

# Parallel jobs of one make take turns.
mkdir -p "$BUILD"
exec 9>"$BUILD/deps.lock"
flock 9

if [ -n "$missing" ] && ! install_missing; then
    lacking=$missing
    # What `make bench` will want is named too, so that a user asks an administrator only once.
    [ "$1" != build ] || wants_to_plot
    echo "kzoo: missing$lacking. On Debian or Ubuntu, run:" >&2
    echo "    sudo apt-get update && sudo apt-get install -y$missing" >&2
    [ -z "$essential" ] || exit 1
fi

flock -u 9
[ "$1" != lint ] || ci/venv.sh lint --ignore-installed
