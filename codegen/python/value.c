/* Making and reading values; truth and equality. */
#include "codegen/python/internal.h"

struct py_value *py_new(struct py *py, enum py_kind kind) {
    struct py_value *value = NEW(py->arena, struct py_value);
    value->kind = kind;
    value->epoch = py->epoch;
    return value;
}

struct py_value *py_none(void) {
    static struct py_value none = {.kind = PY_NONE};
    return &none;
}

struct py_value *py_ellipsis(void) {
    static struct py_value ellipsis = {.kind = PY_ELLIPSIS};
    return &ellipsis;
}

struct py_value *py_not_implemented(void) {
    static const struct py_foreign_class type = {.name = "NotImplemented"};
    static struct py_value not_implemented = PY_STATIC_FOREIGN(&type, NULL);
    return &not_implemented;
}

struct py_value *py_bool(bool truth) {
    static struct py_value bools[] = {{.kind = PY_BOOL}, {.kind = PY_BOOL, .integer = 1}};
    return &bools[truth];
}

/* clang-format off */
#define INT(n) {.kind = PY_INT, .integer = (n)}
#define INTS_4(n) INT(n), INT((n) + 1), INT((n) + 2), INT((n) + 3)
#define INTS_16(n) INTS_4(n), INTS_4((n) + 4), INTS_4((n) + 8), INTS_4((n) + 12)
/* clang-format on */

struct py_value *py_int(struct py *py, py_integer integer) {
    static struct py_value small[] = {INTS_16(0), INTS_16(16), INTS_16(32), INTS_16(48), INT(64)};
    if (integer >= 0 && integer < COUNT_OF(small))
        return &small[integer];
    struct py_value *value = py_new(py, PY_INT);
    value->integer = integer;
    return value;
}

struct py_value *py_float(struct py *py, double real) {
    struct py_value *value = py_new(py, PY_FLOAT);
    value->real = real;
    return value;
}

struct py_value *py_shared_str(struct py *py, const char *bytes, size_t length) {
    struct py_value *value = py_new(py, PY_STR);
    value->string = bytes;
    value->length = length;
    return value;
}

struct py_value *py_substr(struct py *py, const char *bytes, size_t length) {
    return py_shared_str(py, arena_substring(py->arena, bytes, length), length);
}

struct py_value *py_str(struct py *py, const char *string) {
    return py_substr(py, string, strlen(string));
}

struct py_value *py_text_to_str(struct py *py, const struct text *text) {
    return py_shared_str(py, text_string(text), text->length);
}

struct py_value *py_tuple(struct py *py, struct py_value *const *items, int count) {
    struct py_value *tuple = py_new(py, PY_TUPLE);
    tuple->items = items ? arena_copy(py->arena, items, (size_t)count, sizeof(struct py_value *))
                         : NEW_ARRAY(py->arena, struct py_value *, count);
    tuple->count = count;
    tuple->capacity = count;
    return tuple;
}

struct py_value *py_list(struct py *py, struct py_value *const *items, int count) {
    struct py_value *list = py_tuple(py, items, count);
    list->kind = PY_LIST;
    return list;
}

struct py_value *py_as_iterator(struct py_value *fresh_list) {
    fresh_list->kind = PY_ITERATOR;
    return fresh_list;
}

struct py_value *py_pair(struct py *py, struct py_value *first, struct py_value *second) {
    return py_tuple(py, (struct py_value *[]){first, second}, 2);
}

struct py_value *py_tuple_like(struct py *py, const struct py_value *model,
                               struct py_value *const *items, int count) {
    struct py_value *tuple = py_tuple(py, items, count);
    tuple->cls = model->kind == PY_TUPLE ? model->cls : NULL;
    return tuple;
}

struct py_value *py_tuple_fields(struct py *py, struct py_value *value) {
    struct py_value *cls = value->kind == PY_TUPLE ? value->cls : value;
    if (!cls || cls->kind != PY_CLASS || !py_is_subclass(cls, py_builtin_type(PY_TUPLE)))
        return NULL;
    struct py_value *fields = py_class_member(py, cls, "_fields");
    return fields && fields->kind == PY_TUPLE ? fields : NULL;
}

