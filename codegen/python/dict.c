/* Dicts and sets: entries in order of insertion, with an index beside them in large tables.
 *
 * Removing an entry closes the gap and drops the index, which the next insertion rebuilds. */
#include "codegen/python/internal.h"

#include <math.h>

enum {
    LARGEST_UNINDEXED = 8
};

static uint64_t hash_word(uint64_t word) {
    return hash_bytes(&word, sizeof word);
}

static uint64_t hash_of_items(struct py *py, const struct py_value *tuple) {
    uint64_t hash = (uint64_t)tuple->count;
    py_descend(py);
    for (int i = 0; i < tuple->count; i++)
        hash = hash_word(hash ^ py_key_hash(py, tuple->items[i]));
    py_ascend(py);
    return hash;
}

/* Equal keys hash alike, and no hash depends on an address: objects hash by their type's name. */
uint64_t py_key_hash(struct py *py, struct py_value *key) {
    struct py_value *own = py_call_special(py, key, "__hash__", NULL, 0);
    if (own)
        return (uint64_t)py_as_integer(py, own);
    key = py_unwrap(py, key);
    py_charge(py, 1);
    if (py_is_int(key))
        return (uint64_t)key->integer;
    if (key->kind == PY_FLOAT && fabs(key->real) < 0x1p127 && key->real == floor(key->real))
        return (uint64_t)(py_integer)key->real;
    if (key->kind == PY_FLOAT)
        return hash_bytes(&key->real, sizeof key->real);
    if (key->kind == PY_STR || key->kind == PY_BYTES) {
        py_charge(py, (int64_t)(key->length / 256));
        return hash_bytes(key->string, key->length);
    }
    if (key->kind == PY_TUPLE)
        return hash_of_items(py, key);
    if (key->kind == PY_LIST || key->kind == PY_DICT || (key->kind == PY_SET && !key->table.frozen))
        py_raise(py, "TypeError", "unhashable type: '%s'", py_type_name(key));
    const char *type = py_type_name(key);
    return hash_bytes(type, strlen(type));
}

/* The index is a power of two of cells, each 0 or an entry's number plus one. */
static uint64_t index_mask(const struct py_value *dict) {
    return (UINT64_C(2) << ceil_log2((uint64_t)dict->table.capacity)) - 1;
}

static bool entry_has(struct py *py, struct py_value *dict, int entry, struct py_value *key,
                      uint64_t hash) {
    struct py_entry found = dict->table.entries[entry];
    if (found.hash != hash || (found.key != key && !py_equal(py, found.key, key)))
        return false;
    if (entry >= dict->table.count)
        py_raise(py, "RuntimeError", "a dict changed size during a lookup");
    return true;
}

static int find(struct py *py, struct py_value *dict, struct py_value *key, uint64_t hash) {
    if (!dict->table.index) {
        py_charge(py, dict->table.count / 16);
        for (int i = 0; i < dict->table.count; i++)
            if (entry_has(py, dict, i, key, hash))
                return i;
        return -1;
    }
    for (uint64_t i = hash_word(hash); dict->table.index; i++) {
        int entry = dict->table.index[i & index_mask(dict)] - 1;
        if (entry < 0 || entry_has(py, dict, entry, key, hash))
            return entry;
    }
    py_raise(py, "RuntimeError", "a dict changed size during a lookup");
}

static void add_to_index(struct py *py, struct py_value *dict, int entry) {
    uint64_t i = hash_word(dict->table.entries[entry].hash);
    for (; dict->table.index[i & index_mask(dict)]; i++)
        py_charge(py, 1);
    dict->table.index[i & index_mask(dict)] = entry + 1;
}

struct py_value *py_dict(struct py *py) {
    return py_new(py, PY_DICT);
}

struct py_value *py_set(struct py *py) {
    return py_new(py, PY_SET);
}

struct py_value *py_dict_get(struct py *py, struct py_value *dict, struct py_value *key) {
    int entry = find(py, dict, key, py_key_hash(py, key));
    return entry < 0 ? NULL : dict->table.entries[entry].value;
}

struct py_value *py_dict_get_string(struct py *py, struct py_value *dict, const char *key) {
    return py_dict_get(py, dict, py_shared_str(py, key, strlen(key)));
}

