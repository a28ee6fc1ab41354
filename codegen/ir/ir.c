#include "codegen/ir/ir.h"

#include <string.h>

#define AS_INFO(id, name, operands, traits) [IR_##id] = {name, operands, traits},
const struct ir_op_info ir_ops[IR_OPCODE_COUNT] = {IR_OPS(AS_INFO)};

struct ir_function *ir_function_new(struct arena *arena, const char *name) {
    struct ir_function *function = NEW(arena, struct ir_function);
    function->arena = arena;
    function->name = arena_string(arena, name);
    function->body = ir_block_new(function);
    return function;
}

struct ir_value *ir_add_param(struct ir_function *function, const char *name, enum ir_elem elem,
                              int divisor) {
    PUSH(function->arena, function->params,
         (struct ir_param){arena_string(function->arena, name), divisor});
    return ir_add_argument(function, function->body, ir_scalar(elem));
}

struct ir_block *ir_block_new(struct ir_function *function) {
    return NEW(function->arena, struct ir_block);
}

static struct ir_value *new_value(struct ir_function *function, struct ir_type type, int index) {
    struct ir_value *value = NEW(function->arena, struct ir_value);
    value->type = type;
    value->id = function->value_count++;
    value->index = index;
    return value;
}

struct ir_value *ir_add_argument(struct ir_function *function, struct ir_block *block,
                                 struct ir_type type) {
    struct ir_value *value = new_value(function, type, block->arguments.count);
    value->block = block;
    PUSH(function->arena, block->arguments, value);
    return value;
}

struct ir_value *ir_add_result(struct ir_function *function, struct ir_op *op,
                               struct ir_type type) {
    struct ir_value *value = new_value(function, type, op->result_count);
    value->op = op;
    struct ir_value **results = NEW_ARRAY(function->arena, struct ir_value *, op->result_count + 1);
    for (int i = 0; i < op->result_count; i++)
        results[i] = op->results[i];
    results[op->result_count++] = value;
    op->results = results;
    return value;
}

void ir_add_region(struct ir_op *op, struct ir_block *block) {
    op->regions[op->region_count++] = block;
    block->parent = op;
}

void ir_link(struct ir_op *op, struct ir_block *block, struct ir_op *before) {
    op->block = block;
    op->next = before;
    op->previous = before ? before->previous : block->last;
    *(op->previous ? &op->previous->next : &block->first) = op;
    *(before ? &before->previous : &block->last) = op;
}

void ir_unlink(struct ir_op *op) {
    *(op->previous ? &op->previous->next : &op->block->first) = op->next;
    *(op->next ? &op->next->previous : &op->block->last) = op->previous;
    op->block = NULL;
    op->previous = op->next = NULL;
}

struct ir_value *ir_resolve(struct ir_value *value) {
    while (value->replacement)
        value = value->replacement;
    return value;
}

static void resolve_operands(struct ir_op *op, void *data) {
    (void)data;
    for (int i = 0; i < op->operand_count; i++)
        op->operands[i] = ir_resolve(op->operands[i]);
}

void ir_apply_replacements(struct ir_block *block) {
    ir_walk(block, resolve_operands, NULL);
}

void ir_walk(struct ir_block *block, void (*visit)(struct ir_op *op, void *data), void *data) {
    EACH_OP (op, block) {
        visit(op, data);
        for (int i = 0; i < op->region_count; i++)
            ir_walk(op->regions[i], visit, data);
    }
}

bool ir_contains_trait(const struct ir_op *op, unsigned traits) {
    if (ir_has_trait(op, traits) || ((traits & IR_EFFECT) && (op->attr.flags & IR_VOLATILE)))
        return true;
    for (int i = 0; i < op->region_count; i++) {
        EACH_OP (inner, op->regions[i]) {
            bool is_structure = inner->opcode == IR_YIELD || inner->opcode == IR_TEST;
            if (!is_structure && ir_contains_trait(inner, traits))
                return true;
        }
    }
    return false;
}

struct ir_block *ir_home(const struct ir_value *value) {
    return value->op ? value->op->block : value->block;
}

bool ir_constant_bits(const struct ir_value *value, uint64_t *bits) {
    const struct ir_op *op = ir_defined_by(value, IR_CONST);
    if (op)
        *bits = op->attr.number;
    return op != NULL;
}

bool ir_is_constant(const struct ir_value *value, uint64_t bits) {
    uint64_t actual = 0;
    return ir_constant_bits(value, &actual) && actual == bits;
}

static void link_axes(int8_t *source, struct ir_type to, int to_axis, struct ir_type from,
                      int from_axis) {
    int to_shift = ir_axis_shift(to, to_axis);
    int from_shift = ir_axis_shift(from, from_axis);
    for (int bit = 0; bit < from.axis_bits[from_axis]; bit++)
        source[to_shift + bit] = (int8_t)(from_shift + bit);
}

void ir_source_bits(const struct ir_op *op, int8_t source[IR_MAX_INDEX_BITS]) {
    struct ir_type from = op->operands[0]->type;
    struct ir_type to = op->results[0]->type;
    memset(source, -1, IR_MAX_INDEX_BITS);
    if (op->opcode == IR_BROADCAST || op->opcode == IR_PERMUTE) {
        for (int axis = 0; axis < from.rank; axis++)
            link_axes(source, to, axis, from,
                      op->opcode == IR_PERMUTE ? op->attr.order[axis] : axis);
        return;
    }
    int bits = ir_index_bits(to);
    int shift = ir_index_bits(from) - bits;
    for (int bit = 0; bit < bits; bit++)
        source[bit] = (int8_t)(bit + shift);
}

void ir_fail(const struct ir_op *op, kiln_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    error_set_list(status, format, arguments);
    va_end(arguments);
    if (!op->location.file)
        fail_with(status);
    fail(status, "%s:%d:%d: %s", op->location.file, op->location.line, op->location.column,
         error_message());
}
