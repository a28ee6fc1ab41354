/* Expressions. Assignment targets are parsed as expressions, and checked afterwards. */
#include "base/map.h"
#include "codegen/python/parser.h"

enum precedence {
    NOT_AN_OPERATOR,
    BIT_OR_LEVEL,
    BIT_XOR_LEVEL,
    BIT_AND_LEVEL,
    SHIFT_LEVEL,
    SUM_LEVEL,
    PRODUCT_LEVEL,
    POWER_LEVEL
};

static const struct {
    enum py_operator binary;
    enum precedence precedence;
    enum py_operator unary, comparison;
} operators[TOKEN_KIND_COUNT] = {
    [TOKEN_BAR] = {.binary = PY_OP_BIT_OR, BIT_OR_LEVEL},
    [TOKEN_CARET] = {.binary = PY_OP_BIT_XOR, BIT_XOR_LEVEL},
    [TOKEN_AMPERSAND] = {.binary = PY_OP_BIT_AND, BIT_AND_LEVEL},
    [TOKEN_LSHIFT] = {.binary = PY_OP_LSHIFT, SHIFT_LEVEL},
    [TOKEN_RSHIFT] = {.binary = PY_OP_RSHIFT, SHIFT_LEVEL},
    [TOKEN_PLUS] = {.binary = PY_OP_ADD, SUM_LEVEL, .unary = PY_OP_POS},
    [TOKEN_MINUS] = {.binary = PY_OP_SUB, SUM_LEVEL, .unary = PY_OP_NEG},
    [TOKEN_STAR] = {.binary = PY_OP_MUL, PRODUCT_LEVEL},
    [TOKEN_AT] = {.binary = PY_OP_MATMUL, PRODUCT_LEVEL},
    [TOKEN_SLASH] = {.binary = PY_OP_DIV, PRODUCT_LEVEL},
    [TOKEN_SLASH_SLASH] = {.binary = PY_OP_FLOOR_DIV, PRODUCT_LEVEL},
    [TOKEN_PERCENT] = {.binary = PY_OP_MOD, PRODUCT_LEVEL},
    [TOKEN_STAR_STAR] = {.binary = PY_OP_POW, POWER_LEVEL},
    [TOKEN_TILDE] = {.unary = PY_OP_INVERT},
    [TOKEN_EQ] = {.comparison = PY_OP_EQ},
    [TOKEN_NE] = {.comparison = PY_OP_NE},
    [TOKEN_LT] = {.comparison = PY_OP_LT},
    [TOKEN_LE] = {.comparison = PY_OP_LE},
    [TOKEN_GT] = {.comparison = PY_OP_GT},
    [TOKEN_GE] = {.comparison = PY_OP_GE},
    [TOKEN_IN] = {.comparison = PY_OP_IN},
    [TOKEN_IS] = {.comparison = PY_OP_IS},
    [TOKEN_NOT] = {.comparison = PY_OP_NOT_IN},
};

enum py_operator parser_binary_operator(enum token_kind kind) {
    return operators[kind].binary;
}

static struct py_node *parse_or(struct parser *p);

/* Takes the next token, and makes a node that holds what follows it. */
static struct py_node *parse_prefixed(struct parser *p, enum py_node_kind kind,
                                      struct py_node *(*parse_value)(struct parser *)) {
    struct py_node *node = parser_start(p, kind, p->token++);
    parser_enter(p);
    node->value = parse_value(p);
    parser_leave(p);
    return parser_finish(p, node);
}

/* ---- Lists without brackets, and targets ---- */

static bool ends_bare_tuple(const struct parser *p) {
    switch (p->token->kind) {
    case TOKEN_NEWLINE:
    case TOKEN_SEMICOLON:
    case TOKEN_COLON:
    case TOKEN_ASSIGN:
    case TOKEN_UPDATE:
    case TOKEN_IN:
    case TOKEN_IF:
    case TOKEN_BANG:
    case TOKEN_RIGHT_PAREN:
    case TOKEN_RIGHT_BRACE:
        return true;
    default:
        return false;
    }
}

