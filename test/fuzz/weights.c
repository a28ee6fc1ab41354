/* Safetensors files. Every tensor of one that is accepted must be whole in memory. */
#include "base/hash.h"
#include "test/fuzz/support/fuzz.h"

static void read_tensor(const kiln_weights *weights, const char *name) {
    kiln_arg tensor;
    fuzz_must(kiln_weights_find(weights, name, &tensor));
    size_t bytes = kiln_dtype_size(tensor.dtype);
    for (int axis = 0; axis < tensor.rank; axis++)
        bytes *= (size_t)tensor.shape[axis];
    hash_bytes(tensor.as.data, bytes);
}

bool fuzz_one(char *input, size_t size) {
    kiln_weights *weights;
    if (!fuzz_ok(
            kiln_weights_load(fuzz_runtime(KILN_DEVICE_CPU), fuzz_file(input, size), &weights)))
        return false;
    const kiln_weights_info *info = kiln_weights_describe(weights);
    for (uint32_t i = 0; i < info->tensor_count; i++)
        read_tensor(weights, info->tensors[i].name);
    kiln_weights_metadata(weights, "format");
    kiln_weights_destroy(weights);
    return true;
}
