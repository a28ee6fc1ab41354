/* Runs one elementwise op over arrays, through the CPU back end. */
#ifndef TEST_LLVM_ELEMENTWISE_H
#define TEST_LLVM_ELEMENTWISE_H

#include "codegen/cpu/cpu.h"
#include "codegen/ir/build.h"
#include "codegen/ir/math.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

enum {
    TILE = 16
};

struct elementwise {
    enum ir_opcode opcode;
    struct ir_attributes attr;
    int operand_count;
    enum ir_elem operands[MATH_MAX_OPERANDS];
    enum ir_elem result;

    struct backend_job job;
    struct arena arena;
    struct cpu_code *code;
    cpu_entry *entry;
};

/* Every element is the low bits of a 64-bit word. */
static struct ir_value *words_of_param(struct ir_builder *b, struct ir_value *index) {
    struct ir_value *param = ir_add_param(b->function, "words", IR_PTR, 1);
    return ir_offset(b, ir_broadcast(b, param, index->type), index, sizeof(uint64_t));
}

static void build_and_compile(struct llvm *llvm, void *data) {
    struct elementwise *e = data;
    struct ir_function *function = ir_function_new(&e->arena, "elementwise");
    struct ir_builder b = {.function = function, .block = function->body};
    b.before = function->body->last ? function->body->last : ir_emit(&b, IR_YIELD, 0, NULL);
    struct ir_value *index = ir_iota(&b, TILE);
    struct ir_type tile = index->type;
    struct ir_value *mask = ir_const(&b, ir_with_elem(tile, IR_I1), 1);
    struct ir_value *zero = ir_const(&b, ir_with_elem(tile, IR_U64), 0);
    struct ir_value *results = words_of_param(&b, index);
    struct ir_value *operands[MATH_MAX_OPERANDS];
    for (int i = 0; i < e->operand_count; i++) {
        struct ir_value *words =
            ir_emit_value(&b, IR_LOAD, zero->type, IR_LIST(words_of_param(&b, index), mask, zero));
        struct ir_value *bits = ir_cast(&b, words, ir_integer(ir_width(e->operands[i]), false));
        operands[i] = ir_bitcast(&b, bits, e->operands[i]);
    }
    struct ir_value *result =
        ir_emit_value(&b, e->opcode, ir_with_elem(tile, e->result), e->operand_count, operands);
    result->op->attr = e->attr;
    result = ir_cast(&b, ir_bitcast(&b, result, ir_integer(ir_width(e->result), false)), IR_U64);
    ir_emit(&b, IR_STORE, IR_LIST(results, mask, result));
    e->job.function = function;
    cpu_compile(llvm, &e->job);
}

static void elementwise_compile(struct elementwise *e) {
    if (llvm_run(build_and_compile, e) != KILN_OK ||
        cpu_load(e->job.code, e->job.code_size, e->job.symbol, &e->code, &e->entry) != KILN_OK)
        fail_msg("%s", error_message());
}

static void elementwise_run(const struct elementwise *e, uint64_t operands[][TILE],
                            uint64_t results[TILE]) {
    _Alignas(64) char workspace[8192];
    assert_true(e->job.record.workspace_bytes <= sizeof workspace);
    uint64_t *arrays[1 + MATH_MAX_OPERANDS] = {results};
    void *params[1 + MATH_MAX_OPERANDS] = {&arrays[0]};
    for (int i = 0; i < e->operand_count; i++) {
        arrays[1 + i] = operands[i];
        params[1 + i] = &arrays[1 + i];
    }
    e->entry(params, (uint32_t[3]){0}, (uint32_t[3]){1, 1, 1}, workspace);
}

/* For one element, given in every lane. */
static uint64_t elementwise_run_one(const struct elementwise *e, const uint64_t *operands) {
    uint64_t tiles[MATH_MAX_OPERANDS][TILE];
    uint64_t results[TILE];
    for (int i = 0; i < e->operand_count; i++)
        for (int lane = 0; lane < TILE; lane++)
            tiles[i][lane] = operands[i];
    elementwise_run(e, tiles, results);
    assert_int_equal(results[0], results[TILE - 1]);
    return results[0];
}

static void elementwise_release(struct elementwise *e) {
    cpu_unload(e->code);
    arena_release(&e->arena);
}

/* Set-up for a test of the code that a machine with only the oldest vectors gets. */
static int use_sse2(void **state) {
    (void)state;
    return setenv("KILN_CPU_VECTORS", "sse2", 1);
}

static int use_native(void **state) {
    (void)state;
    return unsetenv("KILN_CPU_VECTORS");
}

#define NATIVE_AND_SSE2(test)                                \
    {#test, test, use_native, NULL, NULL}, {                 \
#test " with sse2", test, use_sse2, use_native, NULL \
    }

#endif