struct py_node *parse_bare_tuple(struct parser *p, struct py_node *(*parse_item)(struct parser *)) {
    const struct token *first = p->token;
    struct py_node *item = parse_item(p);
    if (!parser_sees(p, TOKEN_COMMA)) {
        if (item->kind == NODE_STARRED)
            parser_fail(p, first, "a starred expression must be in a list or a tuple");
        return item;
    }
    struct py_node *tuple = parser_start(p, NODE_TUPLE, first);
    parser_add(p, tuple, item);
    while (parser_accept(p, TOKEN_COMMA) && !ends_bare_tuple(p))
        parser_add(p, tuple, parse_item(p));
    return parser_finish(p, tuple);
}

static struct py_node *parse_starred_or_plain(struct parser *p) {
    if (parser_sees(p, TOKEN_STAR))
        return parse_prefixed(p, NODE_STARRED, parse_arithmetic);
    return parse_expression(p);
}

struct py_node *parse_starred_or_named(struct parser *p) {
    return parser_sees(p, TOKEN_STAR) ? parse_starred_or_plain(p) : parse_named_expression(p);
}

struct py_node *parse_expression_list(struct parser *p) {
    return parse_bare_tuple(p, parse_starred_or_plain);
}

struct py_node *parse_yield_or_list(struct parser *p) {
    if (!parser_sees(p, TOKEN_YIELD))
        return parse_expression_list(p);
    struct py_node *node = parser_start(p, NODE_YIELD, p->token++);
    if (parser_accept(p, TOKEN_FROM)) {
        node->kind = NODE_YIELD_FROM;
        node->value = parse_expression(p);
    } else if (!ends_bare_tuple(p)) {
        node->value = parse_expression_list(p);
    }
    return parser_finish(p, node);
}

void parser_check_target(const struct py_node *target, const char *verb) {
    if (target->kind == NODE_NAME || target->kind == NODE_ATTRIBUTE ||
        target->kind == NODE_SUBSCRIPT)
        return;
    if (target->kind != NODE_TUPLE && target->kind != NODE_LIST)
        py_node_fail(KILN_ERROR_SYNTAX, target, "cannot %s this %s", verb,
                     py_node_name(target->kind));
    int stars = 0;
    for (int i = 0; i < target->count; i++) {
        const struct py_node *item = target->items[i];
        if (item->kind == NODE_STARRED && ++stars > 1)
            py_node_fail(KILN_ERROR_SYNTAX, item, "only one target can be starred");
        parser_check_target(item->kind == NODE_STARRED ? item->value : item, verb);
    }
}

static struct py_node *parse_unchecked_target(struct parser *p) {
    return parser_sees(p, TOKEN_STAR) ? parse_starred_or_plain(p) : parse_arithmetic(p);
}

struct py_node *parse_target(struct parser *p) {
    struct py_node *target = parse_arithmetic(p);
    parser_check_target(target, "assign to");
    return target;
}

struct py_node *parse_target_list(struct parser *p) {
    struct py_node *target = parse_bare_tuple(p, parse_unchecked_target);
    parser_check_target(target, "assign to");
    return target;
}

/* ---- Displays and comprehensions ---- */

static bool sees_clause(const struct parser *p) {
    return parser_sees(p, TOKEN_FOR) || parser_sees(p, TOKEN_ASYNC);
}

static void parse_clauses(struct parser *p, struct py_node *node, const struct py_node *value) {
    if (value->kind == NODE_STARRED)
        py_node_fail(KILN_ERROR_SYNTAX, value, "a comprehension cannot unpack its item");
    node->value = value;
    while (sees_clause(p)) {
        struct py_node *clause = parser_start(p, NODE_CLAUSE, p->token);
        clause->is_async = parser_accept(p, TOKEN_ASYNC);
        parser_expect(p, TOKEN_FOR);
        clause->target = parse_target_list(p);
        parser_expect(p, TOKEN_IN);
        clause->iterable = parse_or(p);
        while (parser_accept(p, TOKEN_IF))
            parser_add(p, clause, parse_or(p));
        parser_add(p, node, parser_finish(p, clause));
    }
}

/* The rest of a tuple, list or set whose first item, if it has one, is already read. */
static struct py_node *parse_display(struct parser *p, struct py_node *node,
                                     const struct py_node *first, enum py_node_kind comprehension,
                                     enum token_kind closer) {
    if (first && sees_clause(p)) {
        node->kind = comprehension;
        parse_clauses(p, node, first);
    } else if (first) {
        parser_add(p, node, first);
        while (parser_continues(p, closer))
            parser_add(p, node, parse_starred_or_named(p));
    }
    parser_expect(p, closer);
    return parser_finish(p, node);
}

