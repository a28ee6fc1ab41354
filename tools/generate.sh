#!/usr/bin/env bash
# Writes one of the build's generated files, and leaves it alone if it would not change.
# usage: generate.sh OUTPUT exports|embed|build_id ARGUMENT...
set -euo pipefail
export LC_ALL=C

# The linker's version script, from the header's list of functions.
exports() {
    echo 'KILN_1 { global: kiln_get_api;'
    sed -n 's/^ *X([^,]*, \([a-z0-9_]*\),.*/    kiln_\1;/p' "$1"
    echo 'local: *; };'
}

# The Python files below a folder, as a table of base/embedded.h with the given name.
embed() {
    local folder=$1 name=$2 paths=() i
    [ ! -d "$folder" ] || mapfile -t paths < <(find "$folder" -name '*.py' -printf '%P\n' | sort)
    echo '#include "base/embedded.h"'
    for i in "${!paths[@]}"; do
        echo "static const unsigned char text${i}[] = {"
        od -An -v -tu1 "$folder/${paths[i]}" | sed 's/[0-9][0-9]*/&,/g'
        echo '0};'
    done
    echo "const struct embedded_file ${name}[] = {"
    for i in "${!paths[@]}"; do
        echo "    {\"${paths[i]}\", (const char *)text$i, sizeof text$i - 1},"
    done
    echo '    {0}};'
}

# A hash of LLVM's version and of the sources below some folders.
build_id() {
    local llvm=$1 hash
    shift
    hash=$({
        echo "$llvm"
        find "$@" -name '*.[ch]' -o -name '*.py' -o -name '*.def' | sort | xargs tail -vn +1
    } | md5sum)
    echo '#include "base/build_id.h"'
    echo "const char build_id[] = \"${hash%% *}\";"
}

output=$1
shift
mkdir -p "$(dirname "$output")"
"$@" >"$output.new"
if cmp -s "$output.new" "$output"; then rm "$output.new"; else mv "$output.new" "$output"; fi