void py_list_append(struct py *py, struct py_value *list, struct py_value *item) {
    py_touch(py, list);
    PUSH(py->arena, *list, item);
}

struct py_value *py_native(struct py *py, const struct py_native *native) {
    struct py_value *value = py_new(py, PY_NATIVE);
    value->native = native;
    return value;
}

struct py_value *py_method(struct py *py, struct py_value *function, struct py_value *self) {
    struct py_value *value = py_new(py, PY_METHOD);
    value->method.function = function;
    value->method.self = self;
    return value;
}

struct py_value *py_foreign(struct py *py, const struct py_foreign_class *cls, void *data) {
    struct py_value *value = py_new(py, PY_FOREIGN);
    value->foreign.cls = cls;
    value->foreign.data = data;
    return value;
}

struct py_value *py_unknown(struct py *py, const char *name, const char *reason) {
    struct py_value *value = py_new(py, PY_UNKNOWN);
    value->unknown.name = arena_string(py->arena, name);
    value->unknown.reason = arena_string(py->arena, reason);
    return value;
}

struct py_value *py_unwrap(struct py *py, struct py_value *value) {
    for (;;) {
        struct py_value *inner = NULL;
        if (value->kind == PY_UNKNOWN)
            py_fail_unknown(py, value);
        if (value->kind == PY_INSTANCE)
            inner = value->instance.base;
        else if (value->kind == PY_FOREIGN && value->foreign.cls->unwrap)
            inner = value->foreign.cls->unwrap(py, value);
        if (!inner || inner == value)
            return value;
        value = inner;
    }
}

py_integer py_as_integer(struct py *py, struct py_value *value) {
    value = py_unwrap(py, value);
    struct py_value *index =
        py_is_int(value) ? value : py_call_special(py, value, "__index__", NULL, 0);
    if (!index || !py_is_int(index))
        py_raise(py, "TypeError", "expected an int, not %s", py_type_name(value));
    return index->integer;
}

int64_t py_as_int64(struct py *py, struct py_value *value) {
    py_integer integer = py_as_integer(py, value);
    if (integer < INT64_MIN || integer > INT64_MAX)
        py_raise(py, "OverflowError", "%s does not fit in 64 bits", py_repr(py, value));
    return (int64_t)integer;
}

double py_as_double(struct py *py, struct py_value *value) {
    value = py_unwrap(py, value);
    if (!py_is_number(value))
        py_raise(py, "TypeError", "expected a number, not %s", py_type_name(value));
    return value->kind == PY_FLOAT ? value->real : (double)value->integer;
}

const char *py_as_string(struct py *py, struct py_value *value) {
    value = py_unwrap(py, value);
    if (value->kind != PY_STR)
        py_raise(py, "TypeError", "expected a str, not %s", py_type_name(value));
    return value->string;
}

const char *py_type_name(const struct py_value *value) {
    if (value->kind == PY_FOREIGN)
        return value->foreign.cls->name;
    if (value->kind == PY_INSTANCE)
        return value->instance.cls->type->name;
    if (value->kind == PY_TUPLE && value->cls)
        return value->cls->type->name;
    if (value->kind == PY_SET && value->table.frozen)
        return "frozenset";
    return py_builtin_type(value->kind)->type->name;
}

bool py_truth(struct py *py, struct py_value *value) {
    if (value->kind == PY_FOREIGN && value->foreign.cls->truth)
        return value->foreign.cls->truth(py, value);
    struct py_value *answer = py_call_special(py, value, "__bool__", NULL, 0);
    if (!answer && value->kind == PY_INSTANCE)
        answer = py_call_special(py, value, "__len__", NULL, 0);
    if (answer)
        return py_as_integer(py, answer) != 0;
    struct py_value *plain = py_unwrap(py, value);
    if (plain != value)
        return py_truth(py, plain);

    switch (value->kind) {
    case PY_NONE:
        return false;
    case PY_BOOL:
    case PY_INT:
        return value->integer != 0;
    case PY_FLOAT:
        return value->real != 0;
    case PY_STR:
    case PY_BYTES:
        return value->length != 0;
    case PY_TUPLE:
    case PY_LIST:
    case PY_DICT:
    case PY_SET:
    case PY_RANGE:
        return py_length(py, value) != 0;
    default:
        return true;
    }
}

