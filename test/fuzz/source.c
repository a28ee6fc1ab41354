/* Python source: parsed, evaluated, and each kernel taken through the shared passes to its IR. */
#include "base/text.h"
#include "test/fuzz/support/fuzz.h"

enum {
    MOST_KERNELS = 3
};

static bool translate(kiln_module *module, const char *name) {
    kiln_kernel *kernel;
    if (!fuzz_ok(kiln_kernel_register(module, name, NULL, &kernel)))
        return false;
    uint32_t count;
    const kiln_arg *args = fuzz_arguments(kernel, &count);
    kiln_metrics metrics = {.size = sizeof metrics};
    fuzz_ok(kiln_kernel_metrics(kernel, &metrics));
    struct text listing = {0};
    bool translated =
        fuzz_ok(kiln_kernel_emit(kernel, args, count, NULL, KILN_STAGE_IR, fuzz_collect, &listing));
    text_free(&listing);
    return translated;
}

bool fuzz_one(char *input, size_t size) {
    kiln_module *module;
    if (!fuzz_ok(kiln_module_load(fuzz_runtime(KILN_DEVICE_NONE), fuzz_file(input, size), &module)))
        return false;
    bool accepted = kiln_module_kernel_name(module, 0);
    for (uint32_t i = 0; i < MOST_KERNELS && kiln_module_kernel_name(module, i); i++)
        accepted &= translate(module, kiln_module_kernel_name(module, i));
    kiln_module_destroy(module);
    return accepted;
}
