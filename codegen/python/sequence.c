/* Iteration, lengths, membership and subscripts. A str is indexed by character, through UTF-8. */
#include "codegen/python/module.h"

static bool is_continuation(char byte) {
    return (byte & 0xC0) == 0x80;
}

int64_t py_character_count(const char *bytes, size_t length) {
    int64_t count = 0;
    for (size_t i = 0; i < length; i++)
        count += !is_continuation(bytes[i]);
    return count;
}

size_t py_next_character(const struct py_value *string, size_t offset) {
    do
        offset++;
    while (offset < string->length && is_continuation(string->string[offset]));
    return offset;
}

static py_integer range_length(const struct py_value *range) {
    py_integer step = range->range.step;
    py_integer span = (py_integer)range->range.stop - range->range.start;
    py_integer length = (span + step - (step > 0 ? 1 : -1)) / step;
    return MAX(length, 0);
}

/* The plain iterable behind a wrapper or a foreign object. */
static struct py_value *plain_iterable(struct py *py, struct py_value *value) {
    if (value->kind == PY_FOREIGN && value->foreign.cls->iterate) {
        struct py_value *items = value->foreign.cls->iterate(py, value);
        if (items)
            return items;
    }
    struct py_value *plain = py_unwrap(py, value);
    return plain == value ? value : plain_iterable(py, plain);
}

static bool is_container(const struct py_value *value) {
    return value->kind == PY_STR || value->kind == PY_BYTES || py_is_sequence(value) ||
           value->kind == PY_DICT || value->kind == PY_SET || value->kind == PY_RANGE;
}

struct py_cursor py_iterate(struct py *py, struct py_value *iterable) {
    struct py_value *own = py_call_special(py, iterable, "__iter__", NULL, 0);
    struct py_value *source = plain_iterable(py, own ? own : iterable);
    if (!is_container(source) && source->kind != PY_ITERATOR &&
        !(source->kind == PY_INSTANCE && py_class_member(py, source->instance.cls, "__next__")))
        py_raise(py, "TypeError", "'%s' object is not iterable", py_type_name(source));
    return (struct py_cursor){source, 0};
}

static void call_next(struct py *py, void *data) {
    struct py_value **value = data;
    *value = py_call_special(py, *value, "__next__", NULL, 0);
}

static struct py_value *next_of_instance(struct py *py, struct py_value *instance) {
    struct py_value *exception = py_catch(py, call_next, &instance);
    if (exception && !py_exception_is(py, exception, "StopIteration"))
        py_throw(py, exception);
    return exception ? NULL : instance;
}

struct py_value *py_next(struct py *py, struct py_cursor *cursor) {
    struct py_value *source = cursor->source;
    int64_t i = cursor->position++;
    py_charge(py, 1);
    switch (source->kind) {
    case PY_TUPLE:
    case PY_LIST:
        return i < source->count ? source->items[i] : NULL;
    case PY_DICT:
    case PY_SET:
        return i < source->table.count ? source->table.entries[i].key : NULL;
    case PY_RANGE:
        if (i >= range_length(source))
            return NULL;
        return py_int(py, source->range.start + (py_integer)i * source->range.step);
    case PY_BYTES:
        return (size_t)i < source->length ? py_int(py, (unsigned char)source->string[i]) : NULL;
    case PY_STR:
        if ((size_t)i >= source->length)
            return NULL;
        cursor->position = (int64_t)py_next_character(source, (size_t)i);
        return py_substr(py, source->string + i, (size_t)(cursor->position - i));
    case PY_ITERATOR:
        if (source->count == 0)
            return NULL;
        py_touch(py, source);
        source->count--;
        return *source->items++;
    default:
        return next_of_instance(py, source);
    }
}

struct py_value *py_items(struct py *py, struct py_value *iterable) {
    if (iterable->kind == PY_TUPLE)
        return iterable;
    struct py_cursor cursor = py_iterate(py, iterable);
    struct py_value *items = py_tuple(py, NULL, 0);
    for (struct py_value *item; (item = py_next(py, &cursor));)
        PUSH(py->arena, *items, item);
    return items;
}

int64_t py_length(struct py *py, struct py_value *value) {
    struct py_value *own = py_call_special(py, value, "__len__", NULL, 0);
    if (own)
        return py_as_int64(py, own);
    value = plain_iterable(py, value);
    switch (value->kind) {
    case PY_STR:
        py_charge(py, (int64_t)(value->length / 32));
        return py_character_count(value->string, value->length);
    case PY_BYTES:
        return (int64_t)value->length;
    case PY_TUPLE:
    case PY_LIST:
        return value->count;
    case PY_DICT:
    case PY_SET:
        return value->table.count;
    case PY_RANGE:
        return py_as_int64(py, py_int(py, range_length(value)));
    default:
        py_raise(py, "TypeError", "an object of type '%s' has no len()", py_type_name(value));
    }
}

