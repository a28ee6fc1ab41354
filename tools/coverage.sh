#!/usr/bin/env bash
# Prints the line coverage of the two libraries from the counts in a build folder, the largest gaps
# first, and fails if the whole is under the given percentage.
#
#   tools/coverage.sh BUILD PERCENT
set -euo pipefail

find "$1"/obj/{base,codegen,hooks,autotune,lib} -name '*.gcno' -exec gcov --no-output {} + 2>/dev/null |
    awk -v least="$2" '
    /^File / {file = substr($2, 2, length($2) - 2)}
    /^Lines executed/ && file ~ /\.c$/ {
        split($2, share, /[:%]/)
        missed = int($4 * (100 - share[2]) / 100 + 0.5)
        printf "%5d of %5d lines missed in %s\n", missed, $4, file | "sort -rn | head -n 25"
        all += $4
        all_missed += missed
        file = ""
    }
    END {
        close("sort -rn | head -n 25")
        covered = all ? 100 * (all - all_missed) / all : 0
        printf "%.1f%% of %d lines are covered\n", covered, all
        exit covered < least
    }'
