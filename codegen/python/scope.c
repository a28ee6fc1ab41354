/* Scopes: an array of slots, with an index beside it once a search through them would be slow. */
#include "codegen/python/internal.h"

enum {
    LARGEST_UNINDEXED = 8
};

/* The index has two cells for each slot of capacity, and a cell holds a slot's number plus one. */
static int *index_cell(const struct py_scope *scope, const char *name) {
    uint64_t mask = 2 * (uint64_t)scope->capacity - 1;
    for (uint64_t i = hash_bytes(name, strlen(name));; i++) {
        int *cell = &scope->index[i & mask];
        if (!*cell || same_name(scope->slots[*cell - 1].name, name))
            return cell;
    }
}

int py_scope_find(const struct py_scope *scope, const char *name) {
    if (scope->index)
        return *index_cell(scope, name) - 1;
    for (int i = 0; i < scope->count; i++)
        if (same_name(scope->slots[i].name, name))
            return i;
    return -1;
}

struct py_value *py_scope_get(const struct py_scope *scope, const char *name) {
    int slot = py_scope_find(scope, name);
    return slot < 0 ? NULL : scope->slots[slot].value;
}

/* Moves the scope to new arrays. `capacity` is a power of two, or 0. */
static void move(struct py *py, struct py_scope *scope, int capacity) {
    struct py_scope moved = *scope;
    moved.capacity = capacity;
    moved.slots = NEW_ARRAY(py->arena, struct py_slot, capacity);
    moved.index = capacity > LARGEST_UNINDEXED ? NEW_ARRAY(py->arena, int, 2 * capacity) : NULL;
    for (int i = 0; i < scope->count; i++) {
        moved.slots[i] = scope->slots[i];
        if (moved.index)
            *index_cell(&moved, moved.slots[i].name) = i + 1;
    }
    *scope = moved;
}

void py_scope_set(struct py *py, struct py_scope *scope, const char *name, struct py_value *value) {
    int slot = py_scope_find(scope, name);
    if (slot < 0) {
        if (scope->count == scope->capacity)
            move(py, scope, scope->capacity ? 2 * scope->capacity : 4);
        slot = scope->count++;
        scope->slots[slot].name = name;
        if (scope->index)
            *index_cell(scope, name) = slot + 1;
    }
    scope->slots[slot].value = value;
}

struct py_scope py_new_scope(const struct py *py) {
    return (struct py_scope){.epoch = py->epoch,
                             .maker = py->at.attempt ? py->at.attempt->unit : NULL};
}

static void note_former_value(struct py *py, struct py_scope *scope, const char *name) {
    struct py_attempt *attempt = py->at.attempt;
    struct py_value *value = py_scope_get(scope, name);
    py_scope_set(py, scope, name, value); /* so that it has a slot */
    int slot = py_scope_find(scope, name);
    uintptr_t key[] = {(uintptr_t)scope, (uintptr_t)slot};
    void **noted = map_slot(py->arena, &attempt->noted, key, sizeof key);
    if (!*noted)
        PUSH(py->arena, attempt->formers, (struct py_former){scope, slot, value});
    *noted = scope;
}

void py_take_back(const struct py_attempt *attempt) {
    for (int i = 0; i < attempt->formers.count; i++) {
        struct py_former former = attempt->formers.items[i];
        former.scope->slots[former.slot].value = former.value;
    }
}

void py_scope_change(struct py *py, struct py_scope *scope, const char *name,
                     struct py_value *value) {
    if (py_is_older(py, scope->epoch)) {
        py_save_for_undo(py, scope, sizeof *scope);
        move(py, scope, scope->capacity);
        scope->epoch = py->epoch;
    }
    if (py_is_lasting(py) && py->at.attempt && scope->maker != py->at.attempt->unit)
        note_former_value(py, scope, name);
    py_scope_set(py, scope, name, value);
}

struct py_snapshot py_scope_save(struct py *py, const struct py_scope *scope) {
    struct py_snapshot snapshot = {NEW_ARRAY(py->arena, struct py_value *, scope->count),
                                   scope->count};
    for (int i = 0; i < scope->count; i++)
        snapshot.values[i] = scope->slots[i].value;
    return snapshot;
}

void py_scope_restore(struct py_scope *scope, struct py_snapshot snapshot) {
    for (int i = 0; i < scope->count; i++)
        scope->slots[i].value = i < snapshot.count ? snapshot.values[i] : NULL;
}

struct py_value *py_scope_to_dict(struct py *py, const struct py_scope *scope) {
    struct py_value *dict = py_dict(py);
    for (int i = 0; i < scope->count; i++)
        if (scope->slots[i].value)
            py_dict_set_string(py, dict, scope->slots[i].name, scope->slots[i].value);
    return dict;
}
