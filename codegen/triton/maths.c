/* tl.math, libdevice and inline assembly: functions of each element. */
#include "codegen/ir/math.h"
#include "codegen/ir/math_list.h"
#include "codegen/triton/compiler.h"

#include <string.h>

static struct ir_value *emit_math(struct tl_compiler *c, const struct math_function *function,
                                  struct ir_value **operands) {
    tl_broadcast_all(c, operands, function->operand_count);
    struct ir_type type = ir_with_elem(operands[0]->type, function->result);
    struct ir_value *result =
        ir_emit_value(&c->b, IR_MATH, type, function->operand_count, operands);
    result->op->attr.math = function;
    return result;
}

/* Gives the first `count` arguments one type and one shape. No constant is weak here. */
static enum ir_elem unify_arguments(struct tl_compiler *c, struct py_value **args, int count,
                                    struct ir_value **out) {
    for (int i = 0; i < count; i++)
        out[i] = tl_tensor(c, args[i]).value;
    enum ir_elem elem = out[0]->type.elem;
    for (int i = 0; i < count; i++)
        elem = tl_promote(c, elem, out[i]->type.elem);
    for (int i = 0; i < count; i++)
        out[i] = tl_cast(c, out[i], elem);
    tl_broadcast_all(c, out, count);
    return elem;
}

static void require(struct tl_compiler *c, bool holds, const char *wanted, enum ir_elem elem) {
    if (!holds)
        TL_FAIL(c, "tl.%s takes %s, not %s; convert with .to()", py_native_name(c->py), wanted,
                tl_elem_text(elem));
}

/* ---- tl.math ---- */

static struct py_value *real_function(struct py *py, struct py_value **args) {
    struct tl_compiler *c = tl_compiler(py);
    struct ir_value *x = tl_tensor(c, args[0]).value;
    kiln_dtype dtype = x->type.elem;
    require(c, dtype == KILN_F32 || dtype == KILN_F64, "fp32 or fp64", x->type.elem);
    const char *fp32_name = py_native_data(py);
    const char *name = fp32_name && dtype == KILN_F32 ? fp32_name : py_native_name(py);
    return tl_wrap_numbers(py, emit_math(c, math_find(name, &dtype, 1), &x));
}

static struct py_value *absolute(struct py *py, struct py_value **args) {
    struct tl_compiler *c = tl_compiler(py);
    struct ir_value *x;
    enum ir_elem elem = unify_arguments(c, args, 1, &x);
    if (ir_is_fp8(elem))
        x = ir_bitcast(&c->b, ir_binary_int(&c->b, IR_AND, ir_bitcast(&c->b, x, IR_U8), 0x7f),
                       elem);
    else if (ir_is_float(elem) || ir_is_signed(elem))
        x = ir_emit_value(&c->b, IR_ABS, x->type, 1, &x);
    return tl_wrap_numbers(py, x);
}

static struct py_value *fused_multiply_add(struct py *py, struct py_value **args) {
    struct tl_compiler *c = tl_compiler(py);
    struct ir_value *xyz[3];
    enum ir_elem elem = unify_arguments(c, args, 3, xyz);
    require(c, ir_is_float(elem) && !ir_is_fp8(elem), "floats of 16 bits or more", elem);
    return tl_wrap_numbers(py, ir_emit_value(&c->b, IR_FMA, xyz[0]->type, 3, xyz));
}

static struct py_value *umulhi(struct py *py, struct py_value **args) {
    struct tl_compiler *c = tl_compiler(py);
    struct ir_value *xy[2];
    enum ir_elem elem = unify_arguments(c, args, 2, xy);
    require(c, ir_is_integer(elem) && ir_width(elem) >= 32, "integers of 32 or 64 bits", elem);
    return tl_wrap_numbers(py, ir_binary(&c->b, IR_MULHI, xy[0], xy[1]));
}

static struct py_value *divide(struct tl_compiler *c, struct py_value **args, bool is_exact) {
    struct ir_value *xy[2];
    enum ir_elem elem = unify_arguments(c, args, 2, xy);
    require(c, ir_is_float(elem), "floats", elem);
    enum ir_elem wide = elem == IR_F64 ? IR_F64 : IR_F32;
    struct ir_value *x = tl_cast(c, xy[0], wide), *y = tl_cast(c, xy[1], wide);
    struct ir_value *quotient = ir_binary(&c->b, IR_DIV, x, y);
    if (is_exact)
        quotient->op->attr.flags |= IR_EXACT;
    return tl_wrap_numbers(c->py, tl_cast(c, quotient, elem));
}

static struct py_value *fdiv(struct py *py, struct py_value **args) {
    struct tl_compiler *c = tl_compiler(py);
    return divide(c, args, tl_flag_argument(c, args[2], "ieee_rounding"));
}

