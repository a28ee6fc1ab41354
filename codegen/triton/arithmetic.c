/* Operators, and the rules that give two operands one type.
 *
 * Two run-time operands are promoted by tl_promote. In most operators a constant is "weak": unless
 * its kind (bool, then integer, then float) is above the other operand's, it takes that type. */
#include "codegen/triton/compiler.h"

enum operator_rule {
    WEAK = 1 << 0,     /* a constant operand is weak */
    DIVIDES = 1 << 1,  /* 16-bit floats widen, and signedness may not mix */
    INTEGERS = 1 << 2, /* floats are refused */
    SWAPPED = 1 << 3,  /* the IR has only the mirror image */
    OVERFLOWS = 1 << 4 /* checked when debugging */
};

static const struct operator_row {
    enum ir_opcode opcode; /* IR_CONST if there is no such operator */
    unsigned rules;
} operators[PY_OP_COUNT] = {
    [PY_OP_ADD] = {IR_ADD, WEAK | OVERFLOWS},
    [PY_OP_SUB] = {IR_SUB, WEAK | OVERFLOWS},
    [PY_OP_MUL] = {IR_MUL, WEAK | OVERFLOWS},
    [PY_OP_DIV] = {IR_DIV, WEAK | DIVIDES},
    [PY_OP_FLOOR_DIV] = {IR_DIV, WEAK | DIVIDES | INTEGERS},
    [PY_OP_MOD] = {IR_REM, WEAK | DIVIDES},
    [PY_OP_LSHIFT] = {IR_SHL, WEAK | INTEGERS},
    [PY_OP_RSHIFT] = {IR_SHR, WEAK | INTEGERS},
    [PY_OP_BIT_AND] = {IR_AND, WEAK | INTEGERS},
    [PY_OP_BIT_OR] = {IR_OR, WEAK | INTEGERS},
    [PY_OP_BIT_XOR] = {IR_XOR, WEAK | INTEGERS},
    [PY_OP_EQ] = {IR_EQ, 0},
    [PY_OP_NE] = {IR_NE, 0},
    [PY_OP_LT] = {IR_LT, 0},
    [PY_OP_LE] = {IR_LE, 0},
    [PY_OP_GT] = {IR_LT, SWAPPED},
    [PY_OP_GE] = {IR_LE, SWAPPED},
};

/* ---- Promotion ---- */

static enum ir_elem promote_integers(enum ir_elem a, enum ir_elem b) {
    if (ir_width(a) != ir_width(b))
        return ir_width(a) > ir_width(b) ? a : b;
    return ir_is_signed(a) ? b : a;
}

enum ir_elem tl_promote(struct tl_compiler *c, enum ir_elem a, enum ir_elem b) {
    static const enum ir_elem dominant[] = {IR_F64, IR_F32, IR_F16};
    if (a == IR_PTR || b == IR_PTR)
        TL_FAIL(c, "expected a number, not a pointer; tl.load reads what it points to");
    if (a == b)
        return a;
    for (int i = 0; i < COUNT_OF(dominant); i++)
        if (a == dominant[i] || b == dominant[i])
            return dominant[i];
    if (a == IR_BF16 || b == IR_BF16)
        return IR_F32;
    if (ir_is_fp8(a) && ir_is_fp8(b))
        return IR_F16;
    if (ir_is_fp8(a) || ir_is_fp8(b))
        TL_FAIL(c, "%s and %s have no common type; convert one with .to()", tl_elem_text(a),
                tl_elem_text(b));
    return promote_integers(a, b);
}

static enum ir_elem operand_type(struct tl_compiler *c, struct py_value *value) {
    return py_is_number(value) ? tl_own_type(c, value) : tl_elem_of(tl_tensor(c, value));
}

