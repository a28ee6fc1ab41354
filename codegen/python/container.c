/* The methods of tuples, lists, dicts and sets. A dict's keys, values and items are copies. */
#include "codegen/python/internal.h"

static struct py_value *get_item(struct py *py, struct py_value **args) {
    return py_getitem(py, args[0], args[1]);
}

static struct py_value *set_item(struct py *py, struct py_value **args) {
    py_setitem(py, args[0], args[1], args[2]);
    return NULL;
}

static struct py_value *count(struct py *py, struct py_value **args) {
    int found = 0;
    for (int i = 0; i < args[0]->count; i++)
        found += py_equal(py, args[0]->items[i], args[1]);
    return py_int(py, found);
}

static struct py_value *index_of(struct py *py, struct py_value **args) {
    for (int i = 0; i < args[0]->count; i++)
        if (py_equal(py, args[0]->items[i], args[1]))
            return py_int(py, i);
    py_raise(py, "ValueError", "%s is not in the %s", py_repr(py, args[1]), py_type_name(args[0]));
}

const struct py_native py_tuple_methods[] = {
    {"count", "self, value", count, NULL}, {"index", "self, value", index_of, NULL}, {0}};

static struct py_value *list_append(struct py *py, struct py_value **args) {
    py_list_append(py, args[0], args[1]);
    return NULL;
}

static struct py_value *list_clear(struct py *py, struct py_value **args) {
    py_list_splice(py, args[0], 0, args[0]->count, NULL);
    return NULL;
}

static struct py_value *list_copy(struct py *py, struct py_value **args) {
    return py_list(py, args[0]->items, args[0]->count);
}

static struct py_value *list_extend(struct py *py, struct py_value **args) {
    if (args[1])
        py_in_place(py, PY_OP_ADD, args[0], args[1]);
    return NULL;
}

static struct py_value *list_insert(struct py *py, struct py_value **args) {
    int64_t position = py_as_int64(py, args[1]);
    position += position < 0 ? args[0]->count : 0;
    py_list_splice(py, args[0], (int)MAX(0, MIN(position, args[0]->count)), 0,
                   py_tuple(py, args + 2, 1));
    return NULL;
}

static struct py_value *list_pop(struct py *py, struct py_value **args) {
    struct py_value *position = py_int(py, args[1] ? py_as_integer(py, args[1]) : -1);
    struct py_value *item = py_getitem(py, args[0], position);
    py_delitem(py, args[0], position);
    return item;
}

static struct py_value *list_remove(struct py *py, struct py_value **args) {
    py_delitem(py, args[0], index_of(py, args));
    return NULL;
}

void py_reverse(struct py *py, struct py_value *list) {
    py_charge(py, list->count / 16);
    py_touch(py, list);
    for (int i = 0, j = list->count - 1; i < j; i++, j--) {
        struct py_value *item = list->items[i];
        list->items[i] = list->items[j];
        list->items[j] = item;
    }
}

static struct py_value *list_reverse(struct py *py, struct py_value **args) {
    py_reverse(py, args[0]);
    return NULL;
}

/* A stable merge sort by key, with `spare` as room to merge in. */
static void merge_sort(struct py *py, struct py_entry *entries, struct py_entry *spare, int total,
                       enum py_operator before) {
    if (total < 2)
        return;
    int half = total / 2;
    merge_sort(py, entries, spare, half, before);
    merge_sort(py, entries + half, spare, total - half, before);
    py_charge(py, total);
    for (int i = 0, left = 0, right = half; i < total; i++) {
        bool takes_right = left == half ||
                           (right < total && py_truth(py, py_compare(py, before, entries[right].key,
                                                                     entries[left].key)));
        spare[i] = entries[takes_right ? right++ : left++];
    }
    memcpy(entries, spare, (size_t)total * sizeof *entries);
}

