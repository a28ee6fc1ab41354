#!/bin/sh
# Runs the benchmarks that docs/performance.md describes, and skips what this machine cannot run.
#
# usage: bench/run.sh [-b BUILD] [-o FOLDER] [-r 'ROW...'] [-c CASES TO COMPILE ONLY] [CASES...]
#
# The figures are appended to FOLDER/results.jsonl, which bench/report.py turns into tables.
set -u

here=$(dirname "$0")
python=${PYTHON:-python3}
build=build
folder=
rows="compile kernels tune launch start search cpu length"
compile_only=
while getopts b:o:r:c: flag; do
    case $flag in
    b) build=$OPTARG ;;
    o) folder=$OPTARG ;;
    r) rows=$OPTARG ;;
    c) compile_only=$OPTARG ;;
    *) exit 2 ;;
    esac
done
shift $((OPTIND - 1))
[ $# -gt 0 ] || set -- "$here/cases"

for row in $rows; do
    case $row in
    compile | kernels | tune | launch | start | search | cpu | length) ;;
    *) echo "there is no row called $row" >&2 && exit 2 ;;
    esac
done

folder=${folder:-$build/bench-results}
mkdir -p "$folder" || exit
BENCH_RESULTS=$(realpath "$folder")/results.jsonl
export BENCH_RESULTS
status=0

wanted() {
    case " $rows " in *" $1 "*) return 0 ;; *) return 1 ;; esac
}

# row NAME COMMAND...
row() {
    wanted "$1" || return 0
    printf '\n== %s\n' "$1"
    shift
    "$@" || status=1
}

has_gpu() {
    "$build/kiln" doctor --device cuda > /dev/null 2>&1
}

has_triton() {
    "$python" -c 'from importlib.util import find_spec as f; exit(not (f("triton") and f("torch")))' \
        2> /dev/null
}

row launch "$build/bench/launch"
row launch env LD_LIBRARY_PATH="$build/sim" "$build/bench/launch"
row start "$build/bench/start"
row cpu "$build/bench/cpu"
row length "$build/bench/length"

if ! has_gpu; then
    for name in compile kernels tune search; do
        row $name echo "skipped: there is no GPU; 'kiln doctor --device cuda' says why"
    done
elif ! has_triton; then
    printf '\nTriton is skipped, and these rows show Kiln alone: %s lacks it or PyTorch.\n' "$python"
    row compile "$build/kiln" bench --no-cache --pinned "$@" ${compile_only:+"$compile_only"}
    row kernels "$build/kiln" bench "$@"
    row tune "$build/bench/tune"
    row search "$build/kiln" tune --exhaustive "$@"
elif wanted compile || wanted kernels || wanted tune || wanted launch || wanted start ||
    wanted search; then
    printf '\n== beside Triton\n'
    "$python" "$here/peer/compare.py" --build "$build" --results "$BENCH_RESULTS" --rows "$rows" \
        ${compile_only:+--compile-only "$compile_only"} "$@" || status=1
fi
printf '\nThe figures are in %s.\n' "$BENCH_RESULTS"
exit $status
