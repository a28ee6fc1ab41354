/* Statements. Most functions here get a node that has taken its keyword, and fill it in. */
#include "codegen/python/parser.h"

#include <string.h>

static bool ends_statement(const struct parser *p) {
    return parser_sees(p, TOKEN_NEWLINE) || parser_sees(p, TOKEN_SEMICOLON);
}

/* ---- Imports ---- */

static void take_dotted_name(struct parser *p, struct py_node *node) {
    struct text path = {.arena = p->arena};
    do {
        parser_take_name(p, node);
        text_format(&path, "%s%s", path.length ? "." : "", node->text);
    } while (parser_accept(p, TOKEN_DOT));
    node->text = path.bytes;
    node->length = path.length;
}

static struct py_node *parse_alias(struct parser *p,
                                   void (*take_name)(struct parser *, struct py_node *)) {
    struct py_node *alias = parser_start(p, NODE_ALIAS, p->token);
    take_name(p, alias);
    if (parser_accept(p, TOKEN_AS))
        alias->target = parse_name(p);
    return parser_finish(p, alias);
}

static void parse_import(struct parser *p, struct py_node *node) {
    do
        parser_add(p, node, parse_alias(p, take_dotted_name));
    while (parser_accept(p, TOKEN_COMMA));
}

static void parse_import_from(struct parser *p, struct py_node *node) {
    while (parser_sees(p, TOKEN_DOT) || parser_sees(p, TOKEN_ELLIPSIS))
        node->integer += (uint64_t)p->token++->length;
    node->text = "";
    if (!node->integer || !parser_sees(p, TOKEN_IMPORT))
        take_dotted_name(p, node);
    parser_expect(p, TOKEN_IMPORT);
    if (parser_sees(p, TOKEN_STAR)) {
        struct py_node *all = parser_start(p, NODE_ALIAS, p->token++);
        all->text = "*";
        all->length = strlen(all->text);
        parser_add(p, node, parser_finish(p, all));
        return;
    }
    bool has_parentheses = parser_accept(p, TOKEN_LEFT_PAREN);
    do
        parser_add(p, node, parse_alias(p, parser_take_name));
    while (has_parentheses ? parser_continues(p, TOKEN_RIGHT_PAREN)
                           : parser_accept(p, TOKEN_COMMA));
    if (has_parentheses)
        p->token++;
}

/* ---- Simple statements ---- */

static void parse_pass(struct parser *p, struct py_node *node) {
    (void)p;
    (void)node;
}

static void parse_jump(struct parser *p, struct py_node *node) {
    if (!p->in_loop)
        py_node_fail(KILN_ERROR_SYNTAX, node, "'%s' is outside a loop", py_node_name(node->kind));
}

static void parse_return(struct parser *p, struct py_node *node) {
    if (!p->in_function)
        py_node_fail(KILN_ERROR_SYNTAX, node, "'return' is outside a function");
    if (!ends_statement(p))
        node->value = parse_expression_list(p);
}

static void parse_delete(struct parser *p, struct py_node *node) {
    do {
        struct py_node *target = parse_arithmetic(p);
        parser_check_target(target, "delete");
        parser_add(p, node, target);
    } while (parser_accept(p, TOKEN_COMMA) && !ends_statement(p));
}

static void parse_raise(struct parser *p, struct py_node *node) {
    if (ends_statement(p))
        return;
    node->value = parse_expression(p);
    if (parser_accept(p, TOKEN_FROM))
        node->cause = parse_expression(p);
}

static void parse_assert(struct parser *p, struct py_node *node) {
    node->test = parse_expression(p);
    if (parser_accept(p, TOKEN_COMMA))
        node->value = parse_expression(p);
}

static void parse_names(struct parser *p, struct py_node *node) {
    do
        parser_add(p, node, parse_name(p));
    while (parser_accept(p, TOKEN_COMMA));
}

static struct py_node *parse_type_parameter(struct parser *p) {
    struct py_node *parameter = parser_start(p, NODE_PARAMETER, p->token);
    if (parser_accept(p, TOKEN_STAR))
        parameter->passing = PY_VAR_POSITIONAL;
    else if (parser_accept(p, TOKEN_STAR_STAR))
        parameter->passing = PY_VAR_KEYWORD;
    parser_take_name(p, parameter);
    if (parser_accept(p, TOKEN_COLON))
        parameter->annotation = parse_expression(p);
    if (parser_accept(p, TOKEN_ASSIGN))
        parameter->value = parse_starred_or_named(p);
    return parser_finish(p, parameter);
}