static enum ir_elem common_type(struct tl_compiler *c, struct py_value *const operands[2],
                                unsigned rules) {
    enum ir_elem types[2] = {operand_type(c, operands[0]), operand_type(c, operands[1])};
    for (int i = 0; i < 2 && (rules & WEAK); i++)
        if (py_is_number(operands[i]) && !py_is_number(operands[1 - i]) &&
            tl_kind(types[i]) <= tl_kind(types[1 - i]))
            types[i] = types[1 - i];
    enum ir_elem elem = tl_promote(c, types[0], types[1]);
    if (!(rules & DIVIDES))
        return elem;
    if (ir_is_integer(elem) && ir_is_signed(types[0]) != ir_is_signed(types[1]))
        TL_FAIL(c, "cannot divide %s by %s, as only one is signed; convert one with .to()",
                tl_elem_text(types[0]), tl_elem_text(types[1]));
    bool is_half = ir_is_float(elem) && ir_width(elem) == 16;
    return is_half && (types[0] == elem || types[1] == elem) ? IR_F32 : elem;
}

static struct ir_value *operand_as(struct tl_compiler *c, struct py_value *value, enum ir_elem elem,
                                   unsigned rules) {
    if (!py_is_number(value) || !(rules & WEAK))
        return tl_cast(c, tl_tensor(c, value).value, elem);
    if (ir_is_integer(elem) && !tl_integer_fits(value->integer, elem))
        TL_FAIL(c, "the constant %s does not fit in %s, the type of the other operand",
                py_repr(c->py, value), tl_elem_text(elem));
    return tl_number(c, value, elem);
}

/* Gives two operands one type and one shape. */
static void unify(struct tl_compiler *c, struct py_value *left, struct py_value *right,
                  unsigned rules, struct ir_value *out[2]) {
    struct py_value *operands[2] = {py_unwrap(c->py, left), py_unwrap(c->py, right)};
    enum ir_elem elem = common_type(c, operands, rules);
    for (int i = 0; i < 2; i++)
        out[i] = operand_as(c, operands[i], elem, rules);
    tl_broadcast_all(c, out, 2);
}

/* ---- Emitting ---- */

static enum ir_opcode logical_form(enum ir_opcode opcode) {
    switch (opcode) {
    case IR_ADD:
    case IR_SUB:
        return IR_XOR;
    case IR_MUL:
    case IR_MIN:
        return IR_AND;
    case IR_MAX:
        return IR_OR;
    default:
        return opcode;
    }
}

static struct ir_value *emit(struct tl_compiler *c, enum ir_opcode opcode, struct ir_value *x,
                             struct ir_value *y, unsigned flags) {
    enum ir_elem elem = x->type.elem;
    if (ir_is_fp8(elem)) {
        struct ir_value *wide =
            emit(c, opcode, tl_cast(c, x, IR_F32), tl_cast(c, y, IR_F32), flags);
        return wide->type.elem == IR_I1 ? wide : tl_cast(c, wide, elem);
    }
    struct ir_value *result = ir_binary(&c->b, elem == IR_I1 ? logical_form(opcode) : opcode, x, y);
    if (ir_is_float(elem))
        result->op->attr.flags |= flags;
    return result;
}

static void check_overflow(struct tl_compiler *c, enum py_operator op, struct ir_value *const xy[2],
                           struct ir_value *result) {
    enum ir_elem elem = result->type.elem;
    if (!c->signature->debug || !c->signature->check_overflows || c->in_prelude || c->per_element ||
        !ir_is_integer(elem) || ir_width(elem) == 64)
        return;
    struct ir_value *exact = ir_binary(&c->b, operators[op].opcode, tl_cast(c, xy[0], IR_I64),
                                       tl_cast(c, xy[1], IR_I64));
    tl_assert(c, ir_binary(&c->b, IR_EQ, exact, tl_cast(c, result, IR_I64)),
              arena_format(c->b.function->arena, "%s overflow in '%s'", tl_elem_text(elem),
                           py_operator_spelling(op)));
}

/* The shift is arithmetic if the run-time operand that comes first was signed before promotion. */
static struct ir_value *shift_right(struct tl_compiler *c, struct py_value *left,
                                    struct py_value *right, struct ir_value *const xy[2]) {
    enum ir_elem elem = xy[0]->type.elem;
    bool is_signed = ir_is_signed(operand_type(c, py_is_number(left) ? right : left));
    enum ir_elem shifted = ir_integer(ir_width(elem), is_signed);
    struct ir_value *x = ir_cast(&c->b, xy[0], shifted), *y = ir_cast(&c->b, xy[1], shifted);
    return ir_cast(&c->b, ir_binary(&c->b, IR_SHR, x, y), elem);
}

