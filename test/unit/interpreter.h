/* A reference for the integer part of the tile IR, written from ir.h and sharing no arithmetic with
 * the passes. What a function prints is its behaviour. Memory is a hash of the address and of how
 * many stores there have been. */
#ifndef TEST_UNIT_INTERPRETER_H
#define TEST_UNIT_INTERPRETER_H

#include "base/bits.h"
#include "codegen/ir/facts.h"

#include <string.h>

enum {
    MOST_TILE_BITS = 5,
    MOST_TRIPS = 6
};

typedef uint64_t tile[1 << MOST_TILE_BITS];

struct machine {
    tile *values; /* by value id */
    uint32_t program;
    uint64_t printed, stores;
    bool is_void; /* the run met something unspecified, broke an assumption, or went on too long */
    void (*watch)(struct machine *m, const struct ir_value *value);
    void *data;
};

static uint64_t mix(uint64_t x) {
    x = (x ^ x >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    x = (x ^ x >> 27) * UINT64_C(0x94d049bb133111eb);
    return x ^ x >> 31;
}

static wide_int element(const struct machine *m, const struct ir_value *value, int i) {
    uint64_t bits = m->values[value->id][i];
    enum ir_elem elem = value->type.elem;
    return ir_is_signed(elem) ? (wide_int)sign_extend(bits, ir_width(elem)) : (wide_int)bits;
}

static void define(struct machine *m, const struct ir_value *value, const uint64_t *elements) {
    for (int i = 0; i < ir_element_count(value->type); i++)
        m->values[value->id][i] = elements[i] & low_bits(ir_width(value->type.elem));
    if (m->watch)
        m->watch(m, value);
}

static void define_all(struct machine *m, struct ir_value *const *values,
                       struct ir_value *const *sources, int count) {
    tile copies[16];
    INVARIANT(count <= COUNT_OF(copies));
    for (int i = 0; i < count; i++)
        memcpy(copies[i], m->values[sources[i]->id], sizeof(tile));
    for (int i = 0; i < count; i++)
        define(m, values[i], copies[i]);
}

static wide_int compute(struct machine *m, const struct ir_op *op, int i) {
    wide_int operands[3] = {0};
    for (int k = 0; k < op->operand_count; k++)
        operands[k] = element(m, op->operands[k], i);
    wide_int x = operands[0];
    wide_int y = operands[1];
    if (op->opcode == IR_DIV || op->opcode == IR_REM)
        m->is_void |= y == 0;
    if (op->opcode == IR_SHL || op->opcode == IR_SHR)
        m->is_void |= y < 0 || y >= ir_width(op->results[0]->type.elem);
    if (m->is_void)
        return 0;
    switch (op->opcode) {
    case IR_CONST:
        return op->attr.number;
    case IR_IOTA:
        return i;
    case IR_PROGRAM_ID:
        return m->program;
    case IR_ADD:
        return x + y;
    case IR_SUB:
        return x - y;
    case IR_MUL:
        return (uint64_t)x * (uint64_t)y;
    case IR_DIV:
        return x / y;
    case IR_REM:
        return x % y;
    case IR_AND:
        return x & y;
    case IR_OR:
        return x | y;
    case IR_XOR:
        return x ^ y;
    case IR_SHL:
        return (uint64_t)x << (int)y;
    case IR_SHR:
        return x >> (int)y;
    case IR_MIN:
        return MIN(x, y);
    case IR_MAX:
        return MAX(x, y);
    case IR_ABS:
        return MAX(x, -x);
    case IR_EQ:
        return x == y;
    case IR_NE:
        return x != y;
    case IR_LT:
        return x < y;
    case IR_LE:
        return x <= y;
    case IR_SELECT:
        return x ? y : operands[2];
    case IR_OFFSET:
        return (uint64_t)x + (uint64_t)y * op->attr.number;
    case IR_LOAD:
        return y ? mix((uint64_t)x + mix(m->stores)) : operands[2];
    default:
        INVARIANT(op->opcode == IR_CAST || op->opcode == IR_BITCAST || op->opcode == IR_HINT);
        return x;
    }
}

static wide_int rearrange(const struct machine *m, const struct ir_op *op, int i) {
    struct ir_type from = op->operands[0]->type;
    struct ir_type to = op->results[0]->type;
    if (op->opcode == IR_JOIN)
        return element(m, op->operands[i % 2], i / 2);
    if (op->opcode == IR_PICK)
        return element(m, op->operands[0], 2 * i + (int)op->attr.number);
    if (op->opcode == IR_RESHAPE)
        return element(m, op->operands[0], i);
    int places[IR_MAX_RANK] = {0};
    for (int axis = to.rank - 1; axis >= 0; i /= ir_size(to, axis--))
        places[op->opcode == IR_PERMUTE ? op->attr.order[axis] : axis] = i % ir_size(to, axis);
    int source = 0;
    for (int axis = 0; axis < from.rank; axis++)
        source = source * ir_size(from, axis) + places[axis] % ir_size(from, axis);
    return element(m, op->operands[0], source);
}

static bool run_block(struct machine *m, const struct ir_block *block);

static void run_loop(struct machine *m, const struct ir_op *op) {
    const struct ir_block *body = op->regions[0];
    bool counts = op->opcode == IR_FOR;
    wide_int counter = counts ? element(m, ir_loop_bound(op, IR_START), 0) : 0;
    define_all(m, body->arguments.items, op->operands, op->result_count);
    for (int trip = 0; !m->is_void; trip++) {
        if (counts) {
            if (counter >= element(m, ir_loop_bound(op, IR_STOP), 0))
                break;
            define(m, ir_loop_counter(op), (tile){(uint64_t)counter});
            m->is_void |= element(m, ir_loop_bound(op, IR_STEP), 0) <= 0;
            counter += element(m, ir_loop_bound(op, IR_STEP), 0);
        }
        if (!run_block(m, body))
            break;
        define_all(m, body->arguments.items, body->last->operands, op->result_count);
        m->is_void |= trip == MOST_TRIPS;
    }
    define_all(m, op->results, body->arguments.items, op->result_count);
}

static void run_effect(struct machine *m, const struct ir_op *op) {
    if (op->opcode == IR_ASSUME)
        m->is_void |= !element(m, op->operands[0], 0);
    for (int i = 0; op->operand_count && i < ir_element_count(op->operands[0]->type); i++) {
        if (op->opcode == IR_PRINT)
            m->printed = mix(m->printed + 1) ^ (uint64_t)element(m, op->operands[0], i);
        if (op->opcode == IR_STORE)
            m->stores += (uint64_t)element(m, op->operands[1], i);
    }
}

/* False if a test ended it. */
static bool run_block(struct machine *m, const struct ir_block *block) {
    for (const struct ir_op *op = block->first; op && !m->is_void; op = op->next) {
        if (op->opcode == IR_TEST && !element(m, op->operands[0], 0))
            return false;
        if (op->opcode == IR_IF) {
            const struct ir_block *taken = op->regions[!element(m, op->operands[0], 0)];
            run_block(m, taken);
            define_all(m, op->results, taken->last->operands, op->result_count);
        } else if (ir_is_loop(op)) {
            run_loop(m, op);
        } else if (ir_has_trait(op, IR_EFFECT)) {
            run_effect(m, op);
        } else {
            tile result = {0};
            for (int i = 0; i < ir_element_count(op->results[0]->type); i++)
                result[i] = (uint64_t)(ir_has_trait(op, IR_REARRANGES) ? rearrange(m, op, i)
                                                                       : compute(m, op, i));
            define(m, op->results[0], result);
        }
    }
    return true;
}

static void interpret(struct machine *m, const struct ir_function *function,
                      const uint64_t *arguments) {
    for (int i = 0; i < function->params.count; i++)
        define(m, function->body->arguments.items[i], &arguments[i]);
    run_block(m, function->body);
}

#endif
