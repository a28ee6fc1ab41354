/* Tensors: run-time scalars and blocks as Python objects, how constants become them, and
 * broadcasting. */
#include "codegen/triton/compiler.h"

#include <float.h>
#include <math.h>
#include <string.h>

static const struct py_foreign_class tensor_class;

struct tl_tensor *tl_as_tensor(const struct py_value *value) {
    return py_foreign_data(value, &tensor_class);
}

struct py_value *tl_wrap(struct py *py, struct tl_tensor x) {
    return py_foreign(py, &tensor_class, arena_copy(py_arena(py), &x, 1, sizeof x));
}

struct py_value *tl_wrap_numbers(struct py *py, struct ir_value *value) {
    return tl_wrap(py, (struct tl_tensor){.value = value});
}

struct py_value *tl_wrap_like(struct py *py, struct tl_tensor model, struct ir_value *value) {
    return tl_wrap(py, (struct tl_tensor){value, model.to});
}

const char *tl_tensor_text(struct tl_compiler *c, struct tl_tensor x) {
    return tl_type_text(c->py, tl_type_of(x));
}

/* ---- From constants ---- */

enum ir_elem tl_own_type(struct tl_compiler *c, const struct py_value *number) {
    static const enum ir_elem integers[] = {IR_I32, IR_U32, IR_I64, IR_U64};
    if (number->kind == PY_BOOL)
        return IR_I1;
    if (number->kind == PY_FLOAT) {
        double size = fabs(number->real);
        bool is_extreme = isfinite(size) && size != 0 && (size < FLT_MIN || size > FLT_MAX);
        return is_extreme ? IR_F64 : IR_F32;
    }
    for (int i = 0; i < COUNT_OF(integers); i++)
        if (tl_integer_fits(number->integer, integers[i]))
            return integers[i];
    TL_FAIL(c, "the constant %s does not fit in 64 bits",
            py_repr(c->py, py_int(c->py, number->integer)));
}

struct ir_value *tl_number(struct tl_compiler *c, const struct py_value *number,
                           enum ir_elem elem) {
    struct ir_type type = ir_scalar(elem);
    double real = number->kind == PY_FLOAT ? number->real : (double)number->integer;
    if (real == 0) /* as in Triton, -0.0 loses its sign */
        return ir_const(&c->b, type, 0);
    if (elem == IR_I1)
        return ir_const(&c->b, type, 1);
    if (elem == IR_F8E4B15)
        return tl_cast(c, tl_number(c, number, IR_F32), elem);
    if (ir_is_float(elem))
        return ir_const_float(&c->b, type, elem == IR_F64 ? real : (float)real);
    if (number->kind == PY_FLOAT)
        return tl_cast(c, tl_number(c, number, IR_F64), elem);
    return ir_const(&c->b, type, (uint64_t)number->integer);
}

struct tl_tensor tl_tensor(struct tl_compiler *c, struct py_value *value) {
    const struct tl_tensor *x = tl_as_tensor(value);
    if (x)
        return *x;
    value = py_unwrap(c->py, value);
    if ((x = tl_as_tensor(value)))
        return *x;
    if (!py_is_number(value))
        TL_FAIL(c, "expected a tensor or a number, not %s", tl_describe(c->py, value));
    return (struct tl_tensor){.value = tl_number(c, value, tl_own_type(c, value))};
}

struct tl_tensor tl_scalar(struct tl_compiler *c, struct py_value *value, const char *what) {
    struct tl_tensor x = tl_tensor(c, value);
    if (ir_element_count(x.value->type) != 1)
        TL_FAIL(c, "%s must be a scalar, not %s", what, tl_tensor_text(c, x));
    x.value = ir_reshape(&c->b, x.value, ir_scalar(tl_elem_of(x)));
    return x;
}

struct ir_value *tl_condition(struct tl_compiler *c, struct py_value *value) {
    struct tl_tensor x = tl_tensor(c, value);
    if (ir_element_count(x.value->type) != 1)
        TL_FAIL(c, "a condition must be a scalar, not %s; tl.where chooses for each element",
                tl_tensor_text(c, x));
    return tl_cast(c, tl_scalar(c, value, "a condition").value, IR_I1);
}

/* ---- Broadcasting ---- */

static struct ir_type with_rank(struct ir_type type, int rank) {
    while (type.rank < rank)
        type = ir_with_axis(type, 0, 1);
    return type;
}

static struct ir_type common_shape(struct tl_compiler *c, struct ir_type a, struct ir_type b) {
    if (b.rank == 0)
        return a;
    if (a.rank == 0)
        return b;
    struct ir_type shape = with_rank(a, b.rank), other = with_rank(b, a.rank);
    int index_bits = 0;
    for (int axis = 0; axis < shape.rank; axis++) {
        int mine = shape.axis_bits[axis], theirs = other.axis_bits[axis];
        if (mine && theirs && mine != theirs)
            TL_FAIL(c, "shapes %s and %s cannot be broadcast together: %d meets %d on axis %d",
                    tl_shape_text(c->py, a), tl_shape_text(c->py, b), 1 << mine, 1 << theirs,
                    axis - shape.rank);
        shape.axis_bits[axis] = (uint8_t)MAX(mine, theirs);
        index_bits += shape.axis_bits[axis];
    }
    tl_check_size(c, shape.rank, index_bits);
    return shape;
}

static bool stretches_to(struct ir_type from, struct ir_type shape) {
    for (int axis = 0; axis < from.rank; axis++)
        if (from.axis_bits[axis] && from.axis_bits[axis] != shape.axis_bits[axis])
            return false;
    return from.rank == shape.rank;
}

