/* The built-in functions that are written in C; the rest are in library/builtins.py. */
#include "codegen/python/module.h"

#include <math.h>

static struct py_value *builtin_abs(struct py *py, struct py_value **args) {
    struct py_value *own = py_call_special(py, args[0], "__abs__", NULL, 0);
    if (own)
        return own;
    struct py_value *value = py_unwrap(py, args[0]);
    if (value->kind == PY_FLOAT)
        return py_float(py, fabs(value->real));
    bool is_negative = py_truth(py, py_compare(py, PY_OP_LT, value, py_int(py, 0)));
    return py_unary(py, is_negative ? PY_OP_NEG : PY_OP_POS, value);
}

static struct py_value *any_or_all(struct py *py, struct py_value **args) {
    bool deciding = same_name(py_native_name(py), "any");
    struct py_cursor cursor = py_iterate(py, args[0]);
    for (struct py_value *item; (item = py_next(py, &cursor));)
        if (py_truth(py, item) == deciding)
            return py_bool(deciding);
    return py_bool(!deciding);
}

static struct py_value *in_base(struct py *py, struct py_value **args) {
    const char *prefix = py_native_data(py);
    struct text out = {.arena = py->arena};
    py_add_integer(&out, py_as_integer(py, args[0]),
                   prefix[1] == 'x'   ? 16
                   : prefix[1] == 'o' ? 8
                                      : 2,
                   prefix);
    return py_text_to_str(py, &out);
}

static struct py_value *builtin_callable(struct py *py, struct py_value **args) {
    struct py_value *value = args[0];
    if (value->kind == PY_FOREIGN && value->foreign.cls->call)
        return py_bool(true);
    value = value->kind == PY_INSTANCE ? value : py_unwrap(py, value);
    return py_bool(value->kind == PY_FUNCTION || value->kind == PY_NATIVE ||
                   value->kind == PY_METHOD ||
                   py_class_member(py, py_type_of(py, value), "__call__"));
}

static struct py_value *builtin_chr(struct py *py, struct py_value **args) {
    int64_t code = py_as_int64(py, args[0]);
    if (code < 0 || code > 0x10FFFF)
        py_raise(py, "ValueError", "chr() needs a number from 0 to 0x10FFFF");
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    char bytes[4] = {(char)((more ? 0xFF80 >> more : 0) | code >> 6 * more)};
    for (int i = 1; i <= more; i++)
        bytes[i] = (char)(0x80 | (code >> 6 * (more - i) & 0x3F));
    return py_substr(py, bytes, (size_t)more + 1);
}

static struct py_value *builtin_ord(struct py *py, struct py_value **args) {
    const unsigned char *bytes = (const unsigned char *)py_as_string(py, args[0]);
    if (py_length(py, args[0]) != 1)
        py_raise(py, "TypeError", "ord() needs one character");
    size_t length = MIN(py_unwrap(py, args[0])->length, 4);
    int64_t code = length == 1 ? bytes[0] : bytes[0] & 0x7F >> length;
    for (size_t i = 1; i < length; i++)
        code = code << 6 | (bytes[i] & 0x3F);
    return py_int(py, code);
}

static struct py_value *builtin_divmod(struct py *py, struct py_value **args) {
    struct py_value *quotient = py_binary(py, PY_OP_FLOOR_DIV, args[0], args[1]);
    return py_pair(py, quotient, py_binary(py, PY_OP_MOD, args[0], args[1]));
}

static struct py_value *builtin_enumerate(struct py *py, struct py_value **args) {
    struct py_value *pairs = py_list(py, NULL, 0);
    py_integer start = args[1] ? py_as_int64(py, args[1]) : 0;
    struct py_cursor cursor = py_iterate(py, args[0]);
    for (struct py_value *item; (item = py_next(py, &cursor));)
        py_list_append(py, pairs, py_pair(py, py_int(py, start + pairs->count), item));
    return py_as_iterator(pairs);
}

static struct py_value *builtin_format(struct py *py, struct py_value **args) {
    struct text out = {.arena = py->arena};
    py_add_formatted(py, &out, args[0], 0, args[1] ? py_as_string(py, args[1]) : "");
    return py_text_to_str(py, &out);
}

/* Whether something unknown has an attribute is itself unknown, unless the host supplied it. */
static struct py_value *builtin_hasattr(struct py *py, struct py_value **args) {
    struct py_value *value = py_find_attr(py, args[0], py_as_string(py, args[1]));
    bool is_in_doubt = value && value->kind == PY_UNKNOWN &&
                       (args[0]->kind == PY_UNKNOWN || args[0]->kind == PY_MODULE);
    return is_in_doubt ? value : py_bool(value != NULL);
}

