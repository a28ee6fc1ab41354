#!/usr/bin/env bash
# Fails if a file includes one from a later layer, if a client includes more of Kiln than kiln.h, or
# if headers include each other in a ring.
set -euo pipefail

# A file is in the layer that is the longest start of its path.
layers='base/ codegen/python/ codegen/ir/ codegen/triton/ codegen/backend.h codegen/cpu_vectors.h
    codegen/llvm/ codegen/nvptx/ codegen/cpu/ codegen/backend.c codegen/nvrtc/ autotune/ hooks/
    lib/cache/ lib/device/ lib/ lib/plan/ cli/ examples/ test/'

# Each line is a file, and one that it includes.
includes=$(grep -rE --include='*.[ch]' '^#include "[a-z]+/' base codegen hooks autotune lib cli \
    examples test | sed 's/:#include "/ /; s/".*//')

awk -v layers="${layers//$'\n'/}" '
    function layer(path,    i, found) {
        for (i = 1; i <= count; i++)
            if (index(path, starts[i]) == 1 && length(starts[i]) > length(starts[found])) found = i
        return found
    }
    BEGIN { count = split(layers, starts, " ") }
    !layer($1) || layer($2) > layer($1) || ($1 ~ /^(cli|examples)/ && layer($2) != layer($1)) {
        print $1 " must not include " $2
        wrong = 1
    }
    END { exit wrong }' <<<"$includes" >&2
tsort <<<"$includes" >/dev/null
