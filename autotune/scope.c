#include "autotune/scope.h"

#include "autotune/argument.h"
#include "base/bits.h"

#include <string.h>

int scope_find(const struct scope *scope, const char *name) {
    for (int i = 0; i < scope->count; i++) {
        if (!strcmp(scope->names[i], name))
            return i;
    }
    return -1;
}

const kiln_arg *known_find(struct known known, const char *name) {
    for (int i = 0; i < known.count; i++) {
        if (!strcmp(known.values[i].name, name))
            return &known.values[i].value;
    }
    return NULL;
}

void known_hash(struct hasher *hasher, struct known known) {
    hasher_add_int(hasher, known.count);
    for (int i = 0; i < known.count; i++) {
        hasher_add_string(hasher, known.values[i].name);
        arg_hash(hasher, &known.values[i].value);
    }
}

static void spell(struct text *out, const struct py_node *dotted) {
    if (dotted->kind == NODE_ATTRIBUTE) {
        spell(out, dotted->value);
        text_add(out, ".");
    }
    text_add(out, dotted->text);
}

void scope_note_mentions(struct py *py, struct scope *scope, const struct py_node *node,
                         bool is_formula) {
    const struct py_node *root = node;
    while (root->kind == NODE_ATTRIBUTE)
        root = root->value;
    if (root->kind != NODE_NAME) {
        for (int i = 0; i < py_child_count(root); i++) {
            if (py_child(root, i))
                scope_note_mentions(py, scope, py_child(root, i), is_formula);
        }
        return;
    }
    if (is_formula && scope_find(scope, root->text) >= 0)
        return;
    struct text name = {.arena = py_arena(py)};
    spell(&name, node);
    if (map_get_string(&scope->is_mentioned, name.bytes))
        return;
    PUSH(&scope->arena, scope->mentions, arena_string(&scope->arena, name.bytes));
    map_put_string(&scope->arena, &scope->is_mentioned, name.bytes, scope);
}

kiln_status scope_run(struct scope *scope, void (*body)(struct py *py, void *data), void *data) {
    struct arena scratch = {0};
    kiln_status status = scope->run(scope->owner, &scratch, body, data);
    arena_release(&scratch);
    return status;
}

struct question scope_question(const struct scope *scope, const void *asker,
                               const kiln_arg *const *slots) {
    struct hasher hasher;
    hasher_start(&hasher);
    for (int i = 0; i < scope->count; i++) {
        if (!scope->fixed[i])
            arg_hash(&hasher, slots[i]);
    }
    struct digest digest = hasher_finish(&hasher);
    return (struct question){{(uintptr_t)asker, digest.low, digest.high}};
}

const void *scope_recall(const struct scope *scope, const struct question *question) {
    return memo_get(&scope->answers, question->words, COUNT_OF(question->words));
}

bool scope_can_remember(const struct scope *scope) {
    return scope->answers.count < SCOPE_MAX_ANSWERS;
}

void scope_remember(struct scope *scope, const struct question *question, const void *answer) {
    if (scope_can_remember(scope))
        memo_put_or_fail(&scope->answers, question->words, COUNT_OF(question->words),
                         (void *)answer);
}

const void *scope_kept(const struct scope *scope, struct digest content) {
    return memo_get(&scope->kept, (uint64_t[]){content.low, content.high}, 2);
}

void scope_keep(struct scope *scope, struct digest content, const void *copy) {
    memo_put_or_fail(&scope->kept, (uint64_t[]){content.low, content.high}, 2, (void *)copy);
}

void scope_release(struct scope *scope) {
    memo_release(&scope->answers, NULL);
    memo_release(&scope->kept, NULL);
    arena_release(&scope->arena);
}