static struct py_value *builtin_getattr(struct py *py, struct py_value **args) {
    const char *name = py_as_string(py, args[1]);
    struct py_value *value =
        args[2] ? py_find_attr(py, args[0], name) : py_getattr(py, args[0], name);
    return value ? value : args[2];
}

static struct py_value *builtin_setattr(struct py *py, struct py_value **args) {
    py_setattr(py, args[0], py_as_string(py, args[1]), args[2]);
    return NULL;
}

static struct py_value *builtin_hash(struct py *py, struct py_value **args) {
    return py_int(py, (int64_t)py_key_hash(py, args[0]));
}

static struct py_value *builtin_isinstance(struct py *py, struct py_value **args) {
    return py_bool(py_isinstance(py, args[0], args[1]));
}

static struct py_value *builtin_issubclass(struct py *py, struct py_value **args) {
    struct py_value *cls = py_unwrap(py, args[0]);
    const struct py_value *choices =
        args[1]->kind == PY_TUPLE ? args[1] : py_tuple(py, args + 1, 1);
    if (cls->kind != PY_CLASS)
        py_raise(py, "TypeError", "issubclass() needs a class, not %s", py_type_name(cls));
    for (int i = 0; i < choices->count; i++)
        if (py_is_subclass(cls, py_unwrap(py, choices->items[i])))
            return py_bool(true);
    return py_bool(false);
}

static struct py_value *copy_to_list(struct py *py, struct py_value *iterable) {
    const struct py_value *items = py_items(py, iterable);
    return py_list(py, items->items, items->count);
}

static bool is_iterator(const struct py_value *value) {
    return value->kind == PY_ITERATOR || value->kind == PY_INSTANCE;
}

static struct py_value *builtin_iter(struct py *py, struct py_value **args) {
    struct py_value *source = py_iterate(py, args[0]).source;
    return is_iterator(source) ? source : py_as_iterator(copy_to_list(py, source));
}

static struct py_value *builtin_next(struct py *py, struct py_value **args) {
    struct py_cursor cursor = py_iterate(py, args[0]);
    if (!is_iterator(cursor.source))
        py_raise(py, "TypeError", "'%s' object is not an iterator", py_type_name(args[0]));
    struct py_value *item = py_next(py, &cursor);
    if (!item && !args[1])
        py_raise(py, "StopIteration", "the iterator has no more items");
    return item ? item : args[1];
}

static struct py_value *builtin_len(struct py *py, struct py_value **args) {
    return py_int(py, py_length(py, args[0]));
}

static struct py_value *min_or_max(struct py *py, struct py_value **args) {
    enum py_operator better = same_name(py_native_name(py), "min") ? PY_OP_LT : PY_OP_GT;
    struct py_cursor cursor = py_iterate(py, args[0]->count == 1 ? args[0]->items[0] : args[0]);
    struct py_entry best = {.value = args[2]};
    for (struct py_value *item; (item = py_next(py, &cursor));) {
        struct py_value *key = py_is_absent(args[1]) ? item : py_call_with(py, args[1], &item, 1);
        if (!best.key || py_truth(py, py_compare(py, better, key, best.key)))
            best = (struct py_entry){.key = key, .value = item};
    }
    if (!best.value)
        py_raise(py, "ValueError", "%s() of nothing", py_native_name(py));
    return best.value;
}

static struct py_value *builtin_repr(struct py *py, struct py_value **args) {
    return py_str(py, py_repr(py, args[0]));
}

static struct py_value *builtin_reversed(struct py *py, struct py_value **args) {
    struct py_value *list = copy_to_list(py, args[0]);
    py_reverse(py, list);
    return py_as_iterator(list);
}

/* Printing rounds the exact value to even, which is what Python's round does. */
static double round_to_digits(struct py *py, double real, int64_t digits) {
    enum {
        MOST_DIGITS = 330
    };
    if (!isfinite(real) || digits > MOST_DIGITS)
        return real;
    if (digits < 0) {
        double unit = pow(10, (double)-digits);
        return isinf(unit) ? 0 * real : copysign(real - remainder(real, unit), real);
    }
    py_charge(py, PY_SLOW_STEP);
    char *text = arena_alloc(py->arena, 2, MOST_DIGITS);
    format_in_c_locale(text, 2 * (size_t)MOST_DIGITS, "%.*f", (int)digits, real);
    return parse_double(text, NULL);
}