bool py_contains(struct py *py, struct py_value *container, struct py_value *item) {
    struct py_value *own = py_call_special(py, container, "__contains__", &item, 1);
    if (own)
        return py_truth(py, own);
    struct py_cursor cursor = py_iterate(py, container);
    container = cursor.source;
    if (container->kind == PY_DICT || container->kind == PY_SET)
        return py_dict_get(py, container, item) != NULL;
    struct py_value *plain = py_unwrap(py, item);
    if (container->kind == PY_STR || (container->kind == PY_BYTES && !py_is_int(plain))) {
        if (plain->kind != container->kind)
            py_raise(py, "TypeError", "cannot search a %s for '%s'", py_type_name(container),
                     py_type_name(plain));
        py_charge(py, (int64_t)(container->length / 32));
        return memmem(container->string, container->length, plain->string, plain->length) != NULL;
    }
    if (container->kind == PY_RANGE && plain->kind == PY_INT &&
        plain->integer == (int64_t)plain->integer) {
        py_integer offset = plain->integer - container->range.start;
        py_integer i = offset / container->range.step;
        return offset % container->range.step == 0 && i >= 0 && i < range_length(container);
    }
    for (struct py_value *other; (other = py_next(py, &cursor));)
        if (other == item || py_equal(py, other, item))
            return true;
    return false;
}

/* The positions that a subscript selects. */
struct span {
    int64_t start, step, count;
};

static int64_t slice_bound(struct py *py, struct py_value *bound, int64_t length, int64_t step,
                           int64_t absent) {
    if (py_unwrap(py, bound)->kind == PY_NONE)
        return absent;
    py_integer position = py_as_integer(py, bound);
    position += position < 0 ? length : 0;
    int64_t lowest = step < 0 ? -1 : 0;
    return (int64_t)MAX(lowest, MIN(position, length + lowest));
}

static struct span select_span(struct py *py, struct py_value *object, struct py_value *index) {
    int64_t length = py_length(py, object);
    struct span span = {.step = 1, .count = 1};
    if (index->kind == PY_SLICE) {
        if (py_unwrap(py, index->slice.step)->kind != PY_NONE)
            span.step = py_as_int64(py, index->slice.step);
        if (span.step == 0)
            py_raise(py, "ValueError", "slice step cannot be zero");
        bool down = span.step < 0;
        span.start = slice_bound(py, index->slice.start, length, span.step, down ? length - 1 : 0);
        int64_t stop = slice_bound(py, index->slice.stop, length, span.step, down ? -1 : length);
        span.count =
            (int64_t)range_length(&(struct py_value){.range = {span.start, stop, span.step}});
    } else {
        py_integer position = py_as_integer(py, index);
        if (position < -length || position >= length)
            py_raise(py, "IndexError", "index %s is out of range for a %s of length %lld",
                     py_repr(py, index), py_type_name(object), (long long)length);
        span.start = (int64_t)(position < 0 ? position + length : position);
    }
    if (object->kind == PY_LIST && object->count != length)
        py_raise(py, "RuntimeError", "a list changed size while it was indexed");
    return span;
}

static struct py_value *slice_text(struct py *py, struct py_value *string, struct span span) {
    bool is_narrow = string->kind == PY_BYTES || (size_t)py_length(py, string) == string->length;
    struct py_value *characters = is_narrow ? NULL : py_items(py, string);
    struct text out = {.arena = py->arena};
    py_charge(py, span.count / 4);
    for (int64_t i = 0; i < span.count; i++) {
        int64_t position = span.start + i * span.step;
        if (characters)
            text_append(&out, characters->items[position]->string,
                        characters->items[position]->length);
        else
            text_append(&out, string->string + position, 1);
    }
    struct py_value *result = py_text_to_str(py, &out);
    result->kind = string->kind;
    return result;
}

static struct py_value *slice_range(struct py *py, const struct py_value *range, struct span span) {
    py_integer step = range->range.step;
    py_integer start = range->range.start + span.start * step;
    struct py_value *result = py_new(py, PY_RANGE);
    result->range.start = py_as_int64(py, py_int(py, start));
    result->range.step = py_as_int64(py, py_int(py, step * span.step));
    result->range.stop =
        py_as_int64(py, py_int(py, start + (py_integer)span.count * result->range.step));
    return result;
}

static struct py_value *get_by_position(struct py *py, struct py_value *object,
                                        struct py_value *index) {
    struct span span = select_span(py, object, index);
    bool is_slice = index->kind == PY_SLICE;
    if (object->kind == PY_RANGE && !is_slice)
        return py_int(py, object->range.start + (py_integer)span.start * object->range.step);
    if (object->kind == PY_RANGE)
        return slice_range(py, object, span);
    if (object->kind == PY_BYTES && !is_slice)
        return py_int(py, (unsigned char)object->string[span.start]);
    if (!py_is_sequence(object))
        return slice_text(py, object, span);
    if (!is_slice)
        return object->items[span.start];
    struct py_value *result = py_tuple(py, NULL, (int)span.count);
    result->kind = object->kind;
    for (int64_t i = 0; i < span.count; i++)
        result->items[i] = object->items[span.start + i * span.step];
    return result;
}

