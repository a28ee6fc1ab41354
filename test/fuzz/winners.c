/* Tuning results, as a host imports them and the cache stores them. Whatever is accepted must be
 * usable for a choice, and must be accepted again once exported. */
#include "base/text.h"
#include "test/fuzz/support/fuzz.h"

static bool choose(kiln_kernel *kernel, int64_t n) {
    kiln_arg args[] = {kiln_buffer((void *)4096, KILN_F32, n), kiln_int(n)};
    kiln_resolution resolution = {.size = sizeof resolution};
    fuzz_must(kiln_kernel_resolve(kernel, args, 2, NULL, &resolution));
    return resolution.origin == KILN_ORIGIN_STORED;
}

bool fuzz_one(char *input, size_t size) {
    (void)size;
    kiln_module *module = fuzz_samples(fuzz_runtime(KILN_DEVICE_CPU));
    kiln_kernel *kernel;
    kiln_tune_options tuning = {.size = sizeof tuning, .space = "BLOCK=[32, 64, 128]"};
    kiln_kernel_options options = {
        .size = sizeof options, .grid = "cdiv(n, BLOCK)", .key = "n", .tuning = &tuning};
    fuzz_must(kiln_kernel_register(module, "increment", &options, &kernel));

    bool accepted = fuzz_ok(kiln_kernel_import_winners(kernel, input));
    if (accepted) {
        accepted = choose(kernel, 1000);
        choose(kernel, 5000);
        struct text again = {0};
        fuzz_must(kiln_kernel_export_winners(kernel, fuzz_collect, &again));
        fuzz_must(kiln_kernel_import_winners(kernel, text_string(&again)));
        text_free(&again);
    }
    kiln_kernel_destroy(kernel);
    return accepted;
}