void py_sort(struct py *py, struct py_value *list, struct py_value *key, struct py_value *reverse) {
    struct py_value *items = py_items(py, list);
    struct py_entry *entries = NEW_ARRAY(py->arena, struct py_entry, 2 * items->count);
    for (int i = 0; i < items->count; i++) {
        entries[i].value = items->items[i];
        entries[i].key =
            py_is_absent(key) ? items->items[i] : py_call_with(py, key, items->items + i, 1);
    }
    merge_sort(py, entries, entries + items->count, items->count,
               reverse && py_truth(py, reverse) ? PY_OP_GT : PY_OP_LT);
    for (int i = 0; i < items->count; i++)
        items->items[i] = entries[i].value;
    py_list_splice(py, list, 0, list->count, items);
}

static struct py_value *list_sort(struct py *py, struct py_value **args) {
    py_sort(py, args[0], args[1], args[2]);
    return NULL;
}

const struct py_native py_list_methods[] = {{"__getitem__", "self, index", get_item, NULL},
                                            {"__init__", "self, iterable?", list_extend, NULL},
                                            {"__setitem__", "self, index, value", set_item, NULL},
                                            {"append", "self, value", list_append, NULL},
                                            {"clear", "self", list_clear, NULL},
                                            {"copy", "self", list_copy, NULL},
                                            {"count", "self, value", count, NULL},
                                            {"extend", "self, iterable", list_extend, NULL},
                                            {"index", "self, value", index_of, NULL},
                                            {"insert", "self, index, value", list_insert, NULL},
                                            {"pop", "self, index?", list_pop, NULL},
                                            {"remove", "self, value", list_remove, NULL},
                                            {"reverse", "self", list_reverse, NULL},
                                            {"sort", "self, *, key?, reverse?", list_sort, NULL},
                                            {0}};

static struct py_value *table_clear(struct py *py, struct py_value **args) {
    py_dict_clear(py, args[0]);
    return NULL;
}

static struct py_value *dict_copy(struct py *py, struct py_value **args) {
    struct py_value *copy = py_dict(py);
    py_dict_update(py, copy, args[0]);
    return copy;
}

static struct py_value *dict_from_keys(struct py *py, struct py_value **args) {
    struct py_value *dict = py_set_of(py, args[0]);
    dict->kind = PY_DICT;
    for (int i = 0; args[1] && i < dict->table.count; i++)
        dict->table.entries[i].value = args[1];
    return dict;
}

static struct py_value *dict_get(struct py *py, struct py_value **args) {
    struct py_value *value = py_dict_get(py, args[0], args[1]);
    return value ? value : args[2];
}

static struct py_value *dict_keys(struct py *py, struct py_value **args) {
    return py_set_of(py, args[0]);
}

static struct py_value *dict_values(struct py *py, struct py_value **args) {
    struct py_value *values = py_list(py, NULL, args[0]->table.count);
    for (int i = 0; i < values->count; i++)
        values->items[i] = args[0]->table.entries[i].value;
    return values;
}

static struct py_value *dict_items(struct py *py, struct py_value **args) {
    struct py_value *items = dict_values(py, args);
    for (int i = 0; i < items->count; i++)
        items->items[i] = py_pair(py, args[0]->table.entries[i].key, items->items[i]);
    return items;
}

static struct py_value *dict_pop(struct py *py, struct py_value **args) {
    struct py_value *value = args[2] ? dict_get(py, args) : py_getitem(py, args[0], args[1]);
    py_dict_remove(py, args[0], args[1]);
    return value;
}

/* A dict's popitem, and a set's pop. */
static struct py_value *pop_entry(struct py *py, struct py_value **args) {
    if (args[0]->table.count == 0)
        py_raise(py, "KeyError", "the %s is empty", py_type_name(args[0]));
    struct py_entry last = args[0]->table.entries[args[0]->table.count - 1];
    py_dict_remove(py, args[0], last.key);
    return args[0]->kind == PY_SET ? last.key : py_pair(py, last.key, last.value);
}

static struct py_value *dict_set_default(struct py *py, struct py_value **args) {
    if (!py_dict_get(py, args[0], args[1]))
        py_dict_set(py, args[0], args[1], args[2] ? args[2] : py_none());
    return dict_get(py, args);
}