static bool is_pointer(const struct py_value *value) {
    const struct tl_tensor *x = tl_as_tensor(value);
    return x && x->to.depth;
}

static _Noreturn void refuse(struct tl_compiler *c, enum py_operator op, struct py_value *left,
                             struct py_value *right, const char *advice) {
    TL_FAIL(c, "cannot apply '%s' to %s and %s%s", py_operator_spelling(op),
            tl_describe(c->py, left), tl_describe(c->py, right), advice);
}

static struct py_value *move_pointer(struct tl_compiler *c, enum py_operator op,
                                     struct py_value *left, struct py_value *right) {
    bool is_reversed = op == PY_OP_ADD && !is_pointer(left);
    struct tl_tensor pointer = tl_tensor(c, is_reversed ? right : left);
    struct ir_value *count = tl_tensor(c, is_reversed ? left : right).value;
    if ((op != PY_OP_ADD && op != PY_OP_SUB) || !pointer.to.depth ||
        !ir_is_integer(count->type.elem))
        refuse(c, op, left, right, "; a pointer can only have an integer added or subtracted");
    if (op == PY_OP_SUB)
        count = emit(c, IR_SUB, ir_const(&c->b, count->type, 0), count, 0);
    struct ir_value *operands[2] = {pointer.value, count};
    tl_broadcast_all(c, operands, 2);
    int bytes = ir_bytes(tl_pointed_type(pointer.to).ir.elem);
    return tl_wrap_like(c->py, pointer, ir_offset(&c->b, operands[0], operands[1], bytes));
}

static const char *advice_for_missing(enum py_operator op) {
    return op == PY_OP_POW ? "; multiply, or use libdevice.pow" : "; use tl.dot";
}

static struct py_value *operate(struct tl_compiler *c, enum py_operator op, struct py_value *left,
                                struct py_value *right, unsigned rules) {
    enum ir_opcode opcode = operators[op].opcode;
    if (opcode == IR_CONST)
        refuse(c, op, left, right, advice_for_missing(op));
    if ((!tl_as_tensor(left) && !py_is_number(left)) ||
        (!tl_as_tensor(right) && !py_is_number(right)))
        refuse(c, op, left, right, "");
    if (is_pointer(left) || is_pointer(right))
        return move_pointer(c, op, left, right);

    struct ir_value *xy[2];
    unify(c, left, right, rules, xy);
    bool is_integer = ir_is_integer(xy[0]->type.elem);
    if ((rules & INTEGERS) && !is_integer)
        refuse(c, op, left, right, "; it takes only integers");
    if (op == PY_OP_RSHIFT)
        return tl_wrap_numbers(c->py, shift_right(c, left, right, xy));
    for (int i = 0; i < 2 && op == PY_OP_DIV && is_integer; i++)
        xy[i] = tl_cast(c, xy[i], IR_F32);

    int first = rules & SWAPPED ? 1 : 0;
    struct ir_value *result = emit(c, opcode, xy[first], xy[1 - first], 0);
    if (rules & OVERFLOWS)
        check_overflow(c, op, xy, result);
    return tl_wrap_numbers(c->py, result);
}

struct py_value *tl_operate(struct tl_compiler *c, enum py_operator op, struct py_value *left,
                            struct py_value *right) {
    return operate(c, op, left, right, operators[op].rules);
}

struct py_value *tl_operate_unary(struct tl_compiler *c, enum py_operator op, struct tl_tensor x) {
    struct ir_value *value = op == PY_OP_NOT ? tl_cast(c, x.value, IR_I1) : x.value;
    enum ir_elem elem = value->type.elem;
    if (elem == IR_PTR || (op == PY_OP_INVERT && !ir_is_integer(elem)))
        TL_FAIL(c, "cannot apply '%s' to %s", py_operator_spelling(op), tl_tensor_text(c, x));
    if (op == PY_OP_NEG)
        value = emit(c, IR_SUB, ir_const(&c->b, value->type, 0), value, 0);
    else if (op != PY_OP_POS)
        value = ir_binary_int(&c->b, IR_XOR, value, -1);
    return tl_wrap_numbers(c->py, value);
}

/* ---- Builtins ---- */

