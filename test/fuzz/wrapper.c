/* The files that torch.compile writes: traced into a plan, which is then sized for its own examples
 * or for inputs of the shapes that it declares. */
#include "base/bits.h"
#include "test/fuzz/support/fuzz.h"

enum {
    MOST_INPUTS = 16
};

static kiln_arg input_for(const kiln_plan_value *value, int64_t shape[KILN_PLAN_MAX_RANK]) {
    if (value->example)
        return *value->example;
    if (value->kind != KILN_ARG_TENSOR)
        return kiln_int(8);
    for (uint32_t axis = 0; axis < value->rank; axis++)
        shape[axis] = value->fixed_shape[axis] < 0 ? 8 : value->fixed_shape[axis];
    return kiln_tensor(NULL, value->dtype ? value->dtype : KILN_F32, (int)value->rank, shape, NULL);
}

static bool measure(const kiln_plan *plan) {
    const kiln_plan_info *info = kiln_plan_describe(plan);
    uint32_t count = MIN(info->input_count, (uint32_t)MOST_INPUTS);
    int64_t shapes[MOST_INPUTS][KILN_PLAN_MAX_RANK];
    kiln_arg inputs[MOST_INPUTS];
    for (uint32_t i = 0; i < count; i++)
        inputs[i] = input_for(info->inputs[i], shapes[i]);
    uint64_t bytes;
    bool measured = fuzz_ok(kiln_plan_workspace(plan, inputs, count, &bytes));
    for (uint32_t i = 0; i < info->output_count; i++) {
        kiln_extent extent = {.size = sizeof extent};
        measured &= fuzz_ok(kiln_plan_measure(plan, inputs, count, i, &extent));
    }
    return measured;
}

bool fuzz_one(char *input, size_t size) {
    (void)size;
    kiln_plan *plan;
    kiln_plan_options options = {
        .size = sizeof options, .flags = KILN_PLAN_DESCRIBE_ONLY, .source = input};
    if (!fuzz_ok(kiln_plan_create(fuzz_runtime(KILN_DEVICE_CPU), &options, &plan)))
        return false;
    bool accepted = measure(plan);
    kiln_plan_destroy(plan);
    return accepted;
}
