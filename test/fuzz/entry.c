/* Cache entries, behind their checksum. A tier gives the input as the entry for any key, and the
 * runtime then does all that it does with a binary, short of running its code. */
#include "base/bits.h"
#include "lib/runtime.h"
#include "test/fuzz/support/fuzz.h"

#include <string.h>

/* Places in the stored form. */
enum {
    CHECKSUM_AT = 16,
    BODY_AT = 32,
    KEY_AT = 40
};

static struct {
    char *bytes;
    size_t size;
} stored;

static bool read_entry(struct cache_tier *tier, struct digest key, struct text *entry) {
    (void)tier;
    if (stored.size >= KEY_AT + sizeof key) {
        memcpy(stored.bytes + KEY_AT, &key, sizeof key);
        struct digest checksum = digest_of(stored.bytes + BODY_AT, stored.size - BODY_AT);
        memcpy(stored.bytes + CHECKSUM_AT, &checksum, sizeof checksum);
    }
    text_append(entry, stored.bytes, stored.size);
    return true;
}

static kiln_status launch(struct device *device, const struct device_launch *job) {
    (void)device, (void)job;
    return KILN_OK;
}

static bool encode_tensor_map(struct device *device, const struct tensor_map_request *request,
                              struct tensor_map *map) {
    (void)device, (void)request;
    *map = (struct tensor_map){{0}};
    return true;
}

/* It is frozen, so an entry that is refused ends the launch. */
static kiln_runtime *runtime_with_tier(void) {
    static struct cache_tier tier = {.read = read_entry};
    static struct device_ops ops;
    kiln_runtime *runtime = fuzz_runtime(KILN_DEVICE_NONE);
    if (runtime->device->ops != &ops) {
        ops = *runtime->device->ops;
        ops.launch = launch;
        ops.encode_tensor_map = encode_tensor_map;
        runtime->device->ops = &ops;
        cache_add_tier(&runtime->cache, &tier);
        fuzz_must(kiln_runtime_freeze(runtime, KILN_FROZEN_NEAREST));
    }
    return runtime;
}

static bool use(kiln_kernel *kernel) {
    const kiln_arg args[] = {kiln_buffer((void *)4096, KILN_F16, 4096), kiln_int(64)};
    kiln_cost cost = {.size = sizeof cost};
    return fuzz_ok(kiln_launch(kernel, NULL, args, COUNT_OF(args))) &&
           fuzz_ok(kiln_kernel_cost(kernel, args, COUNT_OF(args), NULL, &cost));
}

bool fuzz_one(char *input, size_t size) {
    stored.bytes = input;
    stored.size = size;
    kiln_module *module = fuzz_samples(runtime_with_tier());
    kiln_kernel *kernel;
    kiln_kernel_options options = {.size = sizeof options, .grid = "3, 2"};
    fuzz_must(kiln_kernel_register(module, "square", &options, &kernel));
    bool accepted = use(kernel);
    kiln_kernel_destroy(kernel);
    return accepted;
}