static struct py_value *named_operator(struct py *py, struct py_value **args) {
    struct tl_compiler *c = tl_compiler(py);
    enum py_operator op = *(const enum py_operator *)py_native_data(py);
    unsigned rules = operators[op].rules;
    if (args[2] && !tl_flag_argument(c, args[2], "sanitize_overflow"))
        rules &= ~(unsigned)OVERFLOWS;
    return operate(c, op, py_unwrap(py, args[0]), py_unwrap(py, args[1]), rules);
}

static struct py_value *logical(struct py *py, struct py_value **args) {
    struct tl_compiler *c = tl_compiler(py);
    enum py_operator op = *(const enum py_operator *)py_native_data(py);
    if (operand_type(c, args[0]) != IR_I1 || operand_type(c, args[1]) != IR_I1)
        refuse(c, op, args[0], args[1], "; run-time operands must be int1, so compare with zero");
    return tl_operate(c, op == PY_OP_AND ? PY_OP_BIT_AND : PY_OP_BIT_OR, args[0], args[1]);
}

static struct py_value *where(struct py *py, struct py_value **args) {
    struct tl_compiler *c = tl_compiler(py);
    struct ir_value *operands[3];
    struct tl_tensor model = {0};
    if (is_pointer(args[1]) || is_pointer(args[2])) {
        model = tl_tensor(c, args[1]);
        struct tl_tensor other = tl_tensor(c, args[2]);
        if (!tl_same_type(tl_element_type(tl_type_of(model)), tl_element_type(tl_type_of(other))))
            TL_FAIL(c, "tl.where cannot choose between %s and %s", tl_tensor_text(c, model),
                    tl_tensor_text(c, other));
        operands[1] = model.value;
        operands[2] = other.value;
    } else {
        unify(c, args[1], args[2], WEAK, operands + 1);
    }
    operands[0] = tl_cast(c, tl_tensor(c, args[0]).value, IR_I1);
    tl_broadcast_all(c, operands, 3);
    return tl_wrap_like(py, model, ir_select(&c->b, operands[0], operands[1], operands[2]));
}

static struct py_value *without_bfloat16(struct tl_compiler *c, struct py_value *value) {
    struct tl_tensor x = tl_tensor(c, value);
    if (tl_elem_of(x) == IR_BF16)
        x.value = tl_cast(c, x.value, IR_F32);
    return tl_wrap(c->py, x);
}

static struct py_value *extreme(struct tl_compiler *c, enum ir_opcode opcode, struct py_value *x,
                                struct py_value *y, struct py_value *propagate_nan) {
    struct ir_value *xy[2];
    unify(c, without_bfloat16(c, x), without_bfloat16(c, y), 0, xy);
    unsigned flags = tl_flag_argument(c, propagate_nan, "propagate_nan") ? IR_PROPAGATE_NAN : 0;
    return tl_wrap_numbers(c->py, emit(c, opcode, xy[0], xy[1], flags));
}

static struct py_value *minimum(struct py *py, struct py_value **args) {
    return extreme(tl_compiler(py), IR_MIN, args[0], args[1], args[2]);
}

static struct py_value *maximum(struct py *py, struct py_value **args) {
    return extreme(tl_compiler(py), IR_MAX, args[0], args[1], args[2]);
}

static struct py_value *clamp(struct py *py, struct py_value **args) {
    struct tl_compiler *c = tl_compiler(py);
    return extreme(c, IR_MIN, extreme(c, IR_MAX, args[0], args[1], args[3]), args[2], args[3]);
}

#define OPERATOR(id) (&(const enum py_operator){PY_OP_##id})

const struct py_native tl_arithmetic_functions[] = {
    {"where", "condition, x, y", where, NULL},
    {"minimum", "x, y, propagate_nan?", minimum, NULL},
    {"maximum", "x, y, propagate_nan?", maximum, NULL},
    {"clamp", "x, min, max, propagate_nan?", clamp, NULL},
    {"add", "x, y, sanitize_overflow?", named_operator, OPERATOR(ADD)},
    {"sub", "x, y, sanitize_overflow?", named_operator, OPERATOR(SUB)},
    {"mul", "x, y, sanitize_overflow?", named_operator, OPERATOR(MUL)},
    {"logical_and", "x, y", logical, OPERATOR(AND)},
    {"logical_or", "x, y", logical, OPERATOR(OR)},
    {0},
};
