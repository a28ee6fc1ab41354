/* Runs graph.py, giving it its weights and its C++ kernel. */
#include "expect.h"
#include "model.h"

static kiln_status negate(void *user, const kiln_call *call) {
    (void)user;
    float *numbers = call->args[0]->as.data;
    for (int64_t i = 0; i < call->args[1]->as.i; i++)
        numbers[i] = -numbers[i];
    return KILN_OK;
}

int main(int argc, char **argv) {
    kiln_runtime *runtime;
    kiln_weights *weights;
    model_wrapper model;
    EXPECT(argc == 2);
    OK(kiln_runtime_create(NULL, &runtime));
    OK(kiln_weights_load(runtime, argv[1], &weights));
    EXPECT(model_open(&model, runtime, weights, NULL, 0) != KILN_OK);
    EXPECT(strstr(kiln_last_error(), "cpp_negate_0"));
    OK(model_open(&model, runtime, weights,
                  &(kiln_external){.name = "cpp_negate_0", .function = negate}, 1));

    void *memory;
    OK(kiln_allocate(runtime, 512, &memory));
    OK(kiln_copy(runtime, NULL, memory, (float[]){1, 0, 1, 1}, 4 * sizeof(float)));
    kiln_f32_2d x = {memory, {2, 2}, NULL};
    kiln_f32_buffer out = {x.data + 64, 4};
    kiln_extent extents[2];
    OK(model_run_extents(&model, 2, x, extents));
    EXPECT(extents[0].bytes == 16 && extents[1].value.as.i == 3);
    OK(model_run(&model, NULL, 2, x, out));
    EXPECT(HOLDS(runtime, NULL, out.data, float, -20, -10, -60, -40));

    OK(kiln_free(runtime, memory));
    model_close(&model);
    kiln_weights_destroy(weights);
    kiln_runtime_destroy(runtime);
    return 0;
}
