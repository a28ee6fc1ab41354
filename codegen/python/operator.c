/* Operators. Foreign objects are asked first, then methods written in Python, then what the
 * operands wrap, and only then the rules for built-in types. */
#include "codegen/python/internal.h"

static const struct {
    const char *forward, *reflected, *in_place;
} special_names[PY_OP_COUNT] = {
    [PY_OP_ADD] = {"__add__", "__radd__", "__iadd__"},
    [PY_OP_SUB] = {"__sub__", "__rsub__", "__isub__"},
    [PY_OP_MUL] = {"__mul__", "__rmul__", "__imul__"},
    [PY_OP_MATMUL] = {"__matmul__", "__rmatmul__", "__imatmul__"},
    [PY_OP_DIV] = {"__truediv__", "__rtruediv__", "__itruediv__"},
    [PY_OP_FLOOR_DIV] = {"__floordiv__", "__rfloordiv__", "__ifloordiv__"},
    [PY_OP_MOD] = {"__mod__", "__rmod__", "__imod__"},
    [PY_OP_POW] = {"__pow__", "__rpow__", "__ipow__"},
    [PY_OP_LSHIFT] = {"__lshift__", "__rlshift__", "__ilshift__"},
    [PY_OP_RSHIFT] = {"__rshift__", "__rrshift__", "__irshift__"},
    [PY_OP_BIT_AND] = {"__and__", "__rand__", "__iand__"},
    [PY_OP_BIT_OR] = {"__or__", "__ror__", "__ior__"},
    [PY_OP_BIT_XOR] = {"__xor__", "__rxor__", "__ixor__"},
    [PY_OP_EQ] = {"__eq__", "__eq__", NULL},
    [PY_OP_NE] = {"__ne__", "__ne__", NULL},
    [PY_OP_LT] = {"__lt__", "__gt__", NULL},
    [PY_OP_LE] = {"__le__", "__ge__", NULL},
    [PY_OP_GT] = {"__gt__", "__lt__", NULL},
    [PY_OP_GE] = {"__ge__", "__le__", NULL},
    [PY_OP_NEG] = {"__neg__", NULL, NULL},
    [PY_OP_POS] = {"__pos__", NULL, NULL},
    [PY_OP_INVERT] = {"__invert__", NULL, NULL},
};

typedef struct py_value *binary_operation(struct py *py, enum py_operator op, struct py_value *left,
                                          struct py_value *right);

static binary_operation *foreign_operation(const struct py_value *value, bool is_comparison) {
    if (value->kind != PY_FOREIGN)
        return NULL;
    return is_comparison ? value->foreign.cls->compare : value->foreign.cls->binary;
}

/* What the operands themselves make of an operator, or NULL. */
static struct py_value *ask_operands(struct py *py, enum py_operator op, struct py_value *left,
                                     struct py_value *right, bool is_comparison) {
    binary_operation *lefts = foreign_operation(left, is_comparison);
    binary_operation *rights = foreign_operation(right, is_comparison);
    struct py_value *result = lefts ? lefts(py, op, left, right) : NULL;
    if (!result && rights && rights != lefts)
        result = rights(py, op, left, right);
    if (!result)
        result = py_call_special(py, left, special_names[op].forward, &right, 1);
    if (!result)
        result = py_call_special(py, right, special_names[op].reflected, &left, 1);
    return result;
}

struct py_value *py_unary(struct py *py, enum py_operator op, struct py_value *operand) {
    struct py_value *result = NULL;
    if (operand->kind == PY_FOREIGN && operand->foreign.cls->unary)
        result = operand->foreign.cls->unary(py, op, operand);
    if (!result && op == PY_OP_NOT)
        return py_bool(!py_truth(py, operand));
    if (!result)
        result = py_call_special(py, operand, special_names[op].forward, NULL, 0);
    if (!result && py_unwrap(py, operand) != operand)
        return py_unary(py, op, py_unwrap(py, operand));
    if (!result && py_is_number(operand))
        result = py_number_unary(py, op, operand);
    if (!result)
        py_raise(py, "TypeError", "bad operand type for unary %s: '%s'", py_operator_spelling(op),
                 py_type_name(operand));
    return result;
}