static void append(struct py *py, struct py_value *dict, struct py_entry entry) {
    if (dict->table.count == dict->table.capacity) {
        dict->table.index = NULL;
        dict->table.entries =
            arena_grow(py->arena, dict->table.entries, &dict->table.capacity, sizeof entry);
    }
    struct py_value grown = *dict; /* so that a failure leaves no half-built index */
    int first = grown.table.count++;
    grown.table.entries[first] = entry;
    if (!grown.table.index && grown.table.count > LARGEST_UNINDEXED) {
        grown.table.index = NEW_ARRAY(py->arena, int, index_mask(&grown) + 1);
        first = 0;
    }
    for (int i = first; grown.table.index && i < grown.table.count; i++)
        add_to_index(py, &grown, i);
    *dict = grown;
}

void py_dict_set(struct py *py, struct py_value *dict, struct py_value *key,
                 struct py_value *value) {
    uint64_t hash = py_key_hash(py, key);
    int entry = find(py, dict, key, hash);
    py_touch(py, dict);
    if (entry >= 0)
        dict->table.entries[entry].value = value;
    else
        append(py, dict, (struct py_entry){key, value, hash});
}

void py_dict_set_string(struct py *py, struct py_value *dict, const char *key,
                        struct py_value *value) {
    py_dict_set(py, dict, py_str(py, key), value);
}

struct py_value *py_dict_remove(struct py *py, struct py_value *dict, struct py_value *key) {
    int entry = find(py, dict, key, py_key_hash(py, key));
    if (entry < 0)
        return NULL;
    py_charge(py, dict->table.count / 16);
    py_touch(py, dict);
    struct py_entry *gap = &dict->table.entries[entry];
    struct py_value *value = gap->value;
    memmove(gap, gap + 1, (size_t)(--dict->table.count - entry) * sizeof *gap);
    dict->table.index = NULL;
    return value;
}

void py_dict_clear(struct py *py, struct py_value *dict) {
    py_touch(py, dict);
    dict->table.count = 0;
    dict->table.index = NULL;
}

void py_dict_update(struct py *py, struct py_value *dict, struct py_value *other) {
    other = py_unwrap(py, other);
    if (other->kind == PY_DICT) {
        for (int i = 0; i < other->table.count; i++)
            py_dict_set(py, dict, other->table.entries[i].key, other->table.entries[i].value);
        return;
    }
    struct py_value *keys = py_find_attr(py, other, "keys");
    struct py_cursor cursor = py_iterate(py, keys ? py_call_with(py, keys, NULL, 0) : other);
    for (struct py_value *item; (item = py_next(py, &cursor));) {
        struct py_value *pair =
            keys ? py_pair(py, item, py_getitem(py, other, item)) : py_items(py, item);
        if (pair->count != 2)
            py_raise(py, "ValueError", "a dict needs pairs, but got %d items", pair->count);
        py_dict_set(py, dict, pair->items[0], pair->items[1]);
    }
}

struct py_value *py_set_of(struct py *py, struct py_value *iterable) {
    struct py_value *set = py_set(py);
    struct py_cursor cursor = py_iterate(py, iterable);
    for (struct py_value *item; (item = py_next(py, &cursor));)
        py_dict_set(py, set, item, py_none());
    return set;
}

bool py_is_subset(struct py *py, struct py_value *a, struct py_value *b) {
    for (int i = 0; i < a->table.count; i++)
        if (!py_dict_get(py, b, a->table.entries[i].key))
            return false;
    return true;
}

/* Adds the keys of `from`: those that `other` has too if `shared`, and the rest if `alone`. */
static void add_keys(struct py *py, struct py_value *set, struct py_value *from,
                     struct py_value *other, bool shared, bool alone) {
    for (int i = 0; i < from->table.count; i++) {
        struct py_value *key = from->table.entries[i].key;
        if (py_dict_get(py, other, key) ? shared : alone)
            py_dict_set(py, set, key, py_none());
    }
}

struct py_value *py_set_binary(struct py *py, enum py_operator op, struct py_value *a,
                               struct py_value *b) {
    if (op != PY_OP_BIT_OR && op != PY_OP_BIT_AND && op != PY_OP_BIT_XOR && op != PY_OP_SUB)
        return NULL;
    struct py_value *set = py_set(py);
    add_keys(py, set, a, b, op == PY_OP_BIT_OR || op == PY_OP_BIT_AND, op != PY_OP_BIT_AND);
    add_keys(py, set, b, a, false, op == PY_OP_BIT_OR || op == PY_OP_BIT_XOR);
    set->table.frozen = a->table.frozen;
    return set;
}
