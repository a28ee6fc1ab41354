#!/usr/bin/env bash
# Finds, names and installs what Kiln's build needs on Debian and Ubuntu.
#
#   setup.sh llvm-config         print the newest usable llvm-config, if there is one
#   setup.sh check GROUP...      name the missing packages, and fail if there are any
#   setup.sh install GROUP...    install the missing packages, saying so first
#   setup.sh nvidia FOLDER       with no CUDA toolkit, unpack NVIDIA's wheels into FOLDER
#   setup.sh linters FOLDER      install the Python linters into FOLDER
set -euo pipefail

LLVM_VERSIONS=(22 21 20 19)
NVIDIA_WHEELS=(nvidia-nvvm==13.0.88 nvidia-nvjitlink==13.0.88 nvidia-cuda-nvrtc==13.0.88
    nvidia-cuda-runtime==13.0.96 nvidia-cuda-crt==13.0.88 nvidia-cuda-cccl==13.0.85)
PYTHON_LINTERS=(ruff==0.12.0 mypy==1.16.1)

# group, package, and the test that finds it
REQUIREMENTS='
build   gcc             has_program cc
build   libc6-dev       has_library libm.so
build   g++             has_library libstdc++.so
build   LLVM            has_llvm
build   zlib1g-dev      has_library libz.so
build   libzstd-dev     has_library libzstd.so
build   libxxhash-dev   has_library libxxhash.so
build   libjansson-dev  has_library libjansson.a
test    libcmocka-dev   has_library libcmocka.so
test    libdlpack-dev   test -f /usr/include/dlpack/dlpack.h
test    libhiredis-dev  has_library libhiredis.so
test    redis-server    has_program redis-server
test    openssl         has_program openssl
install pkg-config      has_program pkg-config
install cmake           has_program cmake
dist    xz-utils        has_program xz
python  python3-venv    python3 -mensurepip --version
fuzz    clang-LLVM      has_llvm_file --prefix bin/clang
fuzz    libclang-rt-LLVM-dev has_llvm_file --prefix lib/clang/*/lib/linux/libclang_rt.fuzzer-*.a
abi     abigail-tools   has_program abidiff
lint    clang-format-14 has_program clang-format-14
lint    clang-tidy-14   has_program clang-tidy-14
lint    shellcheck      has_program shellcheck
'

has_program() { command -v "$1"; }
has_library() { [[ $(cc -print-file-name="$1") == /* ]]; }
has_llvm() { has_llvm_file --libdir libLLVMNVPTXCodeGen.a; }

# With no LLVM the folder would be the root, where /bin/clang is some other version's.
has_llvm_file() {
    local folder
    folder=$("${LLVM_CONFIG:-$(llvm_config)}" "$1") && compgen -G "$folder/$2"
}

llvm_config() {
    local version
    for version in "${LLVM_VERSIONS[@]}"; do
        command -v "llvm-config-$version" && return
    done
    return 0
}

# The newest LLVM that this distribution offers.
llvm_package() {
    local version
    for version in "${LLVM_VERSIONS[@]}"; do
        if [ -n "$(apt-cache madison "llvm-$version-dev" 2>/dev/null)" ]; then
            echo "llvm-$version-dev"
            return
        fi
    done
    echo "llvm-${LLVM_VERSIONS[-1]}-dev"
}

missing_packages() {
    local group package probe
    while read -r group package probe; do
        [[ -n $group && " $* " == *" $group "* ]] || continue
        $probe >/dev/null 2>&1 && continue
        case $package in
        LLVM) llvm_package ;;
        *LLVM*) echo "${package/LLVM/$(llvm_package | tr -dc 0-9)}" ;;
        *) echo "$package" ;;
        esac
    done <<<"$REQUIREMENTS" | xargs
}

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

check() {
    local missing
    missing=$(missing_packages "$@")
    [ -n "$missing" ] || return 0
    echo "Kiln needs these packages: $missing" >&2
    echo "Install them, or let 'make demo' or 'make test' do it." >&2
    return 1
}

install() {
    local missing
    missing=$(missing_packages "$@")
    [ -n "$missing" ] || return 0
    has_program apt-get >/dev/null || check "$@"
    echo "Some packages are missing. Running apt-get update, as root."
    as_root apt-get update -qq
    # Fresh package lists may offer a newer LLVM.
    read -ra missing <<<"$(missing_packages "$@")"
    echo "Installing with apt-get, as root: ${missing[*]}"
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}"
    check "$@"
}

has_toolkit() {
    local root
    for root in "${CUDA_HOME:-}" "${CUDA_PATH:-}" /usr/local/cuda /opt/cuda; do
        [ -n "$root" ] && [ -f "$root/nvvm/libdevice/libdevice.10.bc" ] && return
    done
    return 1
}

make_venv() {
    install python
    python3 -m venv "$1"
}

# The wheels share one tree, laid out like a toolkit.
nvidia() {
    local folder=$1 stage=$1.download
    if [ -d "$folder" ] || has_toolkit; then return; fi
    echo "No CUDA toolkit found. Downloading from PyPI into $folder: ${NVIDIA_WHEELS[*]}"
    rm -rf "$stage"
    make_venv "$stage/venv"
    "$stage/venv/bin/pip" install --quiet --disable-pip-version-check --no-deps \
        --only-binary :all: --target "$stage/wheels" "${NVIDIA_WHEELS[@]}"
    mv "$stage/wheels/nvidia/cu13" "$folder"
    rm -rf "$stage"
}

linters() {
    local folder=$1
    [ "$(cat "$folder/installed" 2>/dev/null)" != "${PYTHON_LINTERS[*]}" ] || return 0
    echo "Downloading from PyPI into $folder: ${PYTHON_LINTERS[*]}"
    make_venv "$folder"
    "$folder/bin/pip" install --quiet --disable-pip-version-check "${PYTHON_LINTERS[@]}"
    echo "${PYTHON_LINTERS[*]}" >"$folder/installed"
}

case ${1:-} in
llvm-config) llvm_config ;;
check | install | nvidia | linters) "$@" ;;
*)
    sed -n '2,8s/^# \?//p' "$0" >&2
    exit 2
    ;;
esac