static bool is_text(const struct py_value *value) {
    return value->kind == PY_STR || value->kind == PY_BYTES;
}

/* `times` copies of `a`, then `b` if there is one. */
static struct py_value *join(struct py *py, const struct py_value *a, int64_t times,
                             const struct py_value *b) {
    size_t size = is_text(a) ? a->length : (size_t)a->count * sizeof(struct py_value *);
    size_t tail = !b ? 0 : is_text(b) ? b->length : (size_t)b->count * sizeof(struct py_value *);
    times = size == 0 ? 0 : MAX(times, 0);
    if (size && (uint64_t)times > PY_MAX_MEMORY / size)
        py_fail_size(py, "the evaluator's memory, in MiB", PY_MAX_MEMORY >> 20);
    size_t total = size * (size_t)times + tail;
    py_charge(py, (int64_t)(total / 64));
    char *bytes = arena_alloc(py->arena, total + 1, 1);
    for (size_t i = 0; i < (size_t)times; i++)
        memcpy(bytes + i * size, is_text(a) ? (const void *)a->string : a->items, size);
    if (tail)
        memcpy(bytes + total - tail, is_text(b) ? (const void *)b->string : b->items, tail);

    struct py_value *result = py_new(py, a->kind);
    if (is_text(a)) {
        result->string = bytes;
        result->length = total;
    } else {
        result->items = (void *)bytes;
        result->count = (int)(total / sizeof(struct py_value *));
        result->capacity = result->count;
    }
    return result;
}

/* `int | None` is kept as a tuple, which is what isinstance wants of it. */
static bool is_type_union(const struct py_value *a, const struct py_value *b) {
    return (a->kind == PY_CLASS && b->kind != PY_STR && !py_is_number(b)) ||
           (a->kind == PY_TUPLE && b->kind == PY_NONE);
}

static struct py_value *plain_binary(struct py *py, enum py_operator op, struct py_value *a,
                                     struct py_value *b) {
    if (py_is_number(a) && py_is_number(b))
        return py_number_binary(py, op, a, b);
    bool a_repeats = is_text(a) || py_is_sequence(a);
    if (op == PY_OP_ADD && a_repeats && a->kind == b->kind)
        return join(py, a, 1, b);
    if (op == PY_OP_MUL && a_repeats && py_is_int(b))
        return join(py, a, py_as_int64(py, b), NULL);
    if (op == PY_OP_MUL && py_is_int(a) && (is_text(b) || py_is_sequence(b)))
        return join(py, b, py_as_int64(py, a), NULL);
    if (op == PY_OP_MOD && a->kind == PY_STR)
        return py_percent_format(py, a, b);
    if (a->kind == PY_SET && b->kind == PY_SET)
        return py_set_binary(py, op, a, b);
    if (op == PY_OP_BIT_OR && a->kind == PY_DICT && b->kind == PY_DICT) {
        struct py_value *merged = py_dict(py);
        py_dict_update(py, merged, a);
        py_dict_update(py, merged, b);
        return merged;
    }
    if (op == PY_OP_BIT_OR && (is_type_union(a, b) || is_type_union(b, a)))
        return py_pair(py, a, b);
    return NULL;
}

struct py_value *py_binary(struct py *py, enum py_operator op, struct py_value *left,
                           struct py_value *right) {
    struct py_value *result = ask_operands(py, op, left, right, false);
    if (result)
        return result;
    struct py_value *a = py_unwrap(py, left);
    struct py_value *b = py_unwrap(py, right);
    result = a != left || b != right ? py_binary(py, op, a, b) : plain_binary(py, op, a, b);
    if (!result)
        py_raise(py, "TypeError", "unsupported operand types for %s: '%s' and '%s'",
                 py_operator_spelling(op), py_type_name(a), py_type_name(b));
    return result;
}

