#include "codegen/nvptx/guard.h"

static bool step(struct host_writer *w, enum host_opcode opcode, int64_t operand) {
    if (w->count == w->room || operand != (int32_t)operand)
        return false;
    w->steps[w->count++] = (struct host_step){opcode, (int32_t)operand};
    w->varies |= opcode == HOST_SPAN;
    return true;
}

bool host_scale(struct host_writer *w, int64_t factor) {
    return factor == 1 || (step(w, HOST_CONSTANT, factor) && step(w, HOST_MUL, 0));
}

static bool express_argument(struct host_writer *w, const struct ir_value *value) {
    const struct ir_op *loop = value->block->parent;
    if (!loop)
        return step(w, HOST_PARAM, value->index);
    return loop->opcode == IR_FOR && value == ir_loop_counter(loop) &&
           host_express(w, ir_loop_bound(loop, IR_START)) &&
           host_express(w, ir_loop_bound(loop, IR_STOP)) && step(w, HOST_SPAN, 0);
}

static bool express_arithmetic(struct host_writer *w, const struct ir_op *op) {
    static const enum host_opcode opcodes[IR_OPCODE_COUNT] = {
        [IR_ADD] = HOST_ADD, [IR_SUB] = HOST_SUB, [IR_MUL] = HOST_MUL, [IR_DIV] = HOST_DIV,
        [IR_REM] = HOST_REM, [IR_MIN] = HOST_MIN, [IR_MAX] = HOST_MAX, [IR_OFFSET] = HOST_ADD};
    enum host_opcode opcode = opcodes[op->opcode];
    bool may_wrap = op->results[0]->type.elem == IR_I32 && opcode <= HOST_MUL;
    return opcode && host_express(w, op->operands[0]) && host_express(w, op->operands[1]) &&
           (op->opcode != IR_OFFSET || host_scale(w, (int64_t)op->attr.number)) &&
           step(w, opcode, 0) && (!may_wrap || step(w, HOST_WRAP32, 0));
}

bool host_express(struct host_writer *w, const struct ir_value *value) {
    const struct ir_op *op = value->op;
    enum ir_elem elem = value->type.elem;
    if (elem != IR_I32 && elem != IR_I64 && elem != IR_PTR)
        return false;
    if (!op)
        return express_argument(w, value);
    switch (op->opcode) {
    case IR_CONST:
        return step(w, HOST_CONSTANT, sign_extend(op->attr.number, ir_width(elem)));
    case IR_IOTA:
        return step(w, HOST_CONSTANT, 0) && step(w, HOST_CONSTANT, ir_element_count(value->type)) &&
               step(w, HOST_SPAN, 0);
    case IR_PROGRAM_ID:
        return step(w, HOST_CONSTANT, 0) && step(w, HOST_GRID, op->attr.axis) &&
               step(w, HOST_SPAN, 0);
    case IR_PROGRAM_COUNT:
        return step(w, HOST_GRID, op->attr.axis);
    case IR_HINT:
    case IR_BROADCAST:
    case IR_RESHAPE:
    case IR_PERMUTE:
        return host_express(w, op->operands[0]);
    case IR_CAST:
        return host_express(w, op->operands[0]) && (elem != IR_I32 || step(w, HOST_WRAP32, 0));
    default:
        return express_arithmetic(w, op);
    }
}

/* The guard is the least of all the values that must not be negative. A value that may have
 * wrapped could be anything, so the least that an i32 can be stands for that. */
static bool guard_at_least(struct gpu *gpu, const struct ir_value *value, int32_t least) {
    struct launch_record *record = &gpu->job->record;
    struct host_writer w = {record->guard, record->guard_length, MAX_GUARD_STEPS, false};
    if (gpu->job->options.general || !host_express(&w, value))
        return false;
    if (least && !(step(&w, HOST_CONSTANT, least) && step(&w, HOST_SUB, 0)))
        return false;
    if (record->guard_length && !step(&w, HOST_MIN, 0))
        return false;
    record->guard_length = w.count;
    return true;
}

bool guard_no_wrap(struct gpu *gpu, const struct ir_value *value) {
    return guard_at_least(gpu, value, INT32_MIN + 1);
}

/* `indices % n` keeps neighbours together only where it is not negative: -16 % 16 is 0, but -15 %
 * 16 is -15. Whether its accesses can be vectors may hang on that, so it is worth a check at
 * launch. */
static void guard_division(struct ir_op *op, void *data) {
    struct gpu *gpu = data;
    if ((op->opcode != IR_DIV && op->opcode != IR_REM) || !ir_is_signed(op->results[0]->type.elem))
        return;
    struct ir_value *dividend = op->operands[0];
    const struct facts *facts = facts_of(&gpu->promised, dividend);
    int8_t run[IR_MAX_INDEX_BITS];
    if (facts->least >= 0 || !facts->low_bits || !facts_run(facts, 1, run) ||
        !facts_alignment(facts_of(&gpu->promised, op->operands[1]), 0) ||
        !guard_at_least(gpu, dividend, 0))
        return;
    struct ir_builder b = ir_before(gpu->function, op);
    op->operands[0] = ir_emit_value(&b, IR_HINT, dividend->type, IR_LIST(dividend));
    op->operands[0]->op->attr.hint.kind = IR_NOT_NEGATIVE;
}

void gpu_guard_divisions(struct gpu *gpu) {
    gpu_analyse(gpu);
    ir_walk(gpu->function->body, guard_division, gpu);
}
