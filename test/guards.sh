#!/usr/bin/env bash
# Takes out each guard that test/guards.txt lists, in a copy of the tree, and sees its tests fail.
#
#   test/guards.sh FOLDER [WORDS]   works in FOLDER; with WORDS, on just the faults that have them
#   test/guards.sh --check          builds nothing: only sees that the list still fits the source
set -uo pipefail
shopt -u patsub_replacement 2>/dev/null # an & in new text is only an &

list=$PWD/test/guards.txt
words=${2:-}
fault='' file='' olds=() news=() tests=()
noticed=0 problems=0

complain() {
    echo "FAIL  $fault ($file): $*"
    problems=$((problems + 1))
}

# Calls $1 for each guard, with its fields in the variables above.
each_guard() {
    local word rest
    while read -r word rest <&3; do
        if [[ $word = fault || $word = guard ]]; then
            [[ -z $file || $fault != *"$words"* ]] || "$1"
            file='' olds=() news=() tests=()
        fi
        case $word in
        fault) fault=$rest ;;
        guard) file=$rest ;;
        -) olds+=("$rest") ;;
        +) news+=("$rest") ;;
        fails) tests+=("$rest") ;;
        '' | '#') ;;
        *) complain "no line may begin with '$word'" ;;
        esac
    done 3< <(cat "$list" && echo fault)
}

check_fit() {
    local old test
    [[ ${#olds[@]} != 0 && ${#olds[@]} = "${#news[@]}" && ${#tests[@]} != 0 ]] ||
        complain "a guard needs pairs of - and +, and a test"
    for old in "${olds[@]}"; do
        [ "$(grep -oF -- "$old" "$file" | wc -l)" = 1 ] || complain "it must hold once: $old"
    done
    for test in "${tests[@]}"; do
        grep -qF " ${test#* }(" "test/api/${test%% *}.c" test/kernels/language/*.py ||
            complain "there is no such test: $test"
    done
}

# Contents decide what is copied, so that make rebuilds only what has changed.
copy_tree() {
    local path
    mkdir -p "$1"
    while read -r path; do
        [ -e "$path" ] || rm "$1/$path"
    done < <(find "$1" -path "$1/build" -prune -o -type f -printf '%P\n')
    while read -r path; do
        cmp -s "$path" "$1/$path" || install -D -m "$(stat -c %a "$path")" "$path" "$1/$path"
    done < <(git ls-files --cached --others --exclude-standard)
}

# Builds these programs of test/api and runs them. The status is make's if that fails.
run_programs() {
    local programs=("${@/#/build/test/api/}")
    make -s -j"$(nproc)" BUILD=build nvidia all examples "${programs[@]}" >report 2>&1 || return 2
    TEST_TIMEOUT=60 test/run.sh build "${programs[@]}" >report 2>&1
}

# A test has failed if the report names it, other than in starting or skipping it; or if it was
# the last to start in a program that came to no orderly end.
has_failed() {
    grep -av -e '\[ RUN ' -e '\[  SKIPPED ' report | grep -qw "$1" ||
        grep -a -e '\[ RUN ' -e 'test(s) run' report | tail -n 1 | grep -qw "$1"
}

try_without() {
    local whole text i test program='' status before=$problems
    whole=$(<"$file")
    text=$whole
    for i in "${!olds[@]}"; do
        text=${text/"${olds[i]}"/${news[i]}}
    done
    printf '%s\n' "$text" >"$file"
    for test in "${tests[@]}"; do
        if [ "$program" != "${test%% *}" ]; then
            program=${test%% *}
            run_programs "$program"
            status=$?
        fi
        if [ "$status" = 2 ]; then
            complain "it does not build: $(grep -m 1 error report)"
        elif [ "$status" = 0 ] || ! has_failed "${test#* }"; then
            complain "${test#* } passes without: ${olds[0]}"
        fi
    done
    printf '%s\n' "$whole" >"$file"
    [ "$problems" = "$before" ] || return
    echo "ok    $fault ($file)"
    noticed=$((noticed + 1))
}

note_programs() {
    programs+=("${tests[@]%% *}")
}

each_guard check_fit
[ "$problems" = 0 ] || exit 1
[ "$1" != --check ] || exit 0

copy_tree "$1"
cd "$1" || exit
programs=()
each_guard note_programs
mapfile -t programs < <(printf '%s\n' "${programs[@]}" | sort -u)
if ! run_programs "${programs[@]}"; then
    cat report
    echo "the tests must pass while every guard is in place"
    exit 1
fi
each_guard try_without
echo "the tests noticed $noticed guards gone; $problems problems"
[ "$problems" = 0 ] && [ "$noticed" != 0 ]
