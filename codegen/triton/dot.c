/* tl.dot. The precisions that take several products, and dot_scaled, are in the prelude. */
#include "codegen/triton/compiler.h"

enum precision {
    PRECISION_TF32,
    PRECISION_IEEE,
    PRECISION_FIRST_SPLIT
};

static const char *const precisions[] = {"tf32", "ieee", "tf32x3", "bf16x3", "bf16x6", NULL};

static int read_precision(struct tl_compiler *c, struct py_value *name,
                          struct py_value *allow_tf32) {
    if (py_is_absent(allow_tf32))
        return tl_choice_argument(c, name, "input_precision", precisions);
    if (!py_is_absent(name))
        TL_FAIL(c, "give input_precision or allow_tf32, not both");
    return tl_flag_argument(c, allow_tf32, "allow_tf32") ? PRECISION_TF32 : PRECISION_IEEE;
}

static int smallest_depth(enum ir_elem elem) {
    return ir_width(elem) == 8 ? 32 : 16;
}

static struct ir_type product_shape(struct tl_compiler *c, struct ir_type a, struct ir_type b) {
    int last = a.rank - 1;
    bool ranks_suit = a.rank >= 2 && a.rank == b.rank;
    if (!ranks_suit || !ir_same_shape(ir_without_axis(ir_without_axis(a, last), last - 1),
                                      ir_without_axis(ir_without_axis(b, last), last - 1)))
        TL_FAIL(c, "tl.dot needs two matrices, or equal batches of them, not %s and %s",
                tl_shape_text(c->py, a), tl_shape_text(c->py, b));
    if (ir_size(a, last) != ir_size(b, last - 1))
        TL_FAIL(c, "tl.dot cannot multiply %s by %s: %d columns meet %d rows",
                tl_shape_text(c->py, a), tl_shape_text(c->py, b), ir_size(a, last),
                ir_size(b, last - 1));
    if (ir_size(a, last) < smallest_depth(a.elem))
        TL_FAIL(c, "tl.dot of %s needs K of at least %d, not %d", tl_elem_text(a.elem),
                smallest_depth(a.elem), ir_size(a, last));
    a.axis_bits[last] = b.axis_bits[last];
    tl_check_size(c, a.rank, ir_index_bits(a));
    return a;
}

static enum ir_elem product_type(struct tl_compiler *c, enum ir_elem a, enum ir_elem b,
                                 enum ir_elem wanted) {
    if (a != b && !(ir_is_fp8(a) && ir_is_fp8(b)))
        TL_FAIL(c,
                "the operands of tl.dot must have one type, not %s and %s; convert one with .to()",
                tl_elem_text(a), tl_elem_text(b));
    if (a == IR_I8)
        return IR_I32;
    if (!ir_is_float(a))
        TL_FAIL(c, "tl.dot takes floats or int8, not %s", tl_elem_text(a));
    if (wanted != IR_BF16 && (a == IR_F32 || a == IR_BF16 || a == IR_F64))
        return a == IR_F64 ? IR_F64 : IR_F32;
    if (wanted != IR_F32 && wanted != IR_F16)
        TL_FAIL(c, "tl.dot accumulates in fp32 or fp16, not %s; convert its result with .to()",
                tl_elem_text(wanted));
    return wanted;
}

/* Back ends see at most one batch axis. */
static struct ir_value *merge_batches(struct tl_compiler *c, struct ir_value *x) {
    struct ir_type shape = x->type;
    while (shape.rank > 3) {
        shape.axis_bits[1] = (uint8_t)(shape.axis_bits[1] + shape.axis_bits[0]);
        shape = ir_without_axis(shape, 0);
    }
    return ir_reshape(&c->b, x, shape);
}

static struct ir_value *split_product(struct tl_compiler *c, int precision,
                                      struct ir_value *const operands[3]) {
    struct py_value *args[3];
    for (int i = 0; i < 3; i++)
        args[i] = tl_wrap_numbers(c->py, operands[i]);
    const char *name = arena_format(py_arena(c->py), "_dot_%s", precisions[precision]);
    return tl_tensor(c, tl_call_named(c, name, args, 3)).value;
}

static struct ir_value *plain_product(struct tl_compiler *c, int precision,
                                      struct py_value *imprecise_terms,
                                      struct ir_value *const operands[3]) {
    enum ir_elem elem = operands[0]->type.elem;
    struct ir_value *result = ir_emit_value(&c->b, IR_DOT, operands[2]->type, 3, operands);
    if (elem == IR_F32 && precision == PRECISION_IEEE)
        result->op->attr.flags |= IR_EXACT;
    if (ir_is_fp8(elem) && !py_is_absent(imprecise_terms)) {
        int terms = tl_int_argument(c, imprecise_terms, "max_num_imprecise_acc");
        result->op->attr.number = (uint64_t)MAX(terms, smallest_depth(elem));
    }
    return result;
}

static struct py_value *dot(struct py *py, struct py_value **args) {
    struct tl_compiler *c = tl_compiler(py);
    struct ir_value *a = tl_tensor(c, args[0]).value, *b = tl_tensor(c, args[1]).value;
    struct ir_value *sum = py_is_absent(args[2]) ? NULL : tl_tensor(c, args[2]).value;
    int precision = read_precision(c, args[3], args[4]);
    enum ir_elem wanted = sum ? sum->type.elem : IR_F32;
    if (!py_is_absent(args[6]))
        wanted = tl_element_argument(py, args[6]).ir.elem;

    enum ir_elem elem = product_type(c, a->type.elem, b->type.elem, wanted);
    if (a->type.elem == IR_F8E4B15 || b->type.elem == IR_F8E4B15) {
        a = tl_cast(c, a, IR_F16);
        b = tl_cast(c, b, IR_F16);
    }
    struct ir_type type = ir_with_elem(product_shape(c, a->type, b->type), elem);
    if (!sum)
        sum = ir_const(&c->b, type, 0);
    if (!ir_same_type(sum->type, type))
        TL_FAIL(c, "the accumulator of this tl.dot must be %s, not %s",
                tl_type_text(py, (struct tl_type){.ir = type}), tl_describe(py, args[2]));

    struct ir_value *operands[3] = {a, b, sum};
    for (int i = 0; i < 3; i++)
        operands[i] = merge_batches(c, operands[i]);
    struct ir_value *result = a->type.elem == IR_F32 && precision >= PRECISION_FIRST_SPLIT
                                  ? split_product(c, precision, operands)
                                  : plain_product(c, precision, args[5], operands);
    return tl_wrap_numbers(py, ir_reshape(&c->b, result, type));
}

const struct py_native tl_dot_functions[] = {
    {"dot", "input, other, acc?, input_precision?, allow_tf32?, max_num_imprecise_acc?, out_dtype?",
     dot, NULL},
    {0},
};
