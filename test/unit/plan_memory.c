/* Plans when memory runs out: each allocation of a load and of its first runs fails in turn. */
#include "kiln.h"
#include "test/unit/failing_heap.h"

#include <setjmp.h>

#include <cmocka.h>

static const char source[] =
    "import torch\n"
    "guards = torch._C._dynamo.guards\n"
    "def call(args):\n"
    "    x, n = args\n"
    "    guards.assert_size_stride(x, (n, ), (1, ))\n"
    "    y = guards._empty_strided_cuda((n, ), (1, ), torch.float32)\n"
    "    h = guards._empty_strided_cpu((n, ), (1, ), torch.float32)\n"
    "    y.zero_()\n"
    "    y.copy_(x)\n"
    "    torch.ops.aten.mm(x.view(1, n), x.view(n, 1), out=y[0:1].view(1, 1))\n"
    "    h.copy_(y)\n"
    "    return (h, )\n";

static kiln_status load_and_run(kiln_runtime *runtime, void *x, float result[2]) {
    kiln_plan_options options = {sizeof options, KILN_PLAN_ALL_BLAS, .source = source};
    kiln_arg inputs[] = {kiln_buffer(x, KILN_F32, 2), kiln_int(2)};
    kiln_arg output = kiln_buffer(result, KILN_F32, 2);
    output.device = KILN_ON_HOST;
    kiln_plan *plan;
    kiln_instance *instance;
    TRY(kiln_plan_create(runtime, &options, &plan));
    kiln_status status = kiln_instance_create(plan, NULL, &instance);
    for (int run = 0; run < 2 && status == KILN_OK; run++) {
        status = kiln_instance_run(instance, NULL, inputs, 2, &output, 1);
        if (status == KILN_ERROR_MEMORY)
            assert_int_equal(status = kiln_instance_run(instance, NULL, inputs, 2, &output, 1), 0);
    }
    kiln_plan_destroy(plan);
    return status;
}

static void a_plan_leaks_nothing_and_runs_again(void **state) {
    (void)state;
    kiln_runtime *runtime;
    kiln_runtime_options options = {sizeof options, .device = KILN_DEVICE_CUDA};
    if (kiln_runtime_create(&options, &runtime) != KILN_OK) {
        print_message("there is no GPU, and no simulator\n");
        skip();
    }
    void *x;
    assert_int_equal(kiln_allocate(runtime, sizeof(float[2]), &x), KILN_OK);
    assert_int_equal(kiln_copy(runtime, NULL, x, (float[]){3, 4}, sizeof(float[2])), KILN_OK);
    long blocks = live_blocks;
    long nth = 0;
    do {
        /* A runtime keeps cuBLAS's handles, so each round has its own. */
        kiln_runtime *own;
        assert_int_equal(kiln_runtime_create(&options, &own), KILN_OK);
        float result[2] = {0};
        allocations_before_failure = nth++;
        kiln_status status = load_and_run(own, x, result);
        if (status == KILN_OK ? result[0] != 25 || result[1] != 4 : status != KILN_ERROR_MEMORY)
            fail_msg("failing allocation %ld gives %d: %s", nth, status, kiln_last_error());
        kiln_runtime_destroy(own);
        assert_int_equal(live_blocks, blocks);
    } while (allocations_before_failure < 0);
    allocations_before_failure = -1;
    assert_true(nth > 10);
    kiln_free(runtime, x);
    kiln_runtime_destroy(runtime);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_plan_leaks_nothing_and_runs_again)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
