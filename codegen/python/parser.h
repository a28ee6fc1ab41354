/* What the parts of the parser share. It is recursive descent, with no backtracking.
 *
 * A node is made by parser_start, given its children, and closed by parser_finish. The items of
 * all open nodes wait on one stack, and move to an array of the right size when their node closes.
 */
#ifndef CODEGEN_PYTHON_PARSER_H
#define CODEGEN_PYTHON_PARSER_H

#include "codegen/python/ast.h"
#include "codegen/python/lexer.h"

struct parser {
    struct arena *arena; /* for the tree */
    struct arena scratch;
    const struct py_source *source;
    const struct token *token; /* the next one */
    VECTOR(const struct py_node *) items;
    int depth;
    bool in_function, in_loop;
};

static inline bool parser_sees(const struct parser *p, enum token_kind kind) {
    return p->token->kind == kind;
}

static inline bool parser_accept(struct parser *p, enum token_kind kind) {
    if (!parser_sees(p, kind))
        return false;
    p->token++;
    return true;
}

/* parser.c */
_Noreturn void parser_fail(const struct parser *p, const struct token *at, const char *format, ...)
    PRINTF_LIKE(3);
_Noreturn void parser_fail_expected(const struct parser *p, const char *wanted);
void parser_expect(struct parser *p, enum token_kind kind);
/* Whether the next token is a name spelled like this: a soft keyword. */
bool parser_sees_word(const struct parser *p, const char *word);
/* After an item of a list: takes its comma, and says whether another item comes before `closer`. */
bool parser_continues(struct parser *p, enum token_kind closer);
/* Goes around each recursion that no bracket or indentation bounds. */
void parser_enter(struct parser *p);
void parser_leave(struct parser *p);

struct py_node *parser_start(struct parser *p, enum py_node_kind kind, const struct token *first);
void parser_add(struct parser *p, struct py_node *node, const struct py_node *item);
struct py_node *parser_finish(struct parser *p, struct py_node *node);
/* Takes a name as the node's text. */
void parser_take_name(struct parser *p, struct py_node *node);
struct py_node *parse_name(struct parser *p);

/* parse_literal.c */
struct py_node *parse_number(struct parser *p);
/* Adjacent strings of any kind, joined. */
struct py_node *parse_strings(struct parser *p);

/* parse_expression.c, from the tightest to the loosest */
struct py_node *parse_atom(struct parser *p);
/* Stops before a comparison, and so before the `in` of a for. */
struct py_node *parse_arithmetic(struct parser *p);
struct py_node *parse_expression(struct parser *p);
struct py_node *parse_named_expression(struct parser *p);
struct py_node *parse_starred_or_named(struct parser *p);
/* A tuple without brackets, or the only item if there is no comma. */
struct py_node *parse_bare_tuple(struct parser *p, struct py_node *(*parse_item)(struct parser *));
struct py_node *parse_expression_list(struct parser *p);
struct py_node *parse_yield_or_list(struct parser *p);
struct py_node *parse_target(struct parser *p);
struct py_node *parse_target_list(struct parser *p);
void parser_check_target(const struct py_node *target, const char *verb);
enum py_operator parser_binary_operator(enum token_kind kind);
/* These two add items to `node`, up to and including the closing token. */
void parse_arguments(struct parser *p, struct py_node *node);
void parse_parameters(struct parser *p, struct py_node *node, enum token_kind closer);

/* parse_pattern.c */
struct py_node *parse_case_pattern(struct parser *p);

/* parse_statement.c: statements up to and including `closer`, as a BLOCK */
struct py_node *parse_statements(struct parser *p, enum token_kind closer);

#endif
