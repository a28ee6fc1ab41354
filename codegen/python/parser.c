#include "codegen/python/parser.h"

#include "base/bits.h"
#include "codegen/python/unicode.h"

#include <string.h>

void parser_fail(const struct parser *p, const struct token *at, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    error_set_list(KILN_ERROR_SYNTAX, format, arguments);
    va_end(arguments);
    py_source_fail(KILN_ERROR_SYNTAX, p->source, at->line, at->column, "%s", error_message());
}

/* NULL for a token that is best shown as it was written. */
static const char *token_description(const struct token *token) {
    switch (token->kind) {
    case TOKEN_END:
        return "the end of the file";
    case TOKEN_NEWLINE:
        return "the end of the line";
    case TOKEN_INDENT:
        return "an indented line";
    case TOKEN_DEDENT:
        return "the end of the block";
    case TOKEN_STRING:
    case TOKEN_FSTRING_START:
    case TOKEN_FSTRING_TEXT:
        return "a string";
    default:
        return NULL;
    }
}

void parser_fail_expected(const struct parser *p, const char *wanted) {
    const struct token *found = p->token;
    if (token_description(found))
        parser_fail(p, found, "expected %s, not %s", wanted, token_description(found));
    parser_fail(p, found, "expected %s, not '%.*s'", wanted, found->length, found->start);
}

void parser_expect(struct parser *p, enum token_kind kind) {
    if (parser_accept(p, kind))
        return;
    if (!py_token_spelling(kind))
        parser_fail_expected(p, token_description(&(struct token){.kind = (unsigned char)kind}));
    parser_fail_expected(p, arena_format(&p->scratch, "'%s'", py_token_spelling(kind)));
}

bool parser_sees_word(const struct parser *p, const char *word) {
    return parser_sees(p, TOKEN_NAME) && (size_t)p->token->length == strlen(word) &&
           memcmp(p->token->start, word, strlen(word)) == 0;
}

bool parser_continues(struct parser *p, enum token_kind closer) {
    if (!parser_accept(p, TOKEN_COMMA) && !parser_sees(p, closer))
        parser_fail_expected(p,
                             arena_format(&p->scratch, "',' or '%s'", py_token_spelling(closer)));
    return !parser_sees(p, closer);
}

static _Noreturn void fail_too_deep(const struct parser *p) {
    py_source_fail(KILN_ERROR_LIMIT, p->source, p->token[-1].line, p->token[-1].column,
                   "past the limit on the depth of a syntax tree (%d)", PY_MAX_TREE_DEPTH);
}

void parser_enter(struct parser *p) {
    if (++p->depth > PY_MAX_TREE_DEPTH)
        fail_too_deep(p);
}

void parser_leave(struct parser *p) {
    p->depth--;
}

struct py_node *parser_start(struct parser *p, enum py_node_kind kind, const struct token *first) {
    struct py_node *node = NEW(p->arena, struct py_node);
    node->kind = kind;
    node->source = p->source;
    node->line = first->line;
    node->column = first->column;
    return node;
}

void parser_add(struct parser *p, struct py_node *node, const struct py_node *item) {
    PUSH(&p->scratch, p->items, item);
    node->count++;
}

/* A node ends at its last visible token, not at the newlines and dedents that follow. */
static void set_end(const struct parser *p, struct py_node *node) {
    const struct token *last = p->token - 1;
    while (last->kind == TOKEN_NEWLINE || last->kind == TOKEN_DEDENT)
        last--;
    node->end_line = last->end_line;
    node->end_column = last->end_column;
}

struct py_node *parser_finish(struct parser *p, struct py_node *node) {
    set_end(p, node);
    if (node->count) {
        p->items.count -= node->count;
        node->items = arena_copy(p->arena, p->items.items + p->items.count, (size_t)node->count,
                                 sizeof(struct py_node *));
    }
    for (int i = 0; i < py_child_count(node); i++)
        if (py_child(node, i))
            node->depth = MAX(node->depth, py_child(node, i)->depth);
    if (++node->depth > PY_MAX_TREE_DEPTH)
        fail_too_deep(p);
    return node;
}

static bool is_ascii(const char *text, size_t length) {
    for (size_t i = 0; i < length; i++)
        if ((unsigned char)text[i] >= 0x80)
            return false;
    return true;
}

void parser_take_name(struct parser *p, struct py_node *node) {
    const struct token *name = p->token;
    if (!parser_accept(p, TOKEN_NAME))
        parser_fail_expected(p, "a name");
    size_t length = (size_t)name->length;
    node->text = is_ascii(name->start, length) ? arena_substring(p->arena, name->start, length)
                                               : unicode_normal_name(p->arena, name->start, length);
    node->length = strlen(node->text);
}

struct py_node *parse_name(struct parser *p) {
    struct py_node *node = parser_start(p, NODE_NAME, p->token);
    parser_take_name(p, node);
    return parser_finish(p, node);
}

/* ---- Entry points ---- */

struct parse {
    struct parser parser;
    struct py_node *(*parse_root)(struct parser *p);
    const struct py_node *root;
};

static void run_parse(void *data) {
    struct parse *parse = data;
    struct parser *p = &parse->parser;
    p->token = py_tokenize(&p->scratch, p->source);
    parse->root = parse->parse_root(p);
}

static const struct py_node *parse_source(struct arena *arena, const struct py_source *source,
                                          struct py_node *(*parse_root)(struct parser *p)) {
    struct parse parse = {{.arena = arena, .source = source}, parse_root, NULL};
    kiln_status status = protect(run_parse, &parse);
    arena_release(&parse.parser.scratch);
    if (status != KILN_OK)
        fail_with(status);
    return parse.root;
}

static struct py_node *parse_whole_module(struct parser *p) {
    return parse_statements(p, TOKEN_END);
}

static struct py_node *parse_whole_expression(struct parser *p) {
    parser_accept(p, TOKEN_INDENT);
    struct py_node *node = parse_expression_list(p);
    parser_expect(p, TOKEN_NEWLINE);
    parser_accept(p, TOKEN_DEDENT);
    parser_expect(p, TOKEN_END);
    return node;
}

const struct py_node *py_parse_module(struct arena *arena, const struct py_source *source) {
    return parse_source(arena, source, parse_whole_module);
}

const struct py_node *py_parse_expression(struct arena *arena, const struct py_source *source) {
    return parse_source(arena, source, parse_whole_expression);
}
