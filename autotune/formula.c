#include "autotune/formula.h"

#include "autotune/argument.h"
#include "autotune/mirror.h"
#include "base/bits.h"

#include <string.h>

/* ---- Texts ---- */

static const struct {
    const char *name, *value;
} helpers[] = {
    {"cdiv", "triton.cdiv"},   {"next_power_of_2", "triton.next_power_of_2"},
    {"tl", "triton.language"}, {"triton", "triton"},
    {"math", "math"},
};

struct py_frame *formula_frame(struct py *py, const struct scope *scope) {
    struct py_frame *frame = py_module_frame(py, scope->module);
    for (int i = 0; i < COUNT_OF(helpers); i++) {
        const char *path = helpers[i].value;
        struct py_value *value =
            strchr(path, '.') ? py_import_member(py, path) : py_import(py, path);
        py_scope_set(py, &frame->locals, helpers[i].name, value);
    }
    return frame;
}

static void check_names(struct py_frame *frame, const struct scope *scope,
                        const struct py_node *node, const char *const *options) {
    /* These bind names of their own, so their mistakes are left to the evaluator. */
    if (node->kind == NODE_LAMBDA || (node->kind >= NODE_LIST_COMP && node->kind <= NODE_DICT_COMP))
        return;
    for (int i = 0; i < py_child_count(node); i++) {
        if (py_child(node, i))
            check_names(frame, scope, py_child(node, i), options);
    }
    if (node->kind != NODE_NAME || scope_find(scope, node->text) >= 0)
        return;
    for (const char *const *option = options; option && *option; option++) {
        if (!strcmp(*option, node->text))
            return;
    }
    if (py_lookup(frame, node->text))
        return;
    struct py_suggestion suggestion = {.wanted = node->text};
    for (int i = 0; i < scope->count; i++)
        py_suggest(&suggestion, scope->names[i]);
    py_node_fail(KILN_ERROR_ARGUMENT, node, "the kernel has no parameter '%s'%s", node->text,
                 py_suggestion_text(frame->py, &suggestion));
}

const struct py_node *formula_parse(struct py *py, struct scope *scope, const char *what,
                                    const char *text, const char *const *options) {
    struct arena *arena = &scope->arena;
    text += strspn(text, " \t\n");
    if (!*text)
        return arena_copy(arena, &(struct py_node){.kind = NODE_TUPLE}, 1, sizeof(struct py_node));
    const char *path = arena_format(arena, "<%s>", what);
    const struct py_node *node =
        py_parse_expression(arena, py_source_decode(arena, path, text, strlen(text)));
    check_names(formula_frame(py, scope), scope, node, options);
    scope_note_mentions(py, scope, node, true);
    if (node->kind == NODE_TUPLE || node->kind == NODE_LIST)
        return node;
    struct py_node *tuple = NEW(arena, struct py_node);
    *tuple = (struct py_node){.kind = NODE_TUPLE, .count = 1};
    tuple->items = arena_copy(arena, &node, 1, sizeof node);
    return tuple;
}

static const char *place_in(const struct py_source *source, int line, int column) {
    const char *start = source->text;
    while (--line)
        start = strchr(start, '\n') + 1;
    return start + column - 1;
}

const char *formula_text(struct scope *scope, const struct py_node *expression) {
    const char *start = place_in(expression->source, expression->line, expression->column);
    const char *end = place_in(expression->source, expression->end_line, expression->end_column);
    return arena_substring(&scope->arena, start, (size_t)(end - start));
}

const char *formula_find_slot(const struct scope *scope, const struct py_node *expression,
                              const bool *test) {
    int slot = expression->kind == NODE_NAME ? scope_find(scope, expression->text) : -1;
    const char *found = slot >= 0 && test[slot] ? expression->text : NULL;
    for (int i = 0; !found && i < py_child_count(expression); i++) {
        if (py_child(expression, i))
            found = formula_find_slot(scope, py_child(expression, i), test);
    }
    return found;
}

/* ---- Compiling ---- */

struct formula formula_of_expression(struct py *py, struct scope *scope, struct known known,
                                     const struct py_node *expression) {
    const struct expr *code =
        expr_compile(&scope->arena, scope, known, formula_frame(py, scope), NULL, expression);
    return (struct formula){code ? *code : (struct expr){0}, scope, known, expression, NULL};
}

/* The expression that is all of a lambda, or of a def that only returns it. */
static const struct py_node *sole_result(const struct py_node *function) {
    if (function->kind == NODE_LAMBDA)
        return function->body;
    for (int i = 0; i < function->body->count; i++) {
        const struct py_node *statement = function->body->items[i];
        if (statement->kind != NODE_EXPRESSION || statement->value->kind != NODE_STRING)
            return statement->kind == NODE_RETURN ? statement->value : NULL;
    }
    return NULL;
}