_Noreturn static void missing_key(struct py *py, struct py_value *dict, struct py_value *key) {
    struct py_suggestion near = {.wanted = key->kind == PY_STR ? key->string : ""};
    for (int i = 0; i < dict->table.count; i++)
        if (dict->table.entries[i].key->kind == PY_STR)
            py_suggest(&near, dict->table.entries[i].key->string);
    py_charge(py, dict->table.count);
    py_raise(py, "KeyError", "there is no key %s%s", py_repr(py, key),
             py_suggestion_text(py, &near));
}

static struct py_value *get_by_key(struct py *py, struct py_value *object, struct py_value *dict,
                                   struct py_value *key) {
    struct py_value *value = py_dict_get(py, dict, key);
    if (!value)
        value = py_call_special(py, object, "__missing__", &key, 1);
    if (!value)
        missing_key(py, dict, key);
    return value;
}

struct py_value *py_getitem(struct py *py, struct py_value *object, struct py_value *index) {
    if (object->kind == PY_UNKNOWN)
        return object;
    struct py_value *result = NULL;
    if (object->kind == PY_FOREIGN && object->foreign.cls->subscript)
        result = object->foreign.cls->subscript(py, object, index);
    if (!result)
        result = py_call_special(py, object, "__getitem__", &index, 1);
    if (result)
        return result;

    struct py_value *plain = py_unwrap(py, object);
    if (plain->kind == PY_DICT)
        return get_by_key(py, object, plain, index);
    if (plain != object)
        return py_getitem(py, plain, index);
    if (plain->kind == PY_CLASS) { /* list[int] is only ever an annotation or a base */
        struct py_value *hook = py_class_member(py, plain, "__class_getitem__");
        return hook && hook->kind == PY_FUNCTION
                   ? py_call_with(py, hook, (struct py_value *[]){plain, index}, 2)
                   : plain;
    }
    if (!is_container(plain) || plain->kind == PY_SET)
        py_raise(py, "TypeError", "'%s' object is not subscriptable", py_type_name(plain));
    return get_by_position(py, plain, index);
}

void py_list_splice(struct py *py, struct py_value *list, int start, int count,
                    const struct py_value *items) {
    int added = items ? items->count : 0;
    int tail = list->count - start - count;
    py_charge(py, (added + tail) / 16);
    py_touch(py, list);
    while (list->capacity < start + added + tail)
        list->items =
            arena_grow(py->arena, list->items, &list->capacity, sizeof(struct py_value *));
    if (tail)
        memmove(list->items + start + added, list->items + start + count,
                (size_t)tail * sizeof(struct py_value *));
    for (int i = 0; i < added; i++)
        list->items[start + i] = items->items[i];
    list->count = start + added + tail;
}

static void set_in_list(struct py *py, struct py_value *list, struct py_value *index,
                        struct py_value *value) {
    struct py_value *items = index->kind == PY_SLICE ? py_items(py, value) : NULL;
    struct span span = select_span(py, list, index);
    if (items && span.step == 1) {
        py_list_splice(py, list, (int)span.start, (int)span.count, items);
        return;
    }
    if (items && items->count != span.count)
        py_raise(py, "ValueError", "cannot assign %d items to a slice of %d", items->count,
                 (int)span.count);
    py_touch(py, list);
    for (int64_t i = 0; i < span.count; i++)
        list->items[span.start + i * span.step] = items ? items->items[i] : value;
}

void py_setitem(struct py *py, struct py_value *object, struct py_value *index,
                struct py_value *value) {
    if (object->kind == PY_UNKNOWN ||
        py_call_special(py, object, "__setitem__", (struct py_value *[]){index, value}, 2))
        return;
    object = py_unwrap(py, object);
    if (object->kind == PY_DICT)
        py_dict_set(py, object, index, value);
    else if (object->kind == PY_LIST)
        set_in_list(py, object, index, value);
    else
        py_raise(py, "TypeError", "'%s' object does not support item assignment",
                 py_type_name(object));
}

void py_delitem(struct py *py, struct py_value *object, struct py_value *index) {
    if (py_call_special(py, object, "__delitem__", &index, 1))
        return;
    object = py_unwrap(py, object);
    if (object->kind == PY_DICT) {
        if (!py_dict_remove(py, object, index))
            missing_key(py, object, index);
        return;
    }
    if (object->kind != PY_LIST)
        py_raise(py, "TypeError", "'%s' object does not support item deletion",
                 py_type_name(object));
    struct span span = select_span(py, object, index);
    for (int64_t i = 0; i < span.count; i++) {
        int64_t highest_left = span.step > 0 ? span.count - 1 - i : i;
        py_list_splice(py, object, (int)(span.start + highest_left * span.step), 1, NULL);
    }
}