static struct py_node *parse_parentheses(struct parser *p) {
    const struct token *open = p->token++;
    struct py_node *first = NULL;
    if (parser_sees(p, TOKEN_YIELD)) {
        first = parse_yield_or_list(p);
        parser_expect(p, TOKEN_RIGHT_PAREN);
        return first;
    }
    if (!parser_sees(p, TOKEN_RIGHT_PAREN)) {
        first = parse_starred_or_named(p);
        if (parser_accept(p, TOKEN_RIGHT_PAREN)) {
            if (first->kind == NODE_STARRED)
                parser_fail(p, open + 1, "a starred expression must be in a list or a tuple");
            return first;
        }
    }
    return parse_display(p, parser_start(p, NODE_TUPLE, open), first, NODE_GENERATOR,
                         TOKEN_RIGHT_PAREN);
}

static struct py_node *parse_brackets(struct parser *p) {
    struct py_node *node = parser_start(p, NODE_LIST, p->token++);
    struct py_node *first = parser_sees(p, TOKEN_RIGHT_BRACKET) ? NULL : parse_starred_or_named(p);
    return parse_display(p, node, first, NODE_LIST_COMP, TOKEN_RIGHT_BRACKET);
}

/* `key` is NULL unless the caller had to read it to know that this is a dict. */
static struct py_node *parse_pair(struct parser *p, const struct token *first,
                                  const struct py_node *key) {
    if (!key && parser_sees(p, TOKEN_STAR_STAR))
        return parse_prefixed(p, NODE_PAIR, parse_arithmetic);
    struct py_node *pair = parser_start(p, NODE_PAIR, first);
    pair->key = key ? key : parse_expression(p);
    parser_expect(p, TOKEN_COLON);
    pair->value = parse_expression(p);
    return parser_finish(p, pair);
}

static struct py_node *parse_braces(struct parser *p) {
    struct py_node *node = parser_start(p, NODE_DICT, p->token++);
    if (parser_accept(p, TOKEN_RIGHT_BRACE))
        return parser_finish(p, node);
    const struct token *first = p->token;
    struct py_node *key = parser_sees(p, TOKEN_STAR_STAR) ? NULL : parse_starred_or_named(p);
    if (key && (key->kind == NODE_STARRED || !parser_sees(p, TOKEN_COLON))) {
        node->kind = NODE_SET;
        return parse_display(p, node, key, NODE_SET_COMP, TOKEN_RIGHT_BRACE);
    }
    struct py_node *pair = parse_pair(p, first, key);
    if (key && sees_clause(p)) {
        node->kind = NODE_DICT_COMP;
        node->key = key;
        parse_clauses(p, node, pair->value);
    } else {
        parser_add(p, node, pair);
        while (parser_continues(p, TOKEN_RIGHT_BRACE))
            parser_add(p, node, parse_pair(p, p->token, NULL));
    }
    parser_expect(p, TOKEN_RIGHT_BRACE);
    return parser_finish(p, node);
}

static struct py_node *parse_constant(struct parser *p, enum py_node_kind kind, bool value) {
    struct py_node *node = parser_start(p, kind, p->token++);
    node->integer = value;
    return parser_finish(p, node);
}

struct py_node *parse_atom(struct parser *p) {
    switch (p->token->kind) {
    case TOKEN_NAME:
        return parse_name(p);
    case TOKEN_NUMBER:
        return parse_number(p);
    case TOKEN_STRING:
    case TOKEN_FSTRING_START:
        return parse_strings(p);
    case TOKEN_TRUE:
    case TOKEN_FALSE:
        return parse_constant(p, NODE_BOOL, parser_sees(p, TOKEN_TRUE));
    case TOKEN_NONE:
        return parse_constant(p, NODE_NONE, false);
    case TOKEN_ELLIPSIS:
        return parse_constant(p, NODE_ELLIPSIS, false);
    case TOKEN_LEFT_PAREN:
        return parse_parentheses(p);
    case TOKEN_LEFT_BRACKET:
        return parse_brackets(p);
    case TOKEN_LEFT_BRACE:
        return parse_braces(p);
    default:
        parser_fail_expected(p, "an expression");
    }
}