struct ir_value *tl_stretch(struct tl_compiler *c, struct ir_value *x, struct ir_type shape,
                            const char *what) {
    if (x->type.rank > 0) {
        struct ir_type padded = with_rank(x->type, shape.rank);
        if (!stretches_to(padded, shape))
            TL_FAIL(c, "%s has shape %s, which cannot be broadcast to %s", what,
                    tl_shape_text(c->py, x->type), tl_shape_text(c->py, shape));
        x = ir_reshape(&c->b, x, padded);
    }
    return ir_broadcast(&c->b, x, shape);
}

void tl_broadcast_all(struct tl_compiler *c, struct ir_value **values, int count) {
    struct ir_type shape = ir_scalar(IR_I1);
    for (int i = 0; i < count; i++)
        shape = common_shape(c, shape, values[i]->type);
    for (int i = 0; i < count; i++)
        values[i] = tl_stretch(c, values[i], shape, "an operand");
}

/* ---- The Python object ---- */

/* The functions of triton.language that are also methods. */
#define METHODS                                                                                    \
    "abs advance argmax argmin associative_scan atomic_add atomic_and atomic_cas atomic_load "     \
    "atomic_max atomic_min atomic_or atomic_poll atomic_store atomic_xchg atomic_xor "             \
    "broadcast_to cast cdiv ceil cos cumprod cumsum erf exp exp2 expand_dims flip floor gather "   \
    "histogram item log log2 logical_and logical_or max min permute ravel reduce reduce_or "       \
    "reshape rsqrt sigmoid sin softmax sort split sqrt sqrt_rn squeeze store sum trans unsqueeze " \
    "view xor_sum "

#define OPERATORS "add sub mul truediv floordiv mod lshift rshift xor neg invert eq ne lt le gt ge"

struct py_value *tl_method(struct py *py, struct py_value *self, const char *name) {
    return py_method(py, py_getattr(py, tl_compiler(py)->language, name), self);
}

static struct py_value *transposed(struct py *py, struct py_value *self) {
    struct tl_compiler *c = tl_compiler(py);
    struct tl_tensor x = *tl_as_tensor(self);
    if (x.value->type.rank != 2)
        TL_FAIL(c, ".T needs a block of rank 2, not %s", tl_tensor_text(c, x));
    return tl_call_named(c, "trans", &self, 1);
}

/* x.__add__(y) is operator.add(x, y). Names that are keywords, such as `and_`, end in '_' there. */
static struct py_value *operator_method(struct py *py, struct py_value *self, const char *name) {
    if (strlen(name) <= 4 || !ends_with(name, "__"))
        return NULL;
    const char *stem = arena_substring(py_arena(py), name + 2, strlen(name) - 4);
    const char *suffix = has_word("and or not", stem) ? "_" : "";
    if (!*suffix && !has_word(OPERATORS, stem))
        return NULL;
    const char *function = arena_format(py_arena(py), "operator.%s%s", stem, suffix);
    return py_method(py, py_import_member(py, function), self);
}

static struct py_value *tensor_getattr(struct py *py, struct py_value *self, const char *name) {
    struct tl_type type = tl_type_of(*tl_as_tensor(self));
    if (strcmp(name, "to") == 0)
        return tl_method(py, self, "cast");
    if (strcmp(name, "dtype") == 0)
        return tl_type_value(py, tl_element_type(type));
    if (strcmp(name, "shape") == 0)
        return tl_shape_value(py, type.ir);
    if (strcmp(name, "numel") == 0)
        return py_int(py, ir_element_count(type.ir));
    if (strcmp(name, "type") == 0)
        return tl_type_value(py, type);
    if (strcmp(name, "T") == 0)
        return transposed(py, self);
    if (has_word(METHODS, name))
        return tl_method(py, self, name);
    return starts_with(name, "__") ? operator_method(py, self, name) : NULL;
}

static struct py_value *tensor_binary(struct py *py, enum py_operator op, struct py_value *left,
                                      struct py_value *right) {
    return tl_operate(tl_compiler(py), op, py_unwrap(py, left), py_unwrap(py, right));
}

static bool is_operand(const struct py_value *value) {
    return tl_as_tensor(value) || py_is_number(value);
}

/* A tensor is simply unequal to None, a string or a type. */
static struct py_value *tensor_compare(struct py *py, enum py_operator op, struct py_value *left,
                                       struct py_value *right) {
    if (!is_operand(py_unwrap(py, left)) || !is_operand(py_unwrap(py, right)))
        return NULL;
    return tensor_binary(py, op, left, right);
}

static struct py_value *tensor_unary(struct py *py, enum py_operator op, struct py_value *self) {
    return tl_operate_unary(tl_compiler(py), op, *tl_as_tensor(self));
}

static struct py_value *tensor_subscript(struct py *py, struct py_value *self,
                                         struct py_value *index) {
    return tl_subscript(tl_compiler(py), *tl_as_tensor(self), index);
}

static bool tensor_truth(struct py *py, struct py_value *self) {
    py_raise(py, "TypeError", "a constant is needed here, but this is a run-time %s",
             tl_describe(py, self));
}

static void tensor_repr(struct py *py, struct py_value *self, struct text *out) {
    text_add(out, tl_describe(py, self));
}

static const struct py_foreign_class tensor_class = {
    .name = "tensor",
    .attributes = "to dtype shape numel type T " METHODS,
    .getattr = tensor_getattr,
    .binary = tensor_binary,
    .compare = tensor_compare,
    .unary = tensor_unary,
    .subscript = tensor_subscript,
    .truth = tensor_truth,
    .repr = tensor_repr,
};
