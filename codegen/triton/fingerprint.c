/* What identifies a kernel's code, and places in it that survive a move. */
#include "base/bits.h"
#include "codegen/triton/describe.h"
#include "codegen/triton/language.h"

#include <string.h>

struct reach {
    struct arena *arena;
    tl_nodes functions;
};

static void note_function(void *data, const struct py_node *def) {
    struct reach *reach = data;
    PUSH(reach->arena, reach->functions, def);
}

/* The first node, parents before children, for which `visit` returns true. */
static const struct py_node *search(const struct py_node *node,
                                    bool (*visit)(const struct py_node *node, void *data),
                                    void *data) {
    const struct py_node *found = visit(node, data) ? node : NULL;
    for (int i = 0; !found && i < py_child_count(node); i++)
        if (py_child(node, i))
            found = search(py_child(node, i), visit, data);
    return found;
}

static const struct py_node *search_bodies(const struct tl_kernel *kernel,
                                           bool (*visit)(const struct py_node *node, void *data),
                                           void *data) {
    const struct py_node *found = NULL;
    for (int i = 0; !found && i < kernel->function_count; i++)
        found = search(kernel->functions[i]->body, visit, data);
    return found;
}

static bool hash_position(const struct py_node *node, void *hasher) {
    hasher_add_int(hasher, (int64_t)node->line << 32 | node->column);
    return false;
}

/* The language uses these on a kernel's behalf: `x.sum()` calls whatever tl.sum is. */
static struct py_value *changes_to_language(struct py *py) {
    static const char *const used[] = {"builtins", "triton.language", "triton.next_power_of_2",
                                       "torch._inductor.runtime.triton_helpers", "JITFunction"};
    struct py_value *changes = py_dict(py);
    for (int i = 0; i < COUNT_OF(used); i++)
        py_add_overrides(py, changes, used[i]);
    return changes;
}

void tl_take_fingerprint(struct py *py, struct tl_kernel *kernel) {
    struct reach reach = {.arena = py_arena(py)};
    struct hasher hasher;
    hasher_start(&hasher);
    kernel->is_covered =
        py_hash_reaching(py, tl_as_jit(kernel->jit)->function, &hasher, note_function, &reach);
    /* Only now have the statements that make such changes run. */
    kernel->is_covered &=
        py_hash_reaching(py, changes_to_language(py), &hasher, note_function, &reach);
    kernel->fingerprint = hasher_finish(&hasher);
    kernel->functions = reach.functions.items;
    kernel->function_count = reach.functions.count;
    for (int i = 0; i < kernel->function_count; i++) {
        hasher_add_string(&hasher, kernel->functions[i]->source->path);
        hash_position(kernel->functions[i], &hasher);
    }
    search_bodies(kernel, hash_position, &hasher);
    kernel->placed_fingerprint = hasher_finish(&hasher);
}

struct cursor {
    const char *path;
    int line, column;
    int32_t place;
};

/* Several nodes may start together, but then they do so however the code is spaced. */
static bool is_at_position(const struct py_node *node, void *data) {
    struct cursor *cursor = data;
    cursor->place++;
    return node->line == cursor->line && node->column == cursor->column &&
           strcmp(node->source->path, cursor->path) == 0;
}

int32_t tl_place_of(const struct tl_kernel *kernel, const char *path, int line, int column) {
    struct cursor cursor = {path, line, column, -1};
    return path && search_bodies(kernel, is_at_position, &cursor) ? cursor.place : -1;
}

static bool counts_down(const struct py_node *node, void *data) {
    (void)node;
    int32_t *left = data;
    return (*left)-- == 0;
}

const struct py_node *tl_node_at(const struct tl_kernel *kernel, int32_t place) {
    return place < 0 ? NULL : search_bodies(kernel, counts_down, &place);
}