/* ---- Calls and subscripts ---- */

static void check_unique(struct parser *p, struct map *seen, const struct py_node *node) {
    void **slot = map_slot(&p->scratch, seen, node->text, node->length);
    if (*slot)
        py_node_fail(KILN_ERROR_SYNTAX, node, "the %s '%s' is repeated", py_node_name(node->kind),
                     node->text);
    *slot = seen;
}

static struct py_node *parse_argument(struct parser *p, bool is_first) {
    const struct token *first = p->token;
    if (parser_sees(p, TOKEN_STAR))
        return parse_prefixed(p, NODE_STARRED, parse_expression);
    if (parser_sees(p, TOKEN_STAR_STAR))
        return parse_prefixed(p, NODE_KEYWORD, parse_expression);
    if (parser_sees(p, TOKEN_NAME) && first[1].kind == TOKEN_ASSIGN) {
        struct py_node *keyword = parser_start(p, NODE_KEYWORD, first);
        parser_take_name(p, keyword);
        p->token++;
        keyword->value = parse_expression(p);
        return parser_finish(p, keyword);
    }
    struct py_node *value = parse_named_expression(p);
    if (!sees_clause(p))
        return value;
    struct py_node *generator = parser_start(p, NODE_GENERATOR, first);
    parse_clauses(p, generator, value);
    if (!is_first || !parser_sees(p, TOKEN_RIGHT_PAREN))
        parser_fail(p, first, "a generator beside other arguments needs its own parentheses");
    return parser_finish(p, generator);
}

void parse_arguments(struct parser *p, struct py_node *node) {
    struct map keywords = {0};
    bool after_double_star = false;
    bool more = !parser_sees(p, TOKEN_RIGHT_PAREN);
    for (; more; more = parser_continues(p, TOKEN_RIGHT_PAREN)) {
        const struct py_node *argument = parse_argument(p, node->count == 0);
        if (argument->kind == NODE_KEYWORD && argument->text)
            check_unique(p, &keywords, argument);
        else if (argument->kind == NODE_KEYWORD)
            after_double_star = true;
        else if (after_double_star || (keywords.count && argument->kind != NODE_STARRED))
            py_node_fail(KILN_ERROR_SYNTAX, argument,
                         "a positional argument cannot follow a keyword argument");
        parser_add(p, node, argument);
    }
    p->token++;
}

static struct py_node *parse_slice_part(struct parser *p) {
    bool is_absent = parser_sees(p, TOKEN_COLON) || parser_sees(p, TOKEN_COMMA) ||
                     parser_sees(p, TOKEN_RIGHT_BRACKET);
    return is_absent ? NULL : parse_expression(p);
}

static struct py_node *parse_slice(struct parser *p) {
    const struct token *first = p->token;
    if (parser_sees(p, TOKEN_STAR))
        return parse_prefixed(p, NODE_STARRED, parse_expression);
    struct py_node *lower = parser_sees(p, TOKEN_COLON) ? NULL : parse_named_expression(p);
    if (lower && !parser_sees(p, TOKEN_COLON))
        return lower;
    p->token++;
    struct py_node *slice = parser_start(p, NODE_SLICE, first);
    slice->lower = lower;
    slice->upper = parse_slice_part(p);
    if (parser_accept(p, TOKEN_COLON))
        slice->step = parse_slice_part(p);
    return parser_finish(p, slice);
}

static struct py_node *parse_index(struct parser *p) {
    const struct token *first = p->token;
    struct py_node *index = parse_slice(p);
    if (!parser_sees(p, TOKEN_COMMA) && index->kind != NODE_STARRED)
        return index;
    struct py_node *tuple = parser_start(p, NODE_TUPLE, first);
    parser_add(p, tuple, index);
    while (parser_continues(p, TOKEN_RIGHT_BRACKET))
        parser_add(p, tuple, parse_slice(p));
    return parser_finish(p, tuple);
}

