#!/usr/bin/env bash
# Runs a corpus of cases with no GPU: on the CPU, on the simulator, and through the assembler.
# usage: test/corpus.sh FOLDER, where FOLDER holds inductor/, language/ and speed/
set -uo pipefail

corpus=$1
cases=("$corpus/inductor" "$corpus/language" "$corpus/graphs")
KILN_CACHE_DIR=$(mktemp -d)
export KILN_CACHE_DIR
trap 'rm -rf "$KILN_CACHE_DIR"' EXIT
status=0

run() {
    echo "-- $*"
    "$@" || status=1
}

# Inline PTX cannot run on the CPU, and the cases in speed/ are too large for either stand-in.
run build/kiln check --device cpu --exclude 'asm_*' "${cases[@]}"
run env LD_LIBRARY_PATH=build/sim build/kiln check --device cuda "${cases[@]}"
run build/kiln compile --target sm_90 --assemble "${cases[@]}" "$corpus/speed"
exit $status
