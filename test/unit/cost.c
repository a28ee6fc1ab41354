/* A cost model comes from a file, so one that points outside itself must give "unknown". */
#include "codegen/ir/cost.h"

#include <setjmp.h>

#include <cmocka.h>

static int64_t flops_of(struct ir_cost_step step) {
    const struct ir_cost_step steps[] = {{.action = IR_CONST, .elem = IR_I32, .number = 1}, step};
    struct ir_cost cost;
    assert_int_equal(
        ir_cost_evaluate((struct ir_cost_model){steps, 2}, &(struct ir_cost_inputs){0}, &cost),
        KILN_OK);
    return cost.flops;
}

static void an_index_out_of_range_is_not_followed(void **state) {
    (void)state;
    assert_int_equal(flops_of((struct ir_cost_step){.action = IR_ADD, .elem = IR_I32}), 0);
    assert_int_equal(flops_of((struct ir_cost_step){.action = IR_ADD, .elem = UINT8_MAX}), -1);
    assert_int_equal(flops_of((struct ir_cost_step){.action = IR_ADD, .elem = 0}), -1);
    assert_int_equal(
        flops_of((struct ir_cost_step){.action = IR_PROGRAM_COUNT, .elem = IR_I32, .number = 3}),
        -1);
    for (int action = 0; action <= UINT8_MAX; action++)
        assert_int_equal(flops_of((struct ir_cost_step){
                             .action = (uint16_t)action, .elem = IR_I32, .operands = {2}}),
                         -1);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(an_index_out_of_range_is_not_followed)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