static struct py_node *parse_primary(struct parser *p) {
    const struct token *first = p->token;
    struct py_node *value = parse_atom(p);
    for (;;) {
        struct py_node *node = NULL;
        if (parser_accept(p, TOKEN_DOT)) {
            node = parser_start(p, NODE_ATTRIBUTE, first);
            node->value = value;
            parser_take_name(p, node);
        } else if (parser_accept(p, TOKEN_LEFT_PAREN)) {
            node = parser_start(p, NODE_CALL, first);
            node->callee = value;
            parse_arguments(p, node);
        } else if (parser_accept(p, TOKEN_LEFT_BRACKET)) {
            node = parser_start(p, NODE_SUBSCRIPT, first);
            node->value = value;
            node->index = parse_index(p);
            parser_expect(p, TOKEN_RIGHT_BRACKET);
        } else {
            return value;
        }
        value = parser_finish(p, node);
    }
}

/* ---- Operators ---- */

static struct py_node *parse_binary(struct parser *p, enum precedence loosest);

/* A power binds tighter than a sign on its left, and looser than one on its right. */
static struct py_node *parse_power(struct parser *p) {
    return parse_binary(p, POWER_LEVEL);
}

static struct py_node *parse_operand(struct parser *p) {
    enum py_operator op = operators[p->token->kind].unary;
    if (op) {
        struct py_node *node = parse_prefixed(p, NODE_UNARY, parse_power);
        node->op = op;
        return node;
    }
    if (parser_sees(p, TOKEN_AWAIT))
        return parse_prefixed(p, NODE_AWAIT, parse_primary);
    return parse_primary(p);
}

static struct py_node *parse_binary(struct parser *p, enum precedence loosest) {
    const struct token *first = p->token;
    struct py_node *left = parse_operand(p);
    while (operators[p->token->kind].precedence >= loosest) {
        enum precedence precedence = operators[p->token->kind].precedence;
        struct py_node *node = parser_start(p, NODE_BINARY, first);
        node->op = operators[p->token++->kind].binary;
        node->left = left;
        parser_enter(p);
        node->right = parse_binary(p, precedence == POWER_LEVEL ? precedence : precedence + 1);
        parser_leave(p);
        left = parser_finish(p, node);
    }
    return left;
}

struct py_node *parse_arithmetic(struct parser *p) {
    return parse_binary(p, BIT_OR_LEVEL);
}

static struct py_node *parse_comparison(struct parser *p) {
    const struct token *first = p->token;
    struct py_node *left = parse_arithmetic(p);
    if (!operators[p->token->kind].comparison)
        return left;
    struct py_node *node = parser_start(p, NODE_COMPARE, first);
    node->left = left;
    while (operators[p->token->kind].comparison) {
        struct py_node *link = parser_start(p, NODE_COMPARISON, p->token);
        link->op = operators[p->token++->kind].comparison;
        if (link->op == PY_OP_NOT_IN)
            parser_expect(p, TOKEN_IN);
        else if (link->op == PY_OP_IS && parser_accept(p, TOKEN_NOT))
            link->op = PY_OP_IS_NOT;
        link->right = parse_arithmetic(p);
        parser_add(p, node, parser_finish(p, link));
    }
    return parser_finish(p, node);
}

static struct py_node *parse_not(struct parser *p) {
    if (!parser_sees(p, TOKEN_NOT))
        return parse_comparison(p);
    struct py_node *node = parse_prefixed(p, NODE_UNARY, parse_not);
    node->op = PY_OP_NOT;
    return node;
}

static struct py_node *parse_bool_op(struct parser *p, enum token_kind word, enum py_operator op,
                                     struct py_node *(*parse_item)(struct parser *)) {
    const struct token *first = p->token;
    struct py_node *item = parse_item(p);
    if (!parser_sees(p, word))
        return item;
    struct py_node *node = parser_start(p, NODE_BOOL_OP, first);
    node->op = op;
    parser_add(p, node, item);
    while (parser_accept(p, word))
        parser_add(p, node, parse_item(p));
    return parser_finish(p, node);
}

static struct py_node *parse_and(struct parser *p) {
    return parse_bool_op(p, TOKEN_AND, PY_OP_AND, parse_not);
}

static struct py_node *parse_or(struct parser *p) {
    return parse_bool_op(p, TOKEN_OR, PY_OP_OR, parse_and);
}

