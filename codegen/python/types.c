/* The built-in types: what calling each one makes, and the methods of numbers. */
#include "codegen/python/internal.h"

#include <math.h>

static struct py_value *make_bool(struct py *py, struct py_value **args) {
    return py_bool(args[0] && py_truth(py, args[0]));
}

static struct py_value *make_int(struct py *py, struct py_value **args) {
    if (!args[0])
        return py_int(py, 0);
    struct py_value *own = py_call_special(py, args[0], "__int__", NULL, 0);
    struct py_value *value = py_unwrap(py, own ? own : args[0]);
    if (args[1] && value->kind != PY_STR)
        py_raise(py, "TypeError", "int() takes a base only with a str");
    if (value->kind == PY_FLOAT)
        return py_int(py, py_truncate(py, value->real));
    if (value->kind != PY_STR)
        return py_int(py, py_as_integer(py, value));
    int64_t base = args[1] ? py_as_int64(py, args[1]) : 10;
    if (base < 0 || base == 1 || base > 36)
        py_raise(py, "ValueError", "the base of an int must be 0, or from 2 to 36");
    py_integer integer = 0;
    if (strlen(value->string) != value->length ||
        !py_parse_integer(py, value->string, (int)base, &integer))
        py_raise(py, "ValueError", "invalid literal for int() with base %d: %s", (int)base,
                 py_repr(py, value));
    return py_int(py, integer);
}

static struct py_value *make_float(struct py *py, struct py_value **args) {
    if (!args[0])
        return py_float(py, 0);
    struct py_value *own = py_call_special(py, args[0], "__float__", NULL, 0);
    struct py_value *value = py_unwrap(py, own ? own : args[0]);
    if (value->kind != PY_STR)
        return py_float(py, py_as_double(py, value));
    struct text digits = {.arena = py->arena};
    for (const char *c = value->string; *c; c++)
        if (*c != '_' || c == value->string || !is_digit(c[-1]) || !is_digit(c[1]))
            text_append(&digits, c, 1);
    const char *start = text_string(&digits);
    char *end = NULL;
    double real = parse_double(start, &end);
    if (end == start || end[strspn(end, PY_SPACES)] || strpbrk(start, "xX("))
        py_raise(py, "ValueError", "could not convert string to float: %s", py_repr(py, value));
    return py_float(py, real);
}

static struct py_value *make_str(struct py *py, struct py_value **args) {
    if (args[0] && args[0]->kind == PY_STR)
        return args[0];
    return py_str(py, args[0] ? py_to_string(py, args[0]) : "");
}

static struct py_value *make_tuple(struct py *py, struct py_value **args) {
    const struct py_value *items = args[0] ? py_items(py, args[0]) : NULL;
    return items ? py_tuple(py, items->items, items->count) : py_tuple(py, NULL, 0);
}

static struct py_value *make_list(struct py *py, struct py_value **args) {
    struct py_value *list = make_tuple(py, args);
    list->kind = PY_LIST;
    return list;
}

static struct py_value *make_dict(struct py *py, struct py_value **args) {
    if (!args[0])
        return args[1];
    struct py_value *dict = py_dict(py);
    py_dict_update(py, dict, args[0]);
    py_dict_update(py, dict, args[1]);
    return dict;
}

static struct py_value *make_set(struct py *py, struct py_value **args) {
    return args[0] ? py_set_of(py, args[0]) : py_set(py);
}

static struct py_value *make_frozenset(struct py *py, struct py_value **args) {
    struct py_value *set = make_set(py, args);
    set->table.frozen = true;
    return set;
}

static struct py_value *make_range(struct py *py, struct py_value **args) {
    struct py_value *range = py_new(py, PY_RANGE);
    range->range.start = args[1] ? py_as_int64(py, args[0]) : 0;
    range->range.stop = py_as_int64(py, args[1] ? args[1] : args[0]);
    range->range.step = args[2] ? py_as_int64(py, args[2]) : 1;
    if (range->range.step == 0)
        py_raise(py, "ValueError", "the step of a range must not be zero");
    return range;
}

static struct py_value *make_slice(struct py *py, struct py_value **args) {
    struct py_value *slice = py_new(py, PY_SLICE);
    slice->slice.start = args[1] ? args[0] : py_none();
    slice->slice.stop = args[1] ? args[1] : args[0];
    slice->slice.step = args[2] ? args[2] : py_none();
    return slice;
}