static struct py_value *div_rn(struct py *py, struct py_value **args) {
    return divide(tl_compiler(py), args, true);
}

const struct py_native tl_math_functions[] = {
    {"exp", "x", real_function, "fast_expf"},
    {"exp2", "x", real_function, NULL},
    {"log", "x", real_function, NULL},
    {"log2", "x", real_function, NULL},
    {"sin", "x", real_function, NULL},
    {"cos", "x", real_function, NULL},
    {"sqrt", "x", real_function, NULL},
    {"sqrt_rn", "x", real_function, NULL},
    {"rsqrt", "x", real_function, NULL},
    {"erf", "x", real_function, NULL},
    {"floor", "x", real_function, NULL},
    {"ceil", "x", real_function, NULL},
    {"abs", "x", absolute, NULL},
    {"fma", "x, y, z", fused_multiply_add, NULL},
    {"umulhi", "x, y", umulhi, NULL},
    {"fdiv", "x, y, ieee_rounding?, approx?", fdiv, NULL},
    {"div_rn", "x, y", div_rn, NULL},
    {0},
};

/* ---- libdevice ----
 *
 * An overload is picked by the exact types of the arguments. */

#define AS_NAME(name, symbol, result, operands, rounding, cpu) #name " "
const char tl_libdevice_names[] = MATH_FUNCTIONS(AS_NAME);

static _Noreturn void refuse_overload(struct tl_compiler *c, const struct math_function *first,
                                      struct py_value *arguments) {
    struct text known = {.arena = py_arena(c->py)};
    for (const struct math_function *row = first; row; row = math_next_overload(row)) {
        text_add(&known, row == first ? "(" : " or (");
        for (int i = 0; i < row->operand_count; i++)
            text_format(&known, "%s%s", i ? ", " : "", tl_elem_text(row->operands[i]));
        text_add(&known, ")");
    }
    struct text given = {.arena = py_arena(c->py)};
    for (int i = 0; i < arguments->count; i++)
        text_format(&given, "%s%s", i ? ", " : "",
                    tl_elem_text(tl_elem_of(tl_tensor(c, arguments->items[i]))));
    TL_FAIL(c, "libdevice.%s takes %s, not (%s)", first->name, text_string(&known),
            text_string(&given));
}

static struct py_value *libdevice_call(struct py *py, struct py_value *self,
                                       const struct py_args *args) {
    struct tl_compiler *c = tl_compiler(py);
    const struct math_function *first = self->foreign.data;
    struct py_value *bound[MATH_MAX_OPERANDS] = {0};
    py_bind_native(py, first->name, "arg0, arg1?, arg2?, arg3?", args, bound);

    struct ir_value *operands[MATH_MAX_OPERANDS];
    kiln_dtype types[MATH_MAX_OPERANDS];
    int count = 0;
    for (; count < MATH_MAX_OPERANDS && bound[count]; count++) {
        operands[count] = tl_tensor(c, bound[count]).value;
        types[count] = operands[count]->type.elem;
    }
    const struct math_function *function = math_find(first->name, types, count);
    if (!function)
        refuse_overload(c, first, py_tuple(py, bound, count));
    struct ir_value *result = emit_math(c, function, operands);
    return tl_wrap_numbers(py, function->is_test ? tl_cast(c, result, IR_I1) : result);
}

static void libdevice_repr(struct py *py, struct py_value *self, struct text *out) {
    (void)py;
    const struct math_function *first = self->foreign.data;
    text_format(out, "libdevice.%s", first->name);
}

static void libdevice_hash(struct py *py, struct py_value *self, struct hasher *hasher) {
    (void)py;
    const struct math_function *first = self->foreign.data;
    hasher_add_string(hasher, first->name);
}

static const struct py_foreign_class libdevice_class = {
    .name = "libdevice function",
    .call = libdevice_call,
    .repr = libdevice_repr,
    .hash = libdevice_hash,
};

struct py_value *tl_libdevice_function(struct py *py, const char *name) {
    const struct math_function *first = math_first_overload(name);
    return first ? py_foreign(py, &libdevice_class, (void *)first) : NULL;
}