static struct py_value *round_integer(struct py *py, struct py_value *value, int64_t digits) {
    if (digits >= 0)
        return value;
    struct py_value *unit =
        py_binary(py, PY_OP_POW, py_int(py, 10), py_int(py, -(py_integer)digits));
    struct py_value *parts = builtin_divmod(py, (struct py_value *[]){value, unit});
    py_integer quotient = parts->items[0]->integer;
    py_integer beyond_half = parts->items[1]->integer - unit->integer / 2;
    quotient += beyond_half > 0 || (beyond_half == 0 && quotient % 2 != 0);
    return py_binary(py, PY_OP_MUL, py_int(py, quotient), unit);
}

static struct py_value *builtin_round(struct py *py, struct py_value **args) {
    struct py_value *value = py_unwrap(py, args[0]);
    int64_t digits = py_is_absent(args[1]) ? 0 : py_as_int64(py, args[1]);
    if (value->kind != PY_FLOAT)
        return round_integer(py, py_int(py, py_as_integer(py, value)), digits);
    double rounded = round_to_digits(py, value->real, MAX(digits, -INT32_MAX));
    return py_is_absent(args[1]) ? py_int(py, py_truncate(py, rounded)) : py_float(py, rounded);
}

static struct py_value *builtin_sorted(struct py *py, struct py_value **args) {
    struct py_value *list = copy_to_list(py, args[0]);
    py_sort(py, list, args[1], args[2]);
    return list;
}

static struct py_value *builtin_sum(struct py *py, struct py_value **args) {
    struct py_value *total = args[1] ? args[1] : py_int(py, 0);
    struct py_cursor cursor = py_iterate(py, args[0]);
    for (struct py_value *item; (item = py_next(py, &cursor));)
        total = py_binary(py, PY_OP_ADD, total, item);
    return total;
}

static struct py_value *builtin_zip(struct py *py, struct py_value **args) {
    int width = args[0]->count;
    struct py_cursor *cursors = NEW_ARRAY(py->arena, struct py_cursor, width);
    for (int i = 0; i < width; i++)
        cursors[i] = py_iterate(py, args[0]->items[i]);
    bool is_strict = args[1] && py_truth(py, args[1]);
    struct py_value *rows = py_list(py, NULL, 0);
    for (int found = width; found && found == width;) {
        struct py_value *row = py_tuple(py, NULL, width);
        found = 0;
        for (int i = 0; i < width && (found == i || is_strict); i++)
            found += (row->items[i] = py_next(py, &cursors[i])) != NULL;
        if (found == width)
            py_list_append(py, rows, row);
        else if (found && is_strict)
            py_raise(py, "ValueError", "the arguments of zip() differ in length");
    }
    return py_as_iterator(rows);
}

const struct py_native py_builtin_functions[] = {
    {"abs", "x", builtin_abs, NULL},
    {"all", "iterable", any_or_all, NULL},
    {"any", "iterable", any_or_all, NULL},
    {"bin", "x", in_base, "0b"},
    {"callable", "object", builtin_callable, NULL},
    {"chr", "code", builtin_chr, NULL},
    {"delattr", "object, name", builtin_setattr, NULL},
    {"divmod", "a, b", builtin_divmod, NULL},
    {"enumerate", "iterable, start?", builtin_enumerate, NULL},
    {"format", "value, spec?", builtin_format, NULL},
    {"getattr", "object, name, default?", builtin_getattr, NULL},
    {"hasattr", "object, name", builtin_hasattr, NULL},
    {"hash", "object", builtin_hash, NULL},
    {"hex", "x", in_base, "0x"},
    {"isinstance", "object, type", builtin_isinstance, NULL},
    {"issubclass", "cls, type", builtin_issubclass, NULL},
    {"iter", "iterable", builtin_iter, NULL},
    {"len", "object", builtin_len, NULL},
    {"max", "*values, key?, default?", min_or_max, NULL},
    {"min", "*values, key?, default?", min_or_max, NULL},
    {"next", "iterator, default?", builtin_next, NULL},
    {"oct", "x", in_base, "0o"},
    {"ord", "character", builtin_ord, NULL},
    {"repr", "object", builtin_repr, NULL},
    {"reversed", "sequence", builtin_reversed, NULL},
    {"round", "number, ndigits?", builtin_round, NULL},
    {"setattr", "object, name, value", builtin_setattr, NULL},
    {"sorted", "iterable, *, key?, reverse?", builtin_sorted, NULL},
    {"sum", "iterable, start?", builtin_sum, NULL},
    {"super", "cls?, self?", py_super, NULL},
    {"zip", "*iterables, strict?", builtin_zip, NULL},
    {0}};
