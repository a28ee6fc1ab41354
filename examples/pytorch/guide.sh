#!/usr/bin/env bash
# The steps of docs/pytorch.md, and then a comparison of the C program's output with PyTorch's.
# It needs a GPU, PyTorch, safetensors and a C compiler.
#
#   guide.sh KILN FOLDER      KILN is an installation's prefix, or the build folder of a checkout
set -euo pipefail

here=$(dirname "$(realpath "$0")")
root=$(realpath "${1:?usage: guide.sh KILN FOLDER}")
mkdir -p "${2:?usage: guide.sh KILN FOLDER}"
cd "$2"
PATH=$root/bin:$root:$PATH
tokens=(3 14 159 26 535 897 932)

same_as_pytorch() {
    paste expected.txt - | awk -v rows=${#tokens[@]} -v device="$1" '
        NF != 12 || /nan/ {wrong++}
        {
            for (i = 1; i <= 6; i++) {
                error = $i > $(i + 6) ? $i - $(i + 6) : $(i + 6) - $i
                if (error > worst) worst = error
            }
        }
        END {
            wrong += NR != rows || worst > 1e-5
            printf "%s: %d rows, at most %g from PyTorch: %s\n", device, NR, worst, wrong ? "WRONG" : "ok"
            exit wrong > 0
        }'
}

python3 -B "$here/tagger.py" model "${tokens[@]}" >expected.txt
kiln wrap model.py --weights model.safetensors --output model
cc -O2 -I. -I"$root/include" -I"$here/../../include" "$here/tag.c" model.c \
    "$root/lib/libkiln.so.1" -Wl,-rpath,"$root/lib" -o tag

for device in cuda cpu; do
    KILN_DEVICE=$device ./tag model.safetensors "${tokens[@]}" | same_as_pytorch $device
done
