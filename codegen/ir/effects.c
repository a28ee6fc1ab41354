/* Each access is traced back from its pointers to the parameters that they may come from. A value
 * is visited once for each kind of access, so the whole is linear in the kernel's length. */
#include "codegen/ir/effects.h"

struct tracer {
    struct ir_function *function;
    struct ir_effects effects;
    uint8_t *seen; /* by value id: the accesses already traced through it */
    VECTOR(const struct ir_value *) pending;
};

static void reach(struct tracer *t, const struct ir_value *value, uint8_t access) {
    if ((t->seen[value->id] & access) == access)
        return;
    t->seen[value->id] |= access;
    PUSH(t->function->arena, t->pending, value);
}

static void follow(struct tracer *t, const struct ir_value *value, uint8_t access) {
    const struct ir_op *op = value->op ? value->op : value->block->parent;
    if (!op) {
        t->effects.params[value->index] |= access;
    } else if (ir_has_trait(op, IR_CONTROL)) {
        if (ir_is_loop(op))
            reach(t, op->operands[value->index], access);
        for (int i = 0; i < op->region_count; i++)
            reach(t, op->regions[i]->last->operands[value->index], access);
    } else if (ir_has_trait(op, IR_ELEMENTWISE | IR_REARRANGES) && op->opcode != IR_BITCAST) {
        for (int i = 0; i < op->operand_count; i++)
            if (op->operands[i]->type.elem == IR_PTR)
                reach(t, op->operands[i], access);
    } else {
        t->effects.untraced |= access;
    }
}

static void trace(struct tracer *t, const struct ir_value *pointers, uint8_t access) {
    reach(t, pointers, access);
    while (t->pending.count)
        follow(t, t->pending.items[--t->pending.count], access);
}

static void note_op(struct ir_op *op, void *data) {
    static const uint8_t accesses[IR_OPCODE_COUNT] = {
        [IR_LOAD] = IR_ACCESS_READ,     [IR_BOX_LOAD] = IR_ACCESS_READ,
        [IR_STORE] = IR_ACCESS_WRITE,   [IR_BOX_STORE] = IR_ACCESS_WRITE,
        [IR_ATOMIC] = IR_ACCESS_ATOMIC,
    };
    struct tracer *t = data;
    if (accesses[op->opcode])
        trace(t, op->operands[0], accesses[op->opcode]);
    if (op->opcode != IR_ASM)
        return;
    /* Assembly can reach memory only through an operand that is wide enough for an address. */
    for (int i = 0; i < op->operand_count; i++) {
        enum ir_elem elem = op->operands[i]->type.elem;
        uint8_t access = IR_ACCESS_READ | (op->attr.flags & IR_VOLATILE ? IR_ACCESS_WRITE : 0);
        if (elem == IR_PTR)
            trace(t, op->operands[i], access);
        else if (ir_is_integer(elem) && ir_width(elem) == 64 && (access & IR_ACCESS_WRITE))
            t->effects.untraced |= access;
    }
}

struct ir_effects ir_effects_of(struct ir_function *function, struct ir_block *block) {
    struct tracer t = {.function = function};
    t.effects.params = NEW_ARRAY(function->arena, uint8_t, function->params.count);
    t.seen = NEW_ARRAY(function->arena, uint8_t, function->value_count);
    ir_walk(block, note_op, &t);
    return t.effects;
}

int ir_pointer_origin(const struct ir_value *pointers) {
    for (;;) {
        const struct ir_op *op = pointers->op ? pointers->op : pointers->block->parent;
        if (!op)
            return pointers->index;
        bool passes_on = op->opcode == IR_OFFSET || op->opcode == IR_HINT ||
                         (ir_has_trait(op, IR_REARRANGES) && op->operand_count == 1);
        if (passes_on) {
            pointers = op->operands[0];
            continue;
        }
        if (!ir_is_loop(op))
            return -1;
        const struct ir_block *body = op->regions[0];
        const struct ir_value *next = body->last->operands[pointers->index];
        while (ir_defined_by(next, IR_OFFSET) || ir_defined_by(next, IR_CONVERT))
            next = next->op->operands[0];
        if (next != body->arguments.items[pointers->index])
            return -1;
        pointers = op->operands[pointers->index];
    }
}

bool ir_may_write(const struct ir_function *function, const struct ir_effects *effects,
                  const struct ir_value *pointers) {
    int origin = ir_pointer_origin(pointers);
    unsigned accesses = effects->untraced;
    for (int i = 0; i < function->params.count; i++)
        if (origin < 0 || origin == i)
            accesses |= effects->params[i];
    return accesses & ~(unsigned)IR_ACCESS_READ;
}
