/* The patterns of a match statement. */
#include "codegen/python/parser.h"

static struct py_node *parse_pattern(struct parser *p);

/* NULL for the wildcard. */
static struct py_node *parse_capture(struct parser *p) {
    if (!parser_sees_word(p, "_"))
        return parse_name(p);
    p->token++;
    return NULL;
}

static struct py_node *parse_dotted_name(struct parser *p) {
    const struct token *first = p->token;
    struct py_node *value = parse_name(p);
    while (parser_accept(p, TOKEN_DOT)) {
        struct py_node *node = parser_start(p, NODE_ATTRIBUTE, first);
        node->value = value;
        parser_take_name(p, node);
        value = parser_finish(p, node);
    }
    return value;
}

static struct py_node *parse_signed_number(struct parser *p) {
    const struct token *first = p->token;
    bool is_negative = parser_accept(p, TOKEN_MINUS);
    if (!parser_sees(p, TOKEN_NUMBER))
        parser_fail_expected(p, "a pattern");
    if (!is_negative)
        return parse_number(p);
    struct py_node *node = parser_start(p, NODE_UNARY, first);
    node->op = PY_OP_NEG;
    node->value = parse_number(p);
    return parser_finish(p, node);
}

/* A literal, or a dotted name. */
static struct py_node *parse_value(struct parser *p) {
    const struct token *first = p->token;
    if (parser_sees(p, TOKEN_NAME))
        return parse_dotted_name(p);
    if (parser_sees(p, TOKEN_STRING) || parser_sees(p, TOKEN_NONE) || parser_sees(p, TOKEN_TRUE) ||
        parser_sees(p, TOKEN_FALSE))
        return parse_atom(p);
    struct py_node *real = parse_signed_number(p);
    if (!parser_sees(p, TOKEN_PLUS) && !parser_sees(p, TOKEN_MINUS))
        return real;
    struct py_node *sum = parser_start(p, NODE_BINARY, first);
    sum->left = real;
    sum->op = parser_binary_operator(p->token++->kind);
    sum->right = parse_signed_number(p);
    if (sum->right->kind != NODE_IMAGINARY)
        py_node_fail(KILN_ERROR_SYNTAX, sum->right, "expected an imaginary number");
    return parser_finish(p, sum);
}

static struct py_node *parse_sequence_item(struct parser *p) {
    if (!parser_sees(p, TOKEN_STAR))
        return parse_pattern(p);
    struct py_node *node = parser_start(p, NODE_MATCH_STAR, p->token++);
    node->target = parse_capture(p);
    return parser_finish(p, node);
}

static struct py_node *parse_sequence(struct parser *p, enum token_kind closer) {
    struct py_node *node = parser_start(p, NODE_MATCH_SEQUENCE, p->token++);
    for (bool more = !parser_sees(p, closer); more; more = parser_continues(p, closer)) {
        struct py_node *item = parse_sequence_item(p);
        bool is_grouped = closer == TOKEN_RIGHT_PAREN && !node->count;
        if (is_grouped && item->kind != NODE_MATCH_STAR && parser_accept(p, closer))
            return item;
        parser_add(p, node, item);
    }
    p->token++;
    return parser_finish(p, node);
}

static struct py_node *parse_mapping(struct parser *p) {
    struct py_node *node = parser_start(p, NODE_MATCH_MAPPING, p->token++);
    bool more = !parser_sees(p, TOKEN_RIGHT_BRACE);
    for (; more && !node->target; more = parser_continues(p, TOKEN_RIGHT_BRACE)) {
        if (parser_accept(p, TOKEN_STAR_STAR)) {
            node->target = parse_name(p);
            continue;
        }
        struct py_node *pair = parser_start(p, NODE_PAIR, p->token);
        pair->key = parse_value(p);
        parser_expect(p, TOKEN_COLON);
        pair->value = parse_pattern(p);
        parser_add(p, node, parser_finish(p, pair));
    }
    parser_expect(p, TOKEN_RIGHT_BRACE);
    return parser_finish(p, node);
}

static void parse_class_items(struct parser *p, struct py_node *node) {
    bool after_keyword = false;
    bool more = !parser_sees(p, TOKEN_RIGHT_PAREN);
    for (; more; more = parser_continues(p, TOKEN_RIGHT_PAREN)) {
        after_keyword |= p->token[1].kind == TOKEN_ASSIGN;
        if (!after_keyword) {
            parser_add(p, node, parse_pattern(p));
            continue;
        }
        struct py_node *keyword = parser_start(p, NODE_KEYWORD, p->token);
        parser_take_name(p, keyword);
        parser_expect(p, TOKEN_ASSIGN);
        keyword->value = parse_pattern(p);
        parser_add(p, node, parser_finish(p, keyword));
    }
    p->token++;
}

static struct py_node *parse_closed_pattern(struct parser *p) {
    if (parser_sees(p, TOKEN_LEFT_PAREN))
        return parse_sequence(p, TOKEN_RIGHT_PAREN);
    if (parser_sees(p, TOKEN_LEFT_BRACKET))
        return parse_sequence(p, TOKEN_RIGHT_BRACKET);
    if (parser_sees(p, TOKEN_LEFT_BRACE))
        return parse_mapping(p);
    struct py_node *node = parser_start(p, NODE_MATCH_VALUE, p->token);
    bool is_named = parser_sees(p, TOKEN_NAME);
    if (is_named && p->token[1].kind != TOKEN_DOT && p->token[1].kind != TOKEN_LEFT_PAREN) {
        node->kind = NODE_MATCH_AS;
        node->target = parse_capture(p);
        return parser_finish(p, node);
    }
    struct py_node *value = parse_value(p);
    if (is_named && parser_accept(p, TOKEN_LEFT_PAREN)) {
        node->kind = NODE_MATCH_CLASS;
        node->callee = value;
        parse_class_items(p, node);
    } else {
        node->value = value;
    }
    return parser_finish(p, node);
}

static struct py_node *parse_pattern(struct parser *p) {
    const struct token *first = p->token;
    struct py_node *pattern = parse_closed_pattern(p);
    if (parser_sees(p, TOKEN_BAR)) {
        struct py_node *node = parser_start(p, NODE_MATCH_OR, first);
        parser_add(p, node, pattern);
        while (parser_accept(p, TOKEN_BAR))
            parser_add(p, node, parse_closed_pattern(p));
        pattern = parser_finish(p, node);
    }
    if (!parser_accept(p, TOKEN_AS))
        return pattern;
    struct py_node *node = parser_start(p, NODE_MATCH_AS, first);
    node->value = pattern;
    node->target = parse_name(p);
    return parser_finish(p, node);
}

struct py_node *parse_case_pattern(struct parser *p) {
    struct py_node *pattern = parse_bare_tuple(p, parse_sequence_item);
    if (pattern->kind == NODE_MATCH_STAR)
        py_node_fail(KILN_ERROR_SYNTAX, pattern, "a starred pattern must be in a sequence");
    if (pattern->kind == NODE_TUPLE)
        pattern->kind = NODE_MATCH_SEQUENCE;
    return pattern;
}
