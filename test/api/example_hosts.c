/* The example hosts in other languages, and flash attention. */
#include "test/support/host.h"
#include "test/support/shell.h"

static const char *device_of(void **state) {
    return kiln_runtime_describe(host_of(state)->runtime)->device == KILN_DEVICE_CPU ? "cpu"
                                                                                     : "cuda";
}

static void attention_matches_plain_c(void **state) {
    shell(0, "KILN_DEVICE=%s $BUILD/examples/attention", device_of(state));
    shell_printed("19200 of 19200 results match");
}

static void a_cpp_host_calls_a_wrapper(void **state) {
    const char *device = device_of(state);
    shell(0, "$KILN wrap examples/softmax.py --signature '*fp32, *fp32, i32, i32, 1024'"
             " --config 'ROWS=1; ROWS=2' --grid 'cdiv(rows, ROWS)' --output $TMPDIR/ops");
    shell(0, "cc -Iinclude -c $TMPDIR/ops.c -o $TMPDIR/ops.o");
    shell(0, "c++ -std=c++11 -Wall -Wextra -Wpedantic -Werror -I$TMPDIR examples/hosts/host.cpp"
             " $TMPDIR/ops.o -o $TMPDIR/host" SHELL_WITH_KILN);
    assert_string_equal(shell(0, "KILN_DEVICE=%s $TMPDIR/host", device), "0.25\n0.75\n0.5\n0.5\n");
}

static void a_rust_host_needs_no_crate(void **state) {
    const char *device = device_of(state);
    SKIP_UNLESS(!*SHELL_SANITIZER, "a Rust program cannot load a sanitized library");
    shell_skip_unless("rustc --version", "rustc is not installed");
    shell(0, "ln -sf $BUILD/lib/libkiln.so.1 $TMPDIR/libkiln.so &&"
             " rustc --edition 2021 -D warnings examples/hosts/host.rs -L $TMPDIR"
             " -C link-arg=-Wl,-rpath,$BUILD/lib -o $TMPDIR/host");
    assert_string_equal(shell(0, "KILN_DEVICE=%s $TMPDIR/host examples/softmax.py", device),
                        "0.2500\n0.7500\n0.5000\n0.5000\n");
    shell(1, "$TMPDIR/host absent.py");
    shell_printed("cannot open absent.py");
}

static void a_python_host_passes_pytorch_tensors(void **state) {
    (void)state;
    SKIP_UNLESS(!*SHELL_SANITIZER, "Python cannot load a sanitized library");
    shell_skip_unless(
        "${PYTHON:-python3} -c 'import importlib.util as u; exit(not u.find_spec(\"torch\"))'",
        "PyTorch is not installed; PYTHON may name an interpreter that has it");
    /* PyTorch needs far more of a driver than the simulator has. */
    shell(
        0,
        "%s ${PYTHON:-python3} examples/hosts/host.py $BUILD/lib/libkiln.so.1 examples/softmax.py",
        host_simulator() ? "LD_LIBRARY_PATH=" : "");
    shell_printed("the kernel matches PyTorch");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_BOTH(attention_matches_plain_c),
        ON_BOTH(a_cpp_host_calls_a_wrapper),
        ON_BOTH(a_rust_host_needs_no_crate),
        cmocka_unit_test(a_python_host_passes_pytorch_tensors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