struct py_value *py_in_place(struct py *py, enum py_operator op, struct py_value *left,
                             struct py_value *right) {
    struct py_value *result = py_call_special(py, left, special_names[op].in_place, &right, 1);
    if (result)
        return result;
    if (left->kind == PY_LIST && op == PY_OP_ADD) {
        struct py_value *items = py_items(py, right);
        py_list_splice(py, left, left->count, 0, items);
        return left;
    }
    result = py_binary(py, op, left, right);
    bool is_mutable = left->kind == PY_LIST || left->kind == PY_DICT ||
                      (left->kind == PY_SET && !left->table.frozen);
    if (!is_mutable || result->kind != left->kind)
        return result;
    py_touch(py, left);
    *left = *result;
    return left;
}

static bool order_satisfies(int order, enum py_operator op) {
    if (order == 0)
        return op == PY_OP_LE || op == PY_OP_GE;
    if (order == -1)
        return op == PY_OP_LT || op == PY_OP_LE;
    return order == 1 && (op == PY_OP_GT || op == PY_OP_GE);
}

static int order_of_sizes(size_t a, size_t b) {
    return (a > b) - (a < b);
}

static struct py_value *order_sequences(struct py *py, enum py_operator op, struct py_value *a,
                                        struct py_value *b) {
    for (int i = 0; i < a->count && i < b->count; i++) {
        struct py_value *x = a->items[i];
        struct py_value *y = b->items[i];
        if (x != y && !py_equal(py, x, y)) {
            py_descend(py);
            struct py_value *result = py_compare(py, op, x, y);
            py_ascend(py);
            return result;
        }
    }
    return py_bool(order_satisfies(order_of_sizes((size_t)a->count, (size_t)b->count), op));
}

static struct py_value *plain_order(struct py *py, enum py_operator op, struct py_value *a,
                                    struct py_value *b) {
    if (py_is_number(a) && py_is_number(b))
        return py_bool(order_satisfies(py_number_order(a, b), op));
    if (a->kind == b->kind && py_is_sequence(a))
        return order_sequences(py, op, a, b);
    if (a->kind == b->kind && is_text(a)) {
        py_charge(py, (int64_t)(MIN(a->length, b->length) / 256));
        int order = memcmp(a->string, b->string, MIN(a->length, b->length));
        order = order ? (order > 0) - (order < 0) : order_of_sizes(a->length, b->length);
        return py_bool(order_satisfies(order, op));
    }
    if (a->kind == PY_SET && b->kind == PY_SET) {
        int order = order_of_sizes((size_t)a->table.count, (size_t)b->table.count);
        bool nested = order < 0 ? py_is_subset(py, a, b) : py_is_subset(py, b, a);
        return py_bool(nested && order_satisfies(order, op));
    }
    py_raise(py, "TypeError", "'%s' is not supported between '%s' and '%s'",
             py_operator_spelling(op), py_type_name(a), py_type_name(b));
}

struct py_value *py_compare(struct py *py, enum py_operator op, struct py_value *left,
                            struct py_value *right) {
    if (op == PY_OP_IS || op == PY_OP_IS_NOT)
        return py_bool(py_identical(py, left, right) == (op == PY_OP_IS));
    if (op == PY_OP_IN || op == PY_OP_NOT_IN)
        return py_bool(py_contains(py, right, left) == (op == PY_OP_IN));
    struct py_value *result = ask_operands(py, op, left, right, true);
    if (result)
        return result;
    struct py_value *a = py_unwrap(py, left);
    struct py_value *b = py_unwrap(py, right);
    if (a != left || b != right)
        return py_compare(py, op, a, b);
    if (op == PY_OP_EQ || op == PY_OP_NE)
        return py_bool(py_equal(py, a, b) == (op == PY_OP_EQ));
    return plain_order(py, op, a, b);
}
