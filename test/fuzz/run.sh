#!/usr/bin/env bash
# Fuzzes each target for a time, starting from its seeds and from what earlier runs reached.
#
#   test/fuzz/run.sh SECONDS PROGRAM...
#
# Beside each program are its log, its corpus, and the inputs that made it fail.
set -uo pipefail

seconds=$1
shift
status=0
export ASAN_OPTIONS=allocator_may_return_null=1:quarantine_size_mb=32 UBSAN_OPTIONS=print_stacktrace=1

for program in "$@"; do
    name=${program##*/}
    mkdir -p "$program.corpus"
    if "$program" -max_total_time="$seconds" -timeout="${FUZZ_TIMEOUT:-30}" -rss_limit_mb=4096 \
        -max_len=16384 -dict=test/fuzz/words.dict -artifact_prefix="$program-" \
        "$program.corpus" "test/fuzz/seeds/$name" >"$program.log" 2>&1; then
        echo "ok    $name: $(tail -n 1 "$program.log")"
    else
        echo "FAIL  $name"
        tail -n 60 "$program.log"
        status=1
    fi
done
exit $status
