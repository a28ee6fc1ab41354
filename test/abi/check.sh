#!/usr/bin/env bash
# Checks a built library against the ABI that this folder records, or records it anew.
#
#   test/abi/check.sh BUILD             the library must have debugging information
#   test/abi/check.sh BUILD --write     only if nothing that is recorded has changed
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

# Each field with its place and type, the end of each struct that cannot grow, and each callback's
# type. A reserved field may be given a name, and the table is checked by itself.
declarations() {
    cc -E -P "$1/kiln.h" | awk '
        /^typedef .*\(\*kiln_|^typedef .* kiln_[a-z_]*\(/ { print }
        /^}/ && name { if (!grows) print name, place, "ends"; name = "" }
        name && /;$/ {
            grows = place++ ? grows : /^ *uint32_t size;/
            $1 = $1
            if (!/ reserved;$/) print name, place, $0
        }
        /^(typedef )?struct kiln_[a-z_]* [{]$/ && !/ kiln_api / { name = $(NF - 1); place = 0 }' | LC_ALL=C sort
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
        echo 'SHOW(KILN_ON_RUNTIME) SHOW(KILN_ON_HOST) SHOW(KILN_ON_GPU(3))'
        echo 'SHOW(KILN_EVENT_BIT(3)) SHOW(KILN_PLAN_MAX_RANK) }'
    } | cc -I "$1" -x c - -o "$scratch/numbers"
    "$scratch/numbers"
}

table "$here" >"$scratch/table"
table include | head -n "$(wc -l <"$scratch/table")" | diff "$scratch/table" - ||
    refuse "the table may only grow at its end"
numbers "$here" >"$scratch/frozen"
numbers include | diff "$scratch/frozen" - || refuse "a number has changed"
declarations "$here" >"$scratch/declared"
if declarations include | LC_ALL=C comm -23 "$scratch/declared" - | grep .; then
    refuse "a struct may only grow at its end, and only if it begins with its size"
fi
# Padding could hide a later field from `size`, and a caller need not zero it.
cc -std=c99 -pedantic -Wpadded -Werror -fsyntax-only -x c include/kiln.h ||
    refuse "a struct has padding"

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

describe "$library" >"$scratch/libkiln.abi"
grep -q kiln_launch_options "$scratch/libkiln.abi" || refuse "build the library with -g"
abidiff "$here/libkiln.abi" "$scratch/libkiln.abi" || refuse "the types have changed"

cc -std=c99 -Wall -Wextra -Werror -I "$here" "$here/client.c" -L "$build/lib" -lkiln \
    -Wl,-rpath,"$build/lib" -ldl -o "$scratch/client"
"$scratch/client" || refuse "a client built on the frozen header fails"
echo "the ABI is as recorded"
