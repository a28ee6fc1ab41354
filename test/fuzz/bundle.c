/* Bundles, behind their checksum: each kernel is registered, resolved, compiled, costed, and
 * exported again. */
#include "base/hash.h"
#include "base/text.h"
#include "test/fuzz/support/fuzz.h"

#include <string.h>

enum {
    CHECKSUM_AT = 16,
    BODY_AT = 32,
    MOST_KERNELS = 3
};

static bool use(kiln_module *module, const char *name) {
    kiln_kernel *kernel;
    if (!fuzz_ok(kiln_kernel_register(module, name, NULL, &kernel)))
        return false;
    uint32_t count;
    const kiln_arg *args = fuzz_arguments(kernel, &count);
    kiln_cost cost = {.size = sizeof cost};
    struct text again = {0};
    bool used = fuzz_ok(kiln_kernel_cost(kernel, args, count, NULL, &cost)) &&
                fuzz_ok(kiln_bundle_export(&kernel, NULL, 1, fuzz_collect, &again));
    text_free(&again);
    return used;
}

bool fuzz_one(char *input, size_t size) {
    if (size >= BODY_AT) {
        struct digest checksum = digest_of(input + BODY_AT, size - BODY_AT);
        memcpy(input + CHECKSUM_AT, &checksum, sizeof checksum);
    }
    kiln_module *module;
    kiln_module_options options = {.size = sizeof options,
                                   .source = input,
                                   .source_size = size,
                                   .language = KILN_LANGUAGE_BUNDLE};
    if (!fuzz_ok(kiln_module_create(fuzz_runtime(KILN_DEVICE_NONE), &options, &module)))
        return false;
    bool accepted = kiln_module_kernel_name(module, 0);
    for (uint32_t i = 0; i < MOST_KERNELS && kiln_module_kernel_name(module, i); i++)
        accepted &= use(module, kiln_module_kernel_name(module, i));
    kiln_module_destroy(module);
    return accepted;
}