static struct py_value *dict_update(struct py *py, struct py_value **args) {
    if (args[1])
        py_dict_update(py, args[0], args[1]);
    py_dict_update(py, args[0], args[2]);
    return NULL;
}

const struct py_native py_dict_methods[] = {
    {"__getitem__", "self, key", get_item, NULL},
    {"__init__", "self, items?, /, **more", dict_update, NULL},
    {"__setitem__", "self, key, value", set_item, NULL},
    {"clear", "self", table_clear, NULL},
    {"copy", "self", dict_copy, NULL},
    {"fromkeys", "iterable, value?", dict_from_keys, NULL},
    {"get", "self, key, default?", dict_get, NULL},
    {"items", "self", dict_items, NULL},
    {"keys", "self", dict_keys, NULL},
    {"pop", "self, key, default?", dict_pop, NULL},
    {"popitem", "self", pop_entry, NULL},
    {"setdefault", "self, key, default?", dict_set_default, NULL},
    {"update", "self, items?, /, **more", dict_update, NULL},
    {"values", "self", dict_values, NULL},
    {0}};

static const enum py_operator any = PY_OP_BIT_OR, all = PY_OP_BIT_AND, without = PY_OP_SUB,
                              either = PY_OP_BIT_XOR, within = PY_OP_LE, around = PY_OP_GE;

static enum py_operator own_operator(const struct py *py) {
    return *(const enum py_operator *)py_native_data(py);
}

static struct py_value *set_copy(struct py *py, struct py_value **args) {
    return py_set_binary(py, PY_OP_BIT_OR, args[0], py_set(py));
}

static struct py_value *set_update(struct py *py, struct py_value **args) {
    for (int i = 0; i < args[1]->count; i++) {
        struct py_value *combined =
            py_set_binary(py, own_operator(py), args[0], py_set_of(py, args[1]->items[i]));
        py_touch(py, args[0]);
        args[0]->table = combined->table;
    }
    return NULL;
}

static struct py_value *set_combine(struct py *py, struct py_value **args) {
    struct py_value *result = set_copy(py, args);
    set_update(py, (struct py_value *[]){result, args[1]});
    return result;
}

static struct py_value *set_compare(struct py *py, struct py_value **args) {
    return py_compare(py, own_operator(py), args[0], py_set_of(py, args[1]));
}

static struct py_value *set_is_disjoint(struct py *py, struct py_value **args) {
    return py_bool(py_set_binary(py, all, args[0], py_set_of(py, args[1]))->table.count == 0);
}

static struct py_value *set_add(struct py *py, struct py_value **args) {
    py_dict_set(py, args[0], args[1], py_none());
    return NULL;
}

static struct py_value *set_discard(struct py *py, struct py_value **args) {
    if (!py_dict_remove(py, args[0], args[1]) && same_name(py_native_name(py), "remove"))
        py_raise(py, "KeyError", "%s is not in the set", py_repr(py, args[1]));
    return NULL;
}

/* clang-format off */
#define READING_SET_METHODS                                         \
    {"copy", "self", set_copy, NULL},                               \
    {"difference", "self, *others", set_combine, &without},         \
    {"intersection", "self, *others", set_combine, &all},           \
    {"isdisjoint", "self, other", set_is_disjoint, NULL},           \
    {"issubset", "self, other", set_compare, &within},              \
    {"issuperset", "self, other", set_compare, &around},            \
    {"symmetric_difference", "self, *others", set_combine, &either},\
    {"union", "self, *others", set_combine, &any}
/* clang-format on */

const struct py_native py_frozenset_methods[] = {READING_SET_METHODS, {0}};

const struct py_native py_set_methods[] = {
    READING_SET_METHODS,
    {"add", "self, item", set_add, NULL},
    {"clear", "self", table_clear, NULL},
    {"difference_update", "self, *others", set_update, &without},
    {"discard", "self, item", set_discard, NULL},
    {"intersection_update", "self, *others", set_update, &all},
    {"pop", "self", pop_entry, NULL},
    {"remove", "self, item", set_discard, NULL},
    {"update", "self, *others", set_update, &any},
    {0}};