static const struct expr *compile_function(struct py *py, struct scope *scope, struct known known,
                                           struct py_value *function) {
    const struct py_node *node = function->kind == PY_FUNCTION ? function->function->node : NULL;
    if (!node || !sole_result(node) || !node->count ||
        node->items[0]->passing > PY_POSITIONAL_OR_KEYWORD)
        return NULL;
    struct py_frame *frame = py_call_frame(py, function, NULL);
    for (int i = 1; i < node->count; i++) {
        if (!function->function->defaults[i])
            return NULL;
        py_scope_set(py, &frame->locals, node->items[i]->text, function->function->defaults[i]);
    }
    return expr_compile(&scope->arena, scope, known, frame, node->items[0]->text,
                        sole_result(node));
}

struct formula formula_of_function(struct py *py, struct scope *scope, struct known known,
                                   struct py_value *function) {
    const struct expr *code = compile_function(py, scope, known, function);
    return (struct formula){code ? *code : (struct expr){0}, scope, known, NULL, function};
}

struct formula formula_of_slot(struct scope *scope, int slot) {
    return (struct formula){.code = {EXPR_SLOT, .slot = slot}, .scope = scope};
}

struct formula formula_of_integer(int64_t integer) {
    return (struct formula){.code = {EXPR_CONSTANT, .constant = {KILN_ARG_INT, .i = integer}}};
}

/* ---- The slower path ---- */

struct evaluation {
    const struct formula *formula;
    const kiln_arg *const *slots;
    struct question question;
    struct expr_value result;
};

static struct expr_value whole_value_of(const kiln_arg *arg) {
    struct expr_value value = expr_value_of(arg);
    if (arg->kind == KILN_ARG_UINT && value.kind == EXPR_UNKNOWN)
        value.kind = KILN_ARG_UINT;
    return value;
}

static struct py_value *evaluate_text(struct py *py, const struct formula *formula,
                                      struct py_value *arguments) {
    struct py_frame *frame = formula_frame(py, formula->scope);
    for (int i = 0; i < arguments->table.count; i++) {
        const struct py_entry *entry = &arguments->table.entries[i];
        py_scope_set(py, &frame->locals, entry->key->string, entry->value);
    }
    py_enter(frame);
    struct py_value *value = py_eval(frame, formula->expression);
    py_leave(frame);
    return value;
}

static const kiln_arg *lasting_copy(struct scope *scope, const kiln_arg *arg) {
    struct digest content = arg_digest(arg);
    const kiln_arg *kept = scope_kept(scope, content);
    if (!kept) {
        kiln_arg copy = arg_copy(&scope->arena, arg);
        kept = arena_copy(&scope->arena, &copy, 1, sizeof copy);
        scope_keep(scope, content, kept);
    }
    return kept;
}

static void evaluate(struct py *py, void *data) {
    struct evaluation *evaluation = data;
    const struct formula *formula = evaluation->formula;
    struct scope *scope = formula->scope;
    struct looking_glass glass = {.scope = scope, .slots = evaluation->slots};
    struct py_value *arguments = mirror_arguments(py, &glass, formula->known);
    struct py_value *value = formula->function ? py_call_with(py, formula->function, &arguments, 1)
                                               : evaluate_text(py, formula, arguments);
    const kiln_arg *passed_on = mirror_original(value);
    if (passed_on) {
        evaluation->result = expr_value_of(passed_on);
        return;
    }
    kiln_dtype dtype = mirror_as_dtype(py, py_unwrap(py, value));
    kiln_arg arg = dtype ? kiln_type(dtype) : scope->from_python(scope->owner, py_arena(py), value);
    bool is_memorable = !glass.saw_address && scope_can_remember(scope);
    const kiln_arg *kept =
        is_memorable || arg.kind > KILN_ARG_FLOAT ? lasting_copy(scope, &arg) : &arg;
    if (is_memorable)
        scope_remember(scope, &evaluation->question, kept);
    evaluation->result = whole_value_of(kept);
}

kiln_status formula_run_slowly(const struct formula *formula, const kiln_arg *const *slots,
                               struct expr_value *result) {
    if (!formula->expression && !formula->function) {
        *result = whole_value_of(slots[formula->code.slot]);
        return KILN_OK;
    }
    struct evaluation evaluation = {
        formula, slots, scope_question(formula->scope, formula, slots), {0}};
    const kiln_arg *answer = scope_recall(formula->scope, &evaluation.question);
    if (!answer)
        TRY(scope_run(formula->scope, evaluate, &evaluation));
    *result = answer ? whole_value_of(answer) : evaluation.result;
    return KILN_OK;
}