/* A file's own wrapper of libdevice: a dict from a tuple of types to (symbol, result type). */
static struct py_value *extern_elementwise(struct py *py, struct py_value **args) {
    struct tl_compiler *c = tl_compiler(py);
    struct py_value *arguments = tl_sequence(py, args[2]);
    struct py_value *types = py_tuple(py, NULL, arguments->count);
    struct ir_value **operands = NEW_ARRAY(py_arena(py), struct ir_value *, arguments->count);
    for (int i = 0; i < arguments->count; i++) {
        struct tl_tensor x = tl_tensor(c, arguments->items[i]);
        operands[i] = x.value;
        types->items[i] = tl_type_value(py, tl_element_type(tl_type_of(x)));
    }
    struct py_value *choice = py_getitem(py, args[3], types);
    const char *symbol = py_as_string(py, py_getitem(py, choice, py_int(py, 0)));
    const struct math_function *function = math_find_symbol(symbol);
    if (!function)
        py_fail(py, KILN_ERROR_UNSUPPORTED, "'%s' is not in libdevice, the only external library",
                symbol);
    if (function->operand_count != arguments->count)
        refuse_overload(c, function, arguments);
    for (int i = 0; i < arguments->count; i++)
        operands[i] = tl_cast(c, operands[i], function->operands[i]);
    struct tl_tensor result = {.value = emit_math(c, function, operands)};
    struct tl_type wanted = tl_element_argument(py, py_getitem(py, choice, py_int(py, 1)));
    return tl_wrap(py, tl_convert(c, result, wanted));
}

/* ---- Inline assembly ---- */

static int registers_for(enum ir_elem elem, int pack) {
    int per_register = MAX(1, 32 / MAX(ir_width(elem), 8));
    return (pack + per_register - 1) / per_register;
}

/* LLVM would refuse another target's kind of register too, but could name no line. */
static void check_register(struct tl_compiler *c, const char *constraint) {
    char letter = constraint[strspn(constraint, "=&")];
    if (letter >= 'a' && letter <= 'z' && !strchr("bcdfhilmnqr", letter))
        TL_FAIL(c, "PTX has no constraint '%c'; its registers are b, h, r, l, q, f and d", letter);
}

static void check_constraints(struct tl_compiler *c, const struct ir_op *op) {
    int pack = op->attr.assembly.pack, outputs = 0, inputs = 0;
    for (int i = 0; i < op->result_count; i++)
        outputs += registers_for(op->results[i]->type.elem, pack);
    for (int i = 0; i < op->operand_count; i++)
        inputs += registers_for(op->operands[i]->type.elem, pack);

    int given_outputs = 0, given_inputs = 0;
    for (const char *at = op->attr.assembly.constraints; *at; at += strcspn(at, ",")) {
        at += strspn(at, ", ");
        check_register(c, at);
        given_outputs += *at == '=';
        given_inputs += *at && *at != '=' && *at != '~';
    }
    if (given_outputs != outputs || given_inputs != inputs)
        TL_FAIL(c,
                "the constraints name %d outputs and %d inputs, but with pack=%d these types "
                "need %d and %d",
                given_outputs, given_inputs, pack, outputs, inputs);
}

static struct py_value *inline_asm_elementwise(struct py *py, struct py_value **args) {
    struct tl_compiler *c = tl_compiler(py);
    struct py_value *arguments = tl_sequence(py, args[2]), *types = tl_sequence(py, args[3]);
    struct ir_value **operands = NEW_ARRAY(py_arena(py), struct ir_value *, arguments->count);
    for (int i = 0; i < arguments->count; i++)
        operands[i] = tl_tensor(c, arguments->items[i]).value;
    tl_broadcast_all(c, operands, arguments->count);
    struct ir_type shape = arguments->count ? operands[0]->type : ir_scalar(IR_I1);

    int pack = tl_int_argument(c, args[5], "pack");
    if (pack <= 0 || !is_power_of_two((uint64_t)pack) || pack > 1 << IR_MAX_INDEX_BITS)
        TL_FAIL(c, "pack must be a power of two that a block can hold, not %d", pack);
    if (types->count == 0)
        TL_FAIL(c, "inline assembly must have a result");
    struct ir_op *op = ir_emit(&c->b, IR_ASM, arguments->count, operands);
    op->attr.assembly.text = tl_text_argument(c, args[0], "asm");
    op->attr.assembly.constraints = tl_text_argument(c, args[1], "constraints");
    op->attr.assembly.pack = pack;
    op->attr.flags = tl_flag_argument(c, args[4], "is_pure") ? 0 : IR_VOLATILE;

    struct py_value *results = py_tuple(py, NULL, types->count);
    for (int i = 0; i < types->count; i++) {
        struct tl_type type = tl_element_argument(py, types->items[i]);
        struct ir_value *result =
            ir_add_result(c->b.function, op, ir_with_elem(shape, type.ir.elem));
        results->items[i] = tl_wrap(py, (struct tl_tensor){result, type.to});
    }
    check_constraints(c, op);
    return py_is_sequence(py_unwrap(py, args[3])) ? results : results->items[0];
}

const struct py_native tl_extern_functions[] = {
    {"inline_asm_elementwise", "asm, constraints, args, dtype, is_pure, pack",
     inline_asm_elementwise, NULL},
    {"extern_elementwise", "lib_name, lib_path, args, arg_type_symbol_dict, is_pure",
     extern_elementwise, NULL},
    {0},
};