static void take_generic_name(struct parser *p, struct py_node *node) {
    parser_take_name(p, node);
    if (!parser_sees(p, TOKEN_LEFT_BRACKET))
        return;
    struct py_node *group = parser_start(p, NODE_GROUP, p->token++);
    do
        parser_add(p, group, parse_type_parameter(p));
    while (parser_continues(p, TOKEN_RIGHT_BRACKET));
    p->token++;
    node->type_parameters = parser_finish(p, group);
}

static void parse_type_alias(struct parser *p, struct py_node *node) {
    take_generic_name(p, node);
    parser_expect(p, TOKEN_ASSIGN);
    node->value = parse_expression(p);
}

static void take_single_target(struct py_node *node, const struct py_node *target) {
    if (target->kind == NODE_TUPLE || target->kind == NODE_LIST)
        py_node_fail(KILN_ERROR_SYNTAX, target, "an %s needs a single target",
                     py_node_name(node->kind));
    parser_check_target(target, "assign to");
    node->target = target;
}

/* What follows the first expression says whether this is an assignment, and of which kind. */
static void parse_expression_statement(struct parser *p, struct py_node *node) {
    const struct py_node *first = parse_yield_or_list(p);
    if (parser_sees(p, TOKEN_UPDATE)) {
        node->kind = NODE_AUG_ASSIGN;
        take_single_target(node, first);
        node->op = parser_binary_operator(p->token++->operator_kind);
        node->value = parse_yield_or_list(p);
    } else if (parser_accept(p, TOKEN_COLON)) {
        node->kind = NODE_ANN_ASSIGN;
        take_single_target(node, first);
        node->annotation = parse_expression(p);
        if (parser_accept(p, TOKEN_ASSIGN))
            node->value = parse_yield_or_list(p);
    } else {
        node->value = first;
        while (parser_accept(p, TOKEN_ASSIGN)) {
            node->kind = NODE_ASSIGN;
            parser_check_target(node->value, "assign to");
            parser_add(p, node, node->value);
            node->value = parse_yield_or_list(p);
        }
    }
}

struct rule {
    enum py_node_kind kind;
    void (*parse)(struct parser *p, struct py_node *node);
};

static struct py_node *apply_rule(struct parser *p, struct rule rule) {
    struct py_node *node = parser_start(p, rule.kind, p->token++);
    rule.parse(p, node);
    return parser_finish(p, node);
}

static struct py_node *parse_simple_statement(struct parser *p) {
    static const struct rule rules[TOKEN_KIND_COUNT] = {
        [TOKEN_PASS] = {NODE_PASS, parse_pass},
        [TOKEN_BREAK] = {NODE_BREAK, parse_jump},
        [TOKEN_CONTINUE] = {NODE_CONTINUE, parse_jump},
        [TOKEN_RETURN] = {NODE_RETURN, parse_return},
        [TOKEN_DEL] = {NODE_DELETE, parse_delete},
        [TOKEN_RAISE] = {NODE_RAISE, parse_raise},
        [TOKEN_ASSERT] = {NODE_ASSERT, parse_assert},
        [TOKEN_GLOBAL] = {NODE_GLOBAL, parse_names},
        [TOKEN_NONLOCAL] = {NODE_NONLOCAL, parse_names},
        [TOKEN_IMPORT] = {NODE_IMPORT, parse_import},
        [TOKEN_FROM] = {NODE_IMPORT_FROM, parse_import_from},
    };
    if (rules[p->token->kind].parse)
        return apply_rule(p, rules[p->token->kind]);
    if (parser_sees_word(p, "type") && p->token[1].kind == TOKEN_NAME)
        return apply_rule(p, (struct rule){NODE_TYPE_ALIAS, parse_type_alias});
    struct py_node *node = parser_start(p, NODE_EXPRESSION, p->token);
    parse_expression_statement(p, node);
    return parser_finish(p, node);
}

static void parse_simple_line(struct parser *p, struct py_node *block) {
    do
        parser_add(p, block, parse_simple_statement(p));
    while (parser_accept(p, TOKEN_SEMICOLON) && !parser_sees(p, TOKEN_NEWLINE));
    parser_expect(p, TOKEN_NEWLINE);
}

/* ---- Compound statements ---- */

static struct py_node *parse_block(struct parser *p) {
    parser_expect(p, TOKEN_COLON);
    if (parser_accept(p, TOKEN_NEWLINE)) {
        if (!parser_accept(p, TOKEN_INDENT))
            parser_fail(p, p->token - 1, "expected an indented block after this line");
        return parse_statements(p, TOKEN_DEDENT);
    }
    struct py_node *block = parser_start(p, NODE_BLOCK, p->token);
    parse_simple_line(p, block);
    return parser_finish(p, block);
}

