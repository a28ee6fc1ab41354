/* Reading the constant arguments of builtins, and saying what is wrong with them. */
#include "codegen/triton/compiler.h"

#include <limits.h>

/* A run-time value that is known all the same has nearly always been through a plain variable. */
static bool is_made_of_constants(const struct ir_value *value, int depth) {
    if (!value->op || depth == 0 || !ir_has_trait(value->op, IR_ELEMENTWISE))
        return false;
    for (int i = 0; i < value->op->operand_count; i++)
        if (!is_made_of_constants(value->op->operands[i], depth - 1))
            return false;
    return true;
}

struct py_value *tl_constant(struct tl_compiler *c, struct py_value *value, const char *what) {
    value = py_unwrap(c->py, value);
    if (!tl_is_run_time(c->py, value))
        return value;
    const struct tl_tensor *x = tl_as_tensor(value);
    const char *advice = "";
    if (x && x->value->type.rank == 0 && is_made_of_constants(x->value, 6))
        advice = "; a constant stays one only if it is assigned as 'name: tl.constexpr = ...', and "
                 "not if a jit function returns it";
    else if (x && x->value->block == c->b.function->body && !x->to.depth)
        advice = "; annotate the kernel's parameter with tl.constexpr";
    TL_FAIL(c, "%s must be a constant, not a run-time %s%s", what, tl_describe(c->py, value),
            advice);
}

int tl_int_argument(struct tl_compiler *c, struct py_value *value, const char *what) {
    value = tl_constant(c, value, what);
    if (!py_is_int(value))
        TL_FAIL(c, "%s must be an integer, not %s", what, py_repr(c->py, value));
    if (value->integer < INT_MIN || value->integer > INT_MAX)
        TL_FAIL(c, "%s must fit in 32 bits, which %s does not", what, py_repr(c->py, value));
    return (int)value->integer;
}

bool tl_flag_argument(struct tl_compiler *c, struct py_value *value, const char *what) {
    return value && py_truth(c->py, tl_constant(c, value, what));
}

/* In either case: Triton takes "IEEE" as well as "ieee". */
static bool is_spelt(const char *text, const char *name) {
    for (; *name; text++, name++)
        if (*text != *name && (*text < 'A' || *text > 'Z' || *text - 'A' + 'a' != *name))
            return false;
    return *text == '\0';
}

int tl_choice_argument(struct tl_compiler *c, struct py_value *value, const char *what,
                       const char *const *names) {
    if (!tl_flag_argument(c, value, what))
        return 0;
    value = py_unwrap(c->py, value);
    for (int i = 0; names[i] && value->kind == PY_STR; i++)
        if (is_spelt(value->string, names[i]))
            return i;
    struct text list = {.arena = py_arena(c->py)};
    for (int i = 0; names[i]; i++)
        if (names[i][0])
            text_format(&list, "%s'%s'", list.length ? ", " : "", names[i]);
    TL_FAIL(c, "%s must be one of %s, not %s", what, text_string(&list), py_repr(c->py, value));
}

const char *tl_text_argument(struct tl_compiler *c, struct py_value *value, const char *what) {
    if (py_is_absent(value))
        return "";
    value = tl_constant(c, value, what);
    if (value->kind != PY_STR)
        TL_FAIL(c, "%s must be a string, not %s", what, py_repr(c->py, value));
    return arena_string(c->b.function->arena, value->string);
}

int tl_axis_argument(struct tl_compiler *c, struct py_value *value, int rank) {
    int axis = tl_int_argument(c, value, "an axis");
    if (axis < -rank || axis >= rank)
        TL_FAIL(c, "axis %d is out of range for a block of rank %d", axis, rank);
    return axis < 0 ? axis + rank : axis;
}

struct ir_value *tl_mask_argument(struct tl_compiler *c, struct py_value *value) {
    if (py_is_absent(value))
        return ir_const(&c->b, ir_scalar(IR_I1), 1);
    struct tl_tensor mask = tl_tensor(c, value);
    if (tl_elem_of(mask) != IR_I1)
        TL_FAIL(c, "a mask must be int1, not %s; compare it with zero", tl_tensor_text(c, mask));
    return mask.value;
}

struct py_value *tl_sequence(struct py *py, struct py_value *value) {
    value = py_unwrap(py, value);
    return py_is_sequence(value) ? value : py_tuple(py, &value, 1);
}

struct py_value *tl_spread(struct py *py, struct py_value *rest) {
    return rest->count == 1 ? tl_sequence(py, rest->items[0]) : rest;
}

void tl_check_size(struct tl_compiler *c, int rank, int index_bits) {
    if (rank > IR_MAX_RANK)
        py_fail(c->py, KILN_ERROR_LIMIT, "a block of %d axes is past IR_MAX_RANK (%d)", rank,
                IR_MAX_RANK);
    if (index_bits > IR_MAX_INDEX_BITS)
        py_fail(c->py, KILN_ERROR_LIMIT,
                "a block of 2 ** %d elements is past TRITON_MAX_TENSOR_NUMEL (2 ** %d)", index_bits,
                IR_MAX_INDEX_BITS);
}

struct ir_type tl_shape_argument(struct tl_compiler *c, struct py_value *value, enum ir_elem elem) {
    struct py_value *shape = tl_sequence(c->py, value);
    tl_check_size(c, shape->count, 0);
    struct ir_type type = {.elem = (uint8_t)elem, .rank = (uint8_t)shape->count};
    int index_bits = 0;
    for (int axis = 0; axis < shape->count; axis++) {
        int size = tl_int_argument(c, shape->items[axis], "the size of a block");
        if (size <= 0 || !is_power_of_two((uint64_t)size))
            TL_FAIL(c, "each size of a block must be a power of two, but axis %d has %d", axis,
                    size);
        type.axis_bits[axis] = (uint8_t)floor_log2((uint64_t)size);
        index_bits += type.axis_bits[axis];
    }
    tl_check_size(c, type.rank, index_bits);
    return type;
}