static struct py_node *parse_conditional(struct parser *p) {
    const struct token *first = p->token;
    struct py_node *body = parse_or(p);
    if (!parser_accept(p, TOKEN_IF))
        return body;
    struct py_node *node = parser_start(p, NODE_IF_EXP, first);
    node->body = body;
    node->test = parse_or(p);
    parser_expect(p, TOKEN_ELSE);
    node->orelse = parse_expression(p);
    return parser_finish(p, node);
}

static struct py_node *parse_lambda(struct parser *p) {
    struct py_node *node = parser_start(p, NODE_LAMBDA, p->token++);
    parse_parameters(p, node, TOKEN_COLON);
    node->body = parse_expression(p);
    return parser_finish(p, node);
}

struct py_node *parse_expression(struct parser *p) {
    parser_enter(p);
    struct py_node *node = parser_sees(p, TOKEN_LAMBDA) ? parse_lambda(p) : parse_conditional(p);
    parser_leave(p);
    return node;
}

struct py_node *parse_named_expression(struct parser *p) {
    if (!parser_sees(p, TOKEN_NAME) || p->token[1].kind != TOKEN_WALRUS)
        return parse_expression(p);
    struct py_node *node = parser_start(p, NODE_NAMED, p->token);
    node->target = parse_name(p);
    p->token++;
    node->value = parse_expression(p);
    return parser_finish(p, node);
}

/* ---- Parameters ---- */

struct parameter_list {
    struct py_node *owner;
    struct map names;
    enum py_passing passing; /* of the next plain name */
    bool after_default, after_slash;
};

static void parse_parameter(struct parser *p, struct parameter_list *list,
                            enum py_passing passing) {
    struct py_node *parameter = parser_start(p, NODE_PARAMETER, p->token);
    parameter->passing = passing;
    parser_take_name(p, parameter);
    check_unique(p, &list->names, parameter);
    if (list->owner->kind != NODE_LAMBDA && parser_accept(p, TOKEN_COLON))
        parameter->annotation =
            passing == PY_VAR_POSITIONAL ? parse_starred_or_plain(p) : parse_expression(p);
    if (passing != PY_VAR_POSITIONAL && passing != PY_VAR_KEYWORD &&
        parser_accept(p, TOKEN_ASSIGN)) {
        parameter->value = parse_expression(p);
        list->after_default = true;
    } else if (passing == PY_POSITIONAL_OR_KEYWORD && list->after_default) {
        py_node_fail(KILN_ERROR_SYNTAX, parameter,
                     "'%s' needs a default, as a parameter before it has one", parameter->text);
    }
    parser_add(p, list->owner, parser_finish(p, parameter));
}

static void parse_slash(struct parser *p, struct parameter_list *list) {
    int count = list->owner->count;
    if (!count || list->after_slash || list->passing != PY_POSITIONAL_OR_KEYWORD)
        parser_fail(p, p->token, "'/' must come once, after a parameter and before '*'");
    p->token++;
    list->after_slash = true;
    for (int i = p->items.count - count; i < p->items.count; i++)
        ((struct py_node *)p->items.items[i])->passing = PY_POSITIONAL_ONLY;
}

static void parse_star(struct parser *p, struct parameter_list *list) {
    if (list->passing == PY_KEYWORD_ONLY)
        parser_fail(p, p->token, "only one parameter can be starred");
    p->token++;
    list->passing = PY_KEYWORD_ONLY;
    if (!parser_sees(p, TOKEN_COMMA) || p->token[1].kind != TOKEN_NAME)
        parse_parameter(p, list, PY_VAR_POSITIONAL);
}

void parse_parameters(struct parser *p, struct py_node *node, enum token_kind closer) {
    struct parameter_list list = {.owner = node, .passing = PY_POSITIONAL_OR_KEYWORD};
    for (bool more = !parser_sees(p, closer); more; more = parser_continues(p, closer)) {
        if (list.passing == PY_VAR_KEYWORD)
            parser_fail(p, p->token, "no parameter can follow one with '**'");
        if (parser_sees(p, TOKEN_SLASH)) {
            parse_slash(p, &list);
        } else if (parser_sees(p, TOKEN_STAR)) {
            parse_star(p, &list);
        } else {
            if (parser_accept(p, TOKEN_STAR_STAR))
                list.passing = PY_VAR_KEYWORD;
            parse_parameter(p, &list, list.passing);
        }
    }
    p->token++;
}