static struct py_value *make_type(struct py *py, struct py_value **args) {
    if (args[2])
        return py_make_class(py, py_builtin_type(PY_CLASS), py_as_string(py, args[0]), args[1],
                             args[2]);
    if (args[0]->kind == PY_UNKNOWN)
        py_fail_unknown(py, args[0]);
    return py_type_of(py, args[0]);
}

static struct py_value *int_bit_length(struct py *py, struct py_value **args) {
    int length = 0;
    for (py_integer rest = args[0]->integer; rest; rest /= 2)
        length++;
    return py_int(py, length);
}

static struct py_value *int_bit_count(struct py *py, struct py_value **args) {
    int count = 0;
    for (py_integer rest = args[0]->integer; rest; rest /= 2)
        count += rest % 2 != 0;
    return py_int(py, count);
}

static struct py_value *float_is_integer(struct py *py, struct py_value **args) {
    double real = py_as_double(py, args[0]);
    return py_bool(isfinite(real) && real == floor(real));
}

static const struct py_native int_methods[] = {
    {"bit_count", "self", int_bit_count, NULL}, {"bit_length", "self", int_bit_length, NULL}, {0}};
static const struct py_native float_methods[] = {{"is_integer", "self", float_is_integer, NULL},
                                                 {0}};

enum {
    FROZENSET = PY_FOREIGN + 1,
    TYPE_COUNT
};

/* clang-format off */
#define FIELDS(id, spelling, table) .name = spelling, .is_builtin = true, .kind = id, .methods = table
#define MAKER(spelling, parameters, make) &(const struct py_native){spelling, parameters, make, NULL}
#define CLASS(...) {.kind = PY_CLASS, .type = &(struct py_class){__VA_ARGS__}}
#define OPAQUE(id, spelling, table) [id] = CLASS(FIELDS(id, spelling, table))
#define CALLABLE(id, spelling, table, parameters, make) \
    [id] = CLASS(FIELDS(id, spelling, table), .construct = MAKER(spelling, parameters, make))

static struct py_value types[TYPE_COUNT] = {
    OPAQUE(PY_NONE, "NoneType", NULL),
    OPAQUE(PY_ELLIPSIS, "ellipsis", NULL),
    OPAQUE(PY_BYTES, "bytes", py_bytes_methods),
    OPAQUE(PY_ITERATOR, "iterator", NULL),
    OPAQUE(PY_FUNCTION, "function", NULL),
    OPAQUE(PY_NATIVE, "builtin_function", NULL),
    OPAQUE(PY_METHOD, "method", NULL),
    OPAQUE(PY_MODULE, "module", NULL),
    OPAQUE(PY_INSTANCE, "object", py_object_methods),
    OPAQUE(PY_UNKNOWN, "unknown", NULL),
    OPAQUE(PY_FOREIGN, "foreign", NULL),
    CALLABLE(PY_INT, "int", int_methods, "x?, base?", make_int),
    CALLABLE(PY_FLOAT, "float", float_methods, "x?", make_float),
    CALLABLE(PY_STR, "str", py_str_methods, "object?", make_str),
    CALLABLE(PY_TUPLE, "tuple", py_tuple_methods, "iterable?", make_tuple),
    CALLABLE(PY_LIST, "list", py_list_methods, "iterable?", make_list),
    CALLABLE(PY_DICT, "dict", py_dict_methods, "items?, /, **more", make_dict),
    CALLABLE(PY_SET, "set", py_set_methods, "iterable?", make_set),
    CALLABLE(PY_RANGE, "range", NULL, "start, stop?, step?, /", make_range),
    CALLABLE(PY_SLICE, "slice", NULL, "start, stop?, step?, /", make_slice),
    CALLABLE(PY_CLASS, "type", py_type_methods, "object, bases?, members?, /", make_type),
    [PY_BOOL] = CLASS(FIELDS(PY_BOOL, "bool", NULL), .construct = MAKER("bool", "x?", make_bool),
                      .ancestors = (struct py_value *[]){&types[PY_INT]}, .ancestor_count = 1),
    [FROZENSET] = CLASS(FIELDS(PY_SET, "frozenset", py_frozenset_methods),
                        .construct = MAKER("frozenset", "iterable?", make_frozenset)),
};
/* clang-format on */

struct py_value *py_builtin_type(enum py_kind kind) {
    return &types[kind];
}

struct py_value *py_builtin_type_named(const char *name) {
    for (int i = 0; i < TYPE_COUNT; i++) {
        bool has_builtin_name = types[i].type->construct || i == PY_INSTANCE || i == PY_BYTES;
        if (has_builtin_name && same_name(types[i].type->name, name))
            return &types[i];
    }
    return NULL;
}
