#!/usr/bin/env bash
# Checks a built library against the ABI that this folder records, or records it anew.
#
#   test/abi/check.sh BUILD             the library must have debugging information
#   test/abi/check.sh BUILD --write
#
# The record is a frozen copy of the header, the exported symbols, and abidw's account of the types.
set -euo pipefail

build=$(realpath "$1")
library=$build/lib/libkiln.so
here=test/abi
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

refuse() {
    echo "ABI: $1" >&2
    exit 1
}

exports() { nm -D --defined-only "$1" | awk '$2 != "A" {print $3}' | LC_ALL=C sort; }

# Each slot of a header's table, in order, with its type.
table() {
    printf '#include "kiln.h"\n#define ROW(result, name, parameters) @result name parameters\n%s\n' \
        'KILN_FUNCTIONS(ROW)' | cc -E -P -I "$1" - | tail -n 1 | tr @ '\n' | sed 's/ *$//'
}

# Only the types that the header defines: what lies behind a handle may change.
describe() {
    abidw --headers-dir include --drop-private-types --drop-undefined-syms --no-show-locs \
        --no-corpus-path --no-comp-dir-path --no-elf-needed --no-architecture \
        --no-parameter-names --type-id-style hash "$1"
}

# abidw sees only types that an exported function reaches, and no enumerator without a type. The
# frozen header's numbers are therefore also compared through the compiler.
numbers() {
    {
        echo '#include "kiln.h"'
        echo '#include <stdio.h>'
        printf '%s\n' '#define SHOW(name) printf("%s %lld\n", #name, (long long)(name));'
        echo 'int main(void) {'
        cc -E -P "$here/kiln.h" | grep -oE '\bKILN_[A-Z0-9_]+ =' | sed 's/\(.*\) =/SHOW(\1)/'
        echo '}'
    } | cc -I "$1" -x c - -o "$scratch/numbers"
    "$scratch/numbers"
}

if [ "${2:-}" = --write ]; then
    cp include/kiln.h "$here/kiln.h"
    exports "$library" >"$here/exports.txt"
    describe "$library" >"$here/libkiln.abi"
fi

exports "$library" | diff "$here/exports.txt" - || refuse "the exports have changed"
[ "$(exports "$build/lib/libkiln-llvm.so")" = kiln_backend ] ||
    refuse "libkiln-llvm.so exports more than its table"
if nm -D --undefined-only "$library" "$build/lib/libkiln-llvm.so" | grep -i llvm | grep -v '\.so:$'; then
    refuse "a library imports part of LLVM"
fi

table "$here" >"$scratch/table"
table include | head -n "$(wc -l <"$scratch/table")" | diff "$scratch/table" - ||
    refuse "the table may only grow at its end"
numbers "$here" >"$scratch/frozen"
numbers include | diff "$scratch/frozen" - || refuse "a number has changed"

describe "$library" >"$scratch/libkiln.abi"
grep -q kiln_launch_options "$scratch/libkiln.abi" || refuse "build the library with -g"
abidiff "$here/libkiln.abi" "$scratch/libkiln.abi" || refuse "the types have changed"

cc -std=c99 -Wall -Wextra -Werror -I "$here" "$here/client.c" -L "$build/lib" -lkiln \
    -Wl,-rpath,"$build/lib" -ldl -o "$scratch/client"
"$scratch/client" || refuse "a client built on the frozen header fails"
echo "the ABI is as recorded"
