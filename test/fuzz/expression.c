/* The texts of a registration, one to a line: grid, key, constraints, space, config and extras. */
#include "base/bits.h"
#include "test/fuzz/support/fuzz.h"

#include <string.h>

static const char source[] = "import triton\n"
                             "import triton.language as tl\n"
                             "WIDE = 1 << 40\n"
                             "@triton.jit\n"
                             "def f(x, n, m, BLOCK: tl.constexpr = 8):\n"
                             "    pass\n";

static const char *next_line(char **rest) {
    const char *line = strsep(rest, "\n");
    return line && line[0] ? line : NULL;
}

/* Whether the call with ordinary numbers resolves. The others are the edges of arithmetic. */
static bool resolve(kiln_kernel *kernel) {
    const kiln_arg numbers[] = {kiln_int(0),         kiln_int(-1),          kiln_int(INT64_MIN),
                                kiln_int(INT64_MAX), kiln_uint(UINT64_MAX), kiln_float(1e300),
                                kiln_bool(true),     kiln_int(1000),        kiln_int(7)};
    static const int64_t shape[] = {6, 40};
    bool resolved = false;
    for (int i = 1; i < COUNT_OF(numbers); i++) {
        kiln_arg args[] = {kiln_tensor((void *)4096, KILN_F16, 2, shape, NULL), numbers[i],
                           numbers[i - 1], kiln_int(16), kiln_int(3)};
        uint32_t count = MIN(kiln_kernel_describe(kernel)->slot_count, (uint32_t)COUNT_OF(args));
        kiln_resolution resolution = {.size = sizeof resolution};
        resolved = fuzz_ok(kiln_kernel_resolve(kernel, args, count, NULL, &resolution));
    }
    return resolved;
}

bool fuzz_one(char *input, size_t size) {
    (void)size;
    kiln_tune_options tuning = {.size = sizeof tuning};
    kiln_kernel_options options = {.size = sizeof options, .tuning = &tuning};
    options.grid = next_line(&input);
    options.key = next_line(&input);
    tuning.constraints = next_line(&input);
    tuning.space = next_line(&input);
    kiln_config config = {.text = next_line(&input)};
    options.configs = &config;
    options.config_count = config.text != NULL;
    options.extras = next_line(&input);

    kiln_module *module;
    kiln_kernel *kernel;
    kiln_module_options text = {.size = sizeof text, .source = source};
    fuzz_must(kiln_module_create(fuzz_runtime(KILN_DEVICE_CPU), &text, &module));
    bool accepted =
        fuzz_ok(kiln_kernel_register(module, "f", &options, &kernel)) && resolve(kernel);
    kiln_module_destroy(module);
    return accepted;
}
