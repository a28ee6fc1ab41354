/* The IR as text, for people: nothing reads it back. */
#include "codegen/ir/ir.h"

#include "base/bits.h"
#include "codegen/ir/layout.h"
#include "codegen/ir/math.h"

#include <inttypes.h>

static void print_definition(struct text *out, const struct ir_value *value) {
    text_format(out, "%%%d: ", value->id);
    ir_print_type(out, value->type);
    if (value->layout)
        layout_print(out, value->layout);
}

static void print_definitions(struct text *out, struct ir_value *const *values, int count) {
    for (int i = 0; i < count; i++) {
        text_add(out, i ? ", " : "");
        print_definition(out, values[i]);
    }
}

static void print_constant(struct text *out, enum ir_elem elem, uint64_t bits) {
    text_add(out, " ");
    if (ir_is_float(elem))
        text_add_double(out, ir_float_value(elem, bits));
    else if (ir_is_signed(elem))
        text_format(out, "%" PRId64, sign_extend(bits, ir_width(elem)));
    else
        text_format(out, "%" PRIu64, bits);
}

static void print_bytes(struct text *out, const uint8_t *bytes, int count) {
    for (int i = 0; i < count; i++)
        text_format(out, "%s%d", i ? ", " : " [", bytes[i]);
    text_add(out, "]");
}

static void print_attributes(struct text *out, const struct ir_op *op) {
    static const char *const atomics[] = {"add", "min", "max",      "and",
                                          "or",  "xor", "exchange", "compare"};
    static const char *const hints[] = {"multiple_of", "max_contiguous", "max_constancy",
                                        "not_negative"};
    static const char *const flags[] = {"exact",    "propagate_nan", "toward_zero", "reverse",
                                        "volatile", "hex",           "pad_nan",     "descriptor"};
    const struct ir_attributes *attr = &op->attr;
    switch (op->opcode) {
    case IR_CONST:
        print_constant(out, op->results[0]->type.elem, attr->number);
        break;
    case IR_MATH:
        text_format(out, " %s", attr->math->name);
        break;
    case IR_ATOMIC:
        text_format(out, " %s", atomics[attr->memory.atomic]);
        break;
    case IR_PERMUTE:
        print_bytes(out, attr->order, op->results[0]->type.rank);
        break;
    case IR_HINT:
        text_format(out, " %s log2", hints[attr->hint.kind]);
        print_bytes(out, attr->hint.axis_bits, MAX(op->results[0]->type.rank, 1));
        break;
    default:
        if (attr->number)
            text_format(out, " #%" PRIu64, attr->number);
        if (attr->axis)
            text_format(out, " axis %d", attr->axis);
    }
    for (int bit = 0; bit < COUNT_OF(flags); bit++)
        if (attr->flags >> bit & 1)
            text_format(out, " %s", flags[bit]);
}

void ir_print_op(struct text *out, const struct ir_op *op) {
    print_definitions(out, op->results, op->result_count);
    text_format(out, "%s%s", op->result_count ? " = " : "", ir_ops[op->opcode].name);
    for (int i = 0; i < op->operand_count; i++)
        text_format(out, "%s %%%d", i ? "," : "", op->operands[i]->id);
    print_attributes(out, op);
}

static void print_block(struct text *out, const struct ir_block *block, int indent) {
    if (block->arguments.count) {
        text_add(out, " (");
        print_definitions(out, block->arguments.items, block->arguments.count);
        text_add(out, ")");
    }
    text_add(out, " {\n");
    EACH_OP (op, block) {
        text_format(out, "%*s", indent + 2, "");
        ir_print_op(out, op);
        for (int i = 0; i < op->region_count; i++)
            print_block(out, op->regions[i], indent + 2);
        text_add(out, "\n");
    }
    text_format(out, "%*s}", indent, "");
}

void ir_print(struct text *out, const struct ir_function *function) {
    for (int i = 0; i < function->params.count; i++) {
        struct ir_param param = function->params.items[i];
        text_format(out, "# %%%d is %s", function->body->arguments.items[i]->id, param.name);
        if (param.divisor > 1)
            text_format(out, ", a multiple of %d", param.divisor);
        text_add(out, "\n");
    }
    text_format(out, "kernel %s", function->name);
    print_block(out, function->body, 0);
    text_add(out, "\n");
}
