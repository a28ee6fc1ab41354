/* What a launch leaves for a person to read: device_print's lines, and saved cases. */
#include "test/support/host.h"
#include "test/support/shell.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/* Threads print in any order, so the lines are sorted. */
static const char *output_of(struct host *host, kiln_kernel *kernel, kiln_arg x) {
    const char *path = host_write_file(host, "output", "");
    fflush(stdout);
    int usual = dup(STDOUT_FILENO), file = open(path, O_WRONLY);
    dup2(file, STDOUT_FILENO);
    kiln_status status = kiln_launch(kernel, NULL, &x, 1);
    if (status == KILN_OK)
        status = kiln_synchronize(host->runtime, NULL);
    fflush(stdout);
    dup2(usual, STDOUT_FILENO);
    close(usual);
    close(file);
    assert_ok(status);
    return shell(0, "LC_ALL=C sort %s", path);
}

static void each_element_is_printed_once(void **state) {
    struct host *host = host_of(state);
    kiln_module *module =
        host_module(host, "@triton.jit\n"
                          "def show(x):\n"
                          "    v = tl.load(x + tl.arange(0, 2))\n"
                          "    tl.device_print('100% there')\n"
                          "    tl.device_print('a', v.to(tl.float16)[:, None])\n"
                          "    tl.device_print('b', v.to(tl.int8), tl.sum(v).to(tl.int64) << 40)\n"
                          "    tl.device_print('c', tl.max(v).to(tl.uint16), hex=True)\n");
    kiln_arg x = host_buffer(host, KILN_F32, 2, (float[]){-2.5F, 27});
    assert_string_equal(output_of(host, host_kernel(module, "show", "1", NULL), x),
                        "pid (0, 0, 0) 100% there\n"
                        "pid (0, 0, 0) idx () b: (operand 1) 26388279066624\n"
                        "pid (0, 0, 0) idx () c: 0x001b\n"
                        "pid (0, 0, 0) idx (0) b: (operand 0) -2\n"
                        "pid (0, 0, 0) idx (0, 0) a: -2.500000\n"
                        "pid (0, 0, 0) idx (1) b: (operand 0) 27\n"
                        "pid (0, 0, 0) idx (1, 0) a: 27.000000\n");
}

static const char constants_source[] =
    "import triton, triton.language as tl\n"
    "@triton.jit\n"
    "def twice(x):\n"
    "    return 2 * x\n"
    "@triton.jit\n"
    "def mix(out, x, F: tl.constexpr, T: tl.constexpr, ALL: tl.constexpr):\n"
    "    tl.static_assert(ALL == (True, 0.5, float('inf'), 'a\"b', None) and T == tl.float16)\n"
    "    i = tl.arange(0, 4)\n"
    "    tl.store(out + i, F(tl.load(x + i)).to(T))\n";

static void a_saved_case_keeps_every_kind_of_argument(void **state) {
    struct host *host = host_of(state);
    kiln_module *module;
    assert_ok(kiln_module_load(host->runtime, host_write_file(host, "mix.py", constants_source),
                               &module));
    kiln_arg x = host_buffer(host, KILN_I16, 4, (int16_t[]){-3, 2, 100, -7});
    kiln_arg all[] = {kiln_bool(true), kiln_float(0.5), kiln_float(__builtin_inf()),
                      kiln_string("a\"b"), kiln_none()};
    kiln_profiler *profiler;
    kiln_profiler_options options = {.size = sizeof options, .case_folder = host->folder};
    assert_ok(kiln_profiler_start(&options, &profiler));
    kiln_status status = kiln_launch(
        host_kernel(module, "mix", "1", NULL), NULL,
        ARGS(host_buffer(host, KILN_F16, 4, NULL),
             kiln_tensor(x.as.data, KILN_I16, 2, (int64_t[]){2, 2}, NULL), kiln_function("twice"),
             kiln_type(KILN_F16), kiln_tuple(all, LENGTH(all))));
    assert_ok(kiln_profiler_stop(profiler));
    assert_ok(status);
    shell(0, "$KILN check --device cpu %s/*.json", host->folder);
    shell_printed("1 passed");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_BOTH(each_element_is_printed_once),
        ON_BOTH(a_saved_case_keeps_every_kind_of_argument),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