static struct py_node *parse_body(struct parser *p, bool in_function, bool in_loop) {
    bool was_in_function = p->in_function;
    bool was_in_loop = p->in_loop;
    p->in_function = in_function;
    p->in_loop = in_loop;
    struct py_node *body = parse_block(p);
    p->in_function = was_in_function;
    p->in_loop = was_in_loop;
    return body;
}

static struct py_node *parse_optional_block(struct parser *p, enum token_kind keyword) {
    return parser_accept(p, keyword) ? parse_block(p) : NULL;
}

static void parse_if(struct parser *p, struct py_node *node) {
    node->test = parse_named_expression(p);
    node->body = parse_block(p);
    if (!parser_sees(p, TOKEN_ELIF)) {
        node->orelse = parse_optional_block(p, TOKEN_ELSE);
        return;
    }
    struct py_node *rest = parser_start(p, NODE_BLOCK, p->token);
    parser_enter(p);
    parser_add(p, rest, apply_rule(p, (struct rule){NODE_IF, parse_if}));
    parser_leave(p);
    node->orelse = parser_finish(p, rest);
}

static void parse_while(struct parser *p, struct py_node *node) {
    node->test = parse_named_expression(p);
    node->body = parse_body(p, p->in_function, true);
    node->orelse = parse_optional_block(p, TOKEN_ELSE);
}

static void parse_for(struct parser *p, struct py_node *node) {
    node->target = parse_target_list(p);
    parser_expect(p, TOKEN_IN);
    node->iterable = parse_expression_list(p);
    node->body = parse_body(p, p->in_function, true);
    node->orelse = parse_optional_block(p, TOKEN_ELSE);
}

static int bracket_change(const struct token *token) {
    enum token_kind kind = token->kind;
    return (kind == TOKEN_LEFT_PAREN || kind == TOKEN_LEFT_BRACKET || kind == TOKEN_LEFT_BRACE) -
           (kind == TOKEN_RIGHT_PAREN || kind == TOKEN_RIGHT_BRACKET || kind == TOKEN_RIGHT_BRACE);
}

/* A parenthesis after `with` holds the items if it closes at the colon, and has nothing in it that
 * only an expression can have. */
static bool opens_with_items(const struct token *open) {
    if (open->kind != TOKEN_LEFT_PAREN || open[1].kind == TOKEN_RIGHT_PAREN)
        return false;
    const struct token *token = open + 1;
    for (int depth = 1; depth > 0; depth += bracket_change(token++)) {
        bool is_starred =
            token->kind == TOKEN_STAR && (token == open + 1 || token[-1].kind == TOKEN_COMMA);
        if (depth == 1 && (token->kind == TOKEN_FOR || token->kind == TOKEN_YIELD ||
                           token->kind == TOKEN_WALRUS || is_starred))
            return false;
    }
    return token->kind == TOKEN_COLON;
}

static void parse_with(struct parser *p, struct py_node *node) {
    bool has_parentheses = opens_with_items(p->token);
    p->token += has_parentheses;
    do {
        struct py_node *item = parser_start(p, NODE_WITH_ITEM, p->token);
        item->value = parse_expression(p);
        if (parser_accept(p, TOKEN_AS))
            item->target = parse_target(p);
        parser_add(p, node, parser_finish(p, item));
    } while (has_parentheses ? parser_continues(p, TOKEN_RIGHT_PAREN)
                             : parser_accept(p, TOKEN_COMMA));
    p->token += has_parentheses;
    node->body = parse_block(p);
}

static void parse_handler(struct parser *p, struct py_node *node) {
    if (parser_accept(p, TOKEN_STAR) || !parser_sees(p, TOKEN_COLON)) {
        node->value = parse_expression(p);
        if (parser_accept(p, TOKEN_AS))
            node->target = parse_name(p);
    }
    node->body = parse_block(p);
}

static void parse_try(struct parser *p, struct py_node *node) {
    node->body = parse_block(p);
    while (parser_sees(p, TOKEN_EXCEPT)) {
        enum py_node_kind kind = p->token[1].kind == TOKEN_STAR ? NODE_TRY_STAR : NODE_TRY;
        if (node->count && kind != node->kind)
            parser_fail(p, p->token, "one try cannot have both except and except*");
        node->kind = kind;
        parser_add(p, node, apply_rule(p, (struct rule){NODE_HANDLER, parse_handler}));
    }
    if (node->count)
        node->orelse = parse_optional_block(p, TOKEN_ELSE);
    node->finally = parse_optional_block(p, TOKEN_FINALLY);
    if (!node->count && !node->finally)
        parser_fail_expected(p, "'except' or 'finally'");
}

