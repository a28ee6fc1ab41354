#!/usr/bin/env bash
# Runs cmocka programs side by side, from the repository's root, and adds up their results.
#
#   test/run.sh BUILD [PROGRAM...]      with no program named: all that are built in BUILD/test
#
# Each program gets an empty cache (KILN_CACHE_DIR), an empty TMPDIR, and the build folder in
# KILN_TEST_BUILD. Its CUDA driver is the simulator, or with DRIVER=real the machine's own.
set -uo pipefail

KILN_TEST_BUILD=$(realpath "$1")
export KILN_TEST_BUILD
unset KILN_REMOTE_CACHE KILN_REMOTE_KEY
shift
programs=("$@")
[ $# -gt 0 ] || mapfile -t programs < <(find "$KILN_TEST_BUILD/test" -type f -executable ! -name '*.so' | sort)
if [ "${DRIVER:-}" = real ]; then
    JOBS=${JOBS:-1} # programs that share a card spoil each other's times
else
    export LD_LIBRARY_PATH=$KILN_TEST_BUILD/sim${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
fi

scratch=$(mktemp -d)
trap 'chmod -R u+rwx "$scratch"; rm -rf "$scratch"' EXIT

# Prints one line for the program, with its output if it failed, and notes its counts.
run_program() {
    local program=$1 name=${1##*/test/} folder status=0 start=$SECONDS
    folder=$(mktemp -d -p "$scratch")
    mkdir "$folder/tmp"
    KILN_CACHE_DIR=$folder/cache TMPDIR=$folder/tmp \
        timeout -k 5 "${TEST_TIMEOUT:-600}" "$program" >"$folder/log" 2>&1 </dev/null || status=$?

    local started passed skipped failed
    started=$(grep -ac '\[ RUN      \]' "$folder/log")
    passed=$(grep -ac '\[       OK \]' "$folder/log")
    skipped=$(sed -n 's/^\[  SKIPPED \] .*\b\([0-9][0-9]*\) test(s).*/\1/p' "$folder/log" |
        awk '{n += $1} END {print n + 0}')
    failed=$((started - passed - skipped))
    # A crash, a leak report or a program with no tests fails though no test did.
    if [ "$failed" = 0 ] && { [ "$status" != 0 ] || [ "$started" = 0 ]; }; then failed=1; fi
    echo "$passed $failed $skipped" >"$folder/counts"

    {
        if [ "$failed" = 0 ]; then
            printf 'ok    %-32s %4d tests %4d s\n' "$name" "$passed" $((SECONDS - start))
            grep -aB1 '^\[  SKIPPED \] [^ ]*$' "$folder/log" | grep -av -e '^--' -e 'test(s)' |
                awk '!seen[$0]++ {print "      " $0}'
        else
            printf 'FAIL  %s (exit status %d)\n' "$name" "$status"
            grep -av '^\[       OK \]' "$folder/log" | tail -n 200 | sed 's/^/      /'
        fi
    } >"$folder/report"
    cat "$folder/report"
}

for program in "${programs[@]}"; do
    [ "$(jobs -rp | wc -l)" -lt "${JOBS:-$(nproc)}" ] || wait -n
    run_program "$program" &
done
wait

cat "$scratch"/*/counts | awk '
    {passed += $1; failed += $2; skipped += $3}
    END {
        if (skipped) print skipped " skipped"
        print passed + 0 " passed, " failed + 0 " failed"
        exit failed > 0 || passed == 0
    }'
