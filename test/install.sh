#!/usr/bin/env bash
# Installs Kiln outside the checkout, from `make dist` and from a fresh clone, and builds and runs the
# demo against each through pkg-config and through CMake.
set -euo pipefail

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export KILN_CACHE_DIR=$scratch/cache

try_installation() (
    local prefix=$1 examples=$1/share/doc/kiln/examples flags
    cd "$(mktemp -d -p "$scratch")"
    if ldd "$prefix"/bin/kiln "$prefix"/lib/*.so* | grep -E 'libLLVM|libcuda|jansson|not found'; then
        echo "$prefix needs a library that it must not" >&2
        exit 1
    fi
    "$prefix/bin/kiln" check "$examples"

    read -ra flags <<<"$(PKG_CONFIG_PATH=$prefix/lib/pkgconfig pkg-config --cflags --libs kiln)"
    cc "$examples/demo.c" "${flags[@]}" -lm -o demo
    LD_LIBRARY_PATH=$prefix/lib ./demo "$examples/softmax.py" | tail -n 1

    cmake -S "$examples" -B out -DCMAKE_PREFIX_PATH="$prefix" >/dev/null
    cmake --build out >/dev/null
    out/demo "$examples/softmax.py" | tail -n 1
    [ "$(out/host | xargs)" = "0.25 0.75 0.5 0.5" ]
)

make -s dist
size=$(stat -c %s build/kiln.tar.xz)
echo "build/kiln.tar.xz has $size bytes"
[ "$size" -lt 30000000 ]
tar -C "$scratch" -xf build/kiln.tar.xz
try_installation "$scratch/kiln"

# The clone is gone before its installation is tried. It is built unoptimised, to save time.
if [ -e .git ]; then
    git clone -q . "$scratch/clone"
    make -s -C "$scratch/clone" -j"$(nproc)" install CFLAGS=-O0 DESTDIR="$scratch/stage" PREFIX=/opt/kiln
    rm -rf "$scratch/clone"
else
    echo "skipped the clone, as this is no git checkout: installing from here instead"
    make -s install DESTDIR="$scratch/stage" PREFIX=/opt/kiln
fi
try_installation "$scratch/stage/opt/kiln"
