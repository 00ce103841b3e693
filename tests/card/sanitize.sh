#!/bin/sh
# Runs each test program of a build on the card, under the named tools of compute-sanitizer or all.
#
#   tests/card/sanitize.sh BUILD [TOOL...]
set -eu
build=$1 tests=$(dirname "$0")/..
shift
[ $# -gt 0 ] || set -- memcheck racecheck initcheck synccheck

export NZ_TEST_DEVICE=cuda OMP_NUM_THREADS=2 OMP_WAIT_POLICY=passive OPENBLAS_NUM_THREADS=1

# Some tests ask for more memory than there is, so a CUDA call that fails is no finding.
# shellcheck disable=SC2016
run='compute-sanitizer --tool "$1" --report-api-errors no --error-exitcode 1 "$2" >"$2.$1" 2>&1 &&
     echo "clean: $1 $2" || { echo "FAILED: see $2.$1"; exit 1; }'

status=0
for tool; do
    # racecheck is twenty times slower than the others, and only it gains from many processes.
    case $tool in
    racecheck) effort=least processes=$(nproc) ;;
    *) effort=low processes=3 ;;
    esac
    for source in "$tests"/device/test_*.c "$tests"/card/test_*.c; do
        printf '%s\0' "$build/tests/$(basename "$source" .c)"
    done | NZ_TEST_EFFORT=$effort xargs -0 -n 1 -P "$processes" sh -c "$run" sh "$tool" || status=1
done
exit $status
