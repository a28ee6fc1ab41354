#include "codegen/python/ast.h"

const char *py_node_name(enum py_node_kind kind) {
#define AS_NAME(id, name) [NODE_##id] = (name),
    static const char *const names[] = {PY_NODE_KINDS(AS_NAME)};
#undef AS_NAME
    return names[kind];
}

const char *py_operator_spelling(enum py_operator op) {
#define AS_SPELLING(id, spelling) [PY_OP_##id] = (spelling),
    static const char *const spellings[] = {[PY_OP_NONE] = "", PY_OPERATORS(AS_SPELLING)};
#undef AS_SPELLING
    return spellings[op];
}

/* Each node's header says which slots, how many items and how much text follow it, so two different
 * trees never give the same stream of bytes. */
size_t py_node_hash(struct hasher *hasher, const struct py_node *node) {
    unsigned present = (node->text != NULL) | node->is_async << 1 | node->is_big << 2;
    for (int i = 0; i < PY_NODE_SLOTS; i++)
        present = present << 1 | (node->slots[i] != NULL);
    uint64_t header[] = {
        node->kind | node->op << 8 | node->passing << 16 | present << 24,
        (uint64_t)node->count << 32 | node->length,
        node->integer,
    };
    hasher_add(hasher, header, sizeof header);
    if (node->text)
        hasher_add(hasher, node->text, node->length);
    size_t size = sizeof header + node->length;
    for (int i = 0; i < py_child_count(node); i++)
        if (py_child(node, i))
            size += py_node_hash(hasher, py_child(node, i));
    return size;
}

void py_node_fail(kiln_status status, const struct py_node *node, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    error_set_list(status, format, arguments);
    va_end(arguments);
    py_source_fail(status, node->source, node->line, node->column, "%s", error_message());
}