static void parse_case(struct parser *p, struct py_node *node) {
    node->pattern = parse_case_pattern(p);
    if (parser_accept(p, TOKEN_IF))
        node->guard = parse_named_expression(p);
    node->body = parse_block(p);
}

static void parse_match(struct parser *p, struct py_node *node) {
    node->value = parse_bare_tuple(p, parse_starred_or_named);
    parser_expect(p, TOKEN_COLON);
    parser_expect(p, TOKEN_NEWLINE);
    parser_expect(p, TOKEN_INDENT);
    do {
        if (!parser_sees_word(p, "case"))
            parser_fail_expected(p, "'case'");
        parser_add(p, node, apply_rule(p, (struct rule){NODE_CASE, parse_case}));
    } while (!parser_accept(p, TOKEN_DEDENT));
}

/* `match` is also an ordinary name, but no simple statement ends with a colon. */
static bool sees_match(const struct parser *p) {
    if (!parser_sees_word(p, "match"))
        return false;
    const struct token *last = p->token;
    while (last[1].kind != TOKEN_NEWLINE)
        last++;
    return last->kind == TOKEN_COLON;
}

static void parse_function(struct parser *p, struct py_node *node) {
    take_generic_name(p, node);
    parser_expect(p, TOKEN_LEFT_PAREN);
    parse_parameters(p, node, TOKEN_RIGHT_PAREN);
    if (parser_accept(p, TOKEN_ARROW))
        node->returns = parse_expression(p);
    node->body = parse_body(p, true, false);
}

static void parse_class(struct parser *p, struct py_node *node) {
    take_generic_name(p, node);
    if (parser_accept(p, TOKEN_LEFT_PAREN))
        parse_arguments(p, node);
    node->body = parse_body(p, false, false);
}

static struct py_node *parse_decorators(struct parser *p) {
    if (!parser_sees(p, TOKEN_AT))
        return NULL;
    struct py_node *group = parser_start(p, NODE_GROUP, p->token);
    while (parser_accept(p, TOKEN_AT)) {
        parser_add(p, group, parse_named_expression(p));
        parser_expect(p, TOKEN_NEWLINE);
    }
    return parser_finish(p, group);
}

/* NULL, with nothing taken, if the next statement is a simple one. */
static struct py_node *parse_compound_statement(struct parser *p) {
    static const struct rule rules[TOKEN_KIND_COUNT] = {
        [TOKEN_IF] = {NODE_IF, parse_if},          [TOKEN_WHILE] = {NODE_WHILE, parse_while},
        [TOKEN_FOR] = {NODE_FOR, parse_for},       [TOKEN_WITH] = {NODE_WITH, parse_with},
        [TOKEN_TRY] = {NODE_TRY, parse_try},       [TOKEN_DEF] = {NODE_FUNCTION, parse_function},
        [TOKEN_CLASS] = {NODE_CLASS, parse_class},
    };
    const struct py_node *decorators = parse_decorators(p);
    const struct token *first = p->token;
    bool is_async = parser_accept(p, TOKEN_ASYNC);
    struct rule rule =
        sees_match(p) ? (struct rule){NODE_MATCH, parse_match} : rules[p->token->kind];
    if (decorators && rule.kind != NODE_FUNCTION && rule.kind != NODE_CLASS)
        parser_fail_expected(p, "'def' or 'class'");
    if (is_async && rule.kind != NODE_FUNCTION && rule.kind != NODE_FOR && rule.kind != NODE_WITH)
        parser_fail_expected(p, "'def', 'for' or 'with'");
    if (!rule.parse)
        return NULL;
    p->token++;
    struct py_node *node = parser_start(p, rule.kind, first);
    node->is_async = is_async;
    node->decorators = decorators;
    rule.parse(p, node);
    return parser_finish(p, node);
}

struct py_node *parse_statements(struct parser *p, enum token_kind closer) {
    struct py_node *block = parser_start(p, NODE_BLOCK, p->token);
    if (parser_sees(p, TOKEN_END))
        return block;
    while (!parser_sees(p, closer)) {
        if (parser_sees(p, TOKEN_INDENT))
            parser_fail(p, p->token, "unexpected indentation");
        struct py_node *statement = parse_compound_statement(p);
        if (statement)
            parser_add(p, block, statement);
        else
            parse_simple_line(p, block);
    }
    parser_finish(p, block);
    p->token++;
    return block;
}