static bool equal_items(struct py *py, const struct py_value *a, const struct py_value *b) {
    for (int i = 0; i < a->count && i < b->count; i++)
        if (a->items[i] != b->items[i] && !py_equal(py, a->items[i], b->items[i]))
            return false;
    return a->count == b->count;
}

static bool equal_tables(struct py *py, struct py_value *a, struct py_value *b) {
    if (a->table.count != b->table.count)
        return false;
    for (int i = 0; i < a->table.count; i++) {
        struct py_entry entry = a->table.entries[i];
        struct py_value *other = py_dict_get(py, b, entry.key);
        if (!other || (other != entry.value && !py_equal(py, entry.value, other)))
            return false;
    }
    return true;
}

static bool equal_ranges(struct py *py, struct py_value *a, struct py_value *b) {
    int64_t length = py_length(py, a);
    return length == py_length(py, b) && (length < 1 || a->range.start == b->range.start) &&
           (length < 2 || a->range.step == b->range.step);
}

static bool equal_plain(struct py *py, struct py_value *a, struct py_value *b) {
    if (py_is_number(a) && py_is_number(b))
        return py_number_order(a, b) == 0;
    if (a->kind != b->kind)
        return false;
    switch (a->kind) {
    case PY_STR:
    case PY_BYTES:
        py_charge(py, (int64_t)(MIN(a->length, b->length) / 256));
        return a->length == b->length && memcmp(a->string, b->string, a->length) == 0;
    case PY_TUPLE:
    case PY_LIST:
        return a->count == b->count && equal_items(py, a, b);
    case PY_DICT:
    case PY_SET:
        return equal_tables(py, a, b);
    case PY_RANGE:
        return equal_ranges(py, a, b);
    case PY_SLICE:
        return py_equal(py, a->slice.start, b->slice.start) &&
               py_equal(py, a->slice.stop, b->slice.stop) &&
               py_equal(py, a->slice.step, b->slice.step);
    case PY_NATIVE:
        return a->native == b->native;
    case PY_METHOD:
        return a->method.self == b->method.self &&
               py_equal(py, a->method.function, b->method.function);
    case PY_FOREIGN:
        if (a->foreign.cls != b->foreign.cls)
            return false;
        return a->foreign.cls->equal ? a->foreign.cls->equal(py, a, b)
                                     : a->foreign.data == b->foreign.data;
    default:
        return a == b;
    }
}

bool py_equal(struct py *py, struct py_value *a, struct py_value *b) {
    py_descend(py);
    struct py_value *answer = py_call_special(py, a, "__eq__", &b, 1);
    if (!answer)
        answer = py_call_special(py, b, "__eq__", &a, 1);
    bool equal =
        answer ? py_truth(py, answer) : equal_plain(py, py_unwrap(py, a), py_unwrap(py, b));
    py_ascend(py);
    return equal;
}

/* Equal ints and strings count as one object, as Python's small and interned ones do. */
bool py_identical(struct py *py, struct py_value *a, struct py_value *b) {
    if (a == b)
        return true;
    if (a->kind == PY_UNKNOWN || b->kind == PY_UNKNOWN)
        py_fail_unknown(py, a->kind == PY_UNKNOWN ? a : b);
    if (a->kind != b->kind)
        return false;
    if (a->kind == PY_FOREIGN)
        return a->foreign.cls == b->foreign.cls && a->foreign.data == b->foreign.data;
    return (a->kind == PY_INT || a->kind == PY_STR || a->kind == PY_NATIVE) &&
           equal_plain(py, a, b);
}
