/* Conversions between element types. */
#include "codegen/triton/compiler.h"

static struct ir_value *through_prelude(struct tl_compiler *c, const char *name,
                                        struct ir_value *x) {
    struct py_value *argument = tl_wrap_numbers(c->py, x);
    return tl_tensor(c, tl_call_named(c, name, &argument, 1)).value;
}

struct ir_value *tl_cast(struct tl_compiler *c, struct ir_value *x, enum ir_elem elem) {
    enum ir_elem from = x->type.elem;
    if (from == elem)
        return x;
    if (from == IR_PTR)
        return tl_cast(c, ir_bitcast(&c->b, x, IR_U64), elem);
    if (elem == IR_PTR)
        return ir_bitcast(&c->b, tl_cast(c, x, IR_U64), IR_PTR);
    if (from == IR_F8E4B15)
        return tl_cast(c, through_prelude(c, "_from_float8e4b15", x), elem);
    if (elem == IR_F8E4B15)
        return through_prelude(c, "_to_float8e4b15", x);
    if ((ir_is_fp8(from) || ir_is_fp8(elem)) && ir_is_float(from) != ir_is_float(elem))
        return tl_cast(c, ir_cast(&c->b, x, IR_F32), elem);
    if (elem == IR_I1)
        return ir_binary(&c->b, IR_NE, x, ir_const(&c->b, x->type, 0));
    return ir_cast(&c->b, x, elem);
}

struct tl_tensor tl_convert(struct tl_compiler *c, struct tl_tensor x, struct tl_type element) {
    enum ir_elem from = tl_elem_of(x), to = element.ir.elem;
    if (from == IR_PTR && (ir_is_float(to) || (ir_width(to) != 64 && to != IR_I1)))
        TL_FAIL(c, "%s converts only to a pointer, a 64-bit integer or int1, not to %s",
                tl_tensor_text(c, x), tl_elem_text(to));
    if (to == IR_PTR && ir_is_float(from))
        TL_FAIL(c, "%s cannot be converted to a pointer", tl_tensor_text(c, x));
    return (struct tl_tensor){tl_cast(c, x.value, to), element.to};
}

static struct tl_tensor reinterpret(struct tl_compiler *c, struct tl_tensor x,
                                    struct tl_type element) {
    enum ir_elem from = tl_elem_of(x), to = element.ir.elem;
    if (from == IR_PTR || to == IR_PTR)
        return tl_convert(c, x, element);
    if (ir_width(from) != ir_width(to))
        TL_FAIL(c, "a bitcast needs equal widths, but %s has %d bits and %s has %d",
                tl_elem_text(from), ir_width(from), tl_elem_text(to), ir_width(to));
    return (struct tl_tensor){.value = ir_bitcast(&c->b, x.value, to)};
}

enum rounding {
    ROUND_UNSAID,
    ROUND_NEAREST,
    ROUND_TOWARD_ZERO
};

static struct py_value *cast(struct py *py, struct py_value **args) {
    static const char *const roundings[] = {"", "rtne", "rtz", NULL};
    struct tl_compiler *c = tl_compiler(py);
    struct tl_tensor x = tl_tensor(c, args[0]);
    struct tl_type element = tl_element_argument(py, args[1]);
    if (tl_flag_argument(c, args[3], "bitcast"))
        return tl_wrap(py, reinterpret(c, x, element));

    enum ir_elem from = tl_elem_of(x), to = element.ir.elem;
    enum rounding rounding = tl_choice_argument(c, args[2], "fp_downcast_rounding", roundings);
    bool narrows = ir_is_float(from) && ir_is_float(to) && ir_width(to) < ir_width(from);
    if (rounding != ROUND_UNSAID && from != to && !narrows)
        TL_FAIL(c, "fp_downcast_rounding applies only where a float narrows, not from %s to %s",
                tl_elem_text(from), tl_elem_text(to));
    x = tl_convert(c, x, element);
    if (rounding == ROUND_TOWARD_ZERO && narrows && to != IR_F8E4B15)
        x.value->op->attr.flags |= IR_TOWARD_ZERO;
    return tl_wrap(py, x);
}

static struct py_value *to_tensor(struct py *py, struct py_value **args) {
    return tl_wrap(py, tl_tensor(tl_compiler(py), args[0]));
}

const struct py_native tl_cast_functions[] = {
    {"cast", "input, dtype, fp_downcast_rounding?, bitcast?", cast, NULL},
    {"to_tensor", "x", to_tensor, NULL},
    {0},
};
