/* Finding the kernels in a file, while evaluating as little of it as possible: a `def` is a kernel
 * if a decorator names triton.jit, whatever the others do. */
#include "base/map.h"
#include "codegen/triton/describe.h"

#include <string.h>

void tl_collect_statements(struct py *py, const struct py_node *block, tl_nodes *statements) {
    for (int i = 0; block && i < block->count; i++) {
        const struct py_node *node = block->items[i];
        if (node->kind == NODE_IF || node->kind == NODE_WITH || node->kind == NODE_HANDLER) {
            tl_collect_statements(py, node->body, statements);
            tl_collect_statements(py, node->orelse, statements);
        } else if (node->kind == NODE_TRY) {
            tl_collect_statements(py, node->body, statements);
            tl_collect_statements(py, node, statements); /* its items are the handlers */
            tl_collect_statements(py, node->orelse, statements);
            tl_collect_statements(py, node->finally, statements);
        } else {
            PUSH(py_arena(py), *statements, node);
        }
    }
}

static const struct py_node *called(const struct py_node *expression) {
    while (expression->kind == NODE_CALL)
        expression = expression->callee;
    return expression;
}

const char *tl_called_name(const struct py_node *expression) {
    const struct py_node *head = called(expression);
    return head->kind == NODE_NAME || head->kind == NODE_ATTRIBUTE ? head->text : "";
}

struct question {
    struct py_frame *frame;
    const struct py_node *node;
    struct py_value *answer;
};

static void evaluate(struct py *py, void *data) {
    (void)py;
    struct question *question = data;
    py_enter(question->frame);
    question->answer = py_eval(question->frame, question->node);
    py_leave(question->frame);
}

struct py_value *tl_try_eval(struct py_frame *frame, const struct py_node *expression) {
    struct question question = {frame, expression, NULL};
    tl_attempt(frame->py, evaluate, &question);
    return question.answer;
}

static bool names_jit(struct py_frame *frame, const struct py_node *expression) {
    const struct py_value *value = tl_try_eval(frame, called(expression));
    /* If `triton` itself cannot be evaluated, registering the kernel will say why. */
    if (!value)
        return strcmp(tl_called_name(expression), "jit") == 0;
    return value->kind == PY_NATIVE &&
           value->native == py_import_member(frame->py, "triton.jit")->native;
}

/* Answers with what a statement binds: None if it is never reached. */
static void run_statement(struct py *py, void *data) {
    struct question *question = data;
    const struct py_node *node = question->node;
    struct py_module *module = question->frame->module;
    struct py_value *value = node->kind == NODE_FUNCTION
                                 ? py_definition(py, module, node)
                                 : py_global(py, module, node->items[0]->text);
    question->answer = value ? value : py_none();
}

/* NULL if the statement cannot be evaluated. */
static struct py_value *bound_by(struct py_frame *frame, const struct py_node *statement) {
    struct question question = {frame, statement, NULL};
    tl_attempt(frame->py, run_statement, &question);
    return question.answer;
}

static bool defines_kernel(struct py_frame *frame, const struct py_node *def) {
    const struct py_node *decorators = def->decorators;
    if (!decorators)
        return false;
    for (int i = decorators->count - 1; i >= 0; i--) {
        if (!names_jit(frame, decorators->items[i]))
            continue;
        bool is_conditional = def->column > 1;
        return !is_conditional || bound_by(frame, def) != py_none();
    }
    return tl_inner_jit(frame->py, bound_by(frame, def)) != NULL;
}

/* Such as `tuned = triton.autotune(...)(kernel)`. */
static bool assigns_kernel(struct py_frame *frame, const struct py_node *assignment) {
    if (assignment->items[0]->kind != NODE_NAME || assignment->value->kind != NODE_CALL)
        return false;
    const char *name = tl_called_name(assignment->value);
    if (!strstr(name, "jit") && !strstr(name, "autotune") && !strstr(name, "heuristics"))
        return false;
    return tl_inner_jit(frame->py, bound_by(frame, assignment)) != NULL;
}

static bool is_plain_def(const struct py_node *node) {
    return node->kind == NODE_FUNCTION && !node->decorators && node->column == 1;
}

static bool is_alias_of(const struct py_node *node, const char *name) {
    return node->kind == NODE_ASSIGN && node->items[0]->kind == NODE_NAME &&
           node->value->kind == NODE_NAME && strcmp(node->value->text, name) == 0;
}

/* A kernel's launcher may take its name, after `other = kernel` has kept it. NULL if it is lost. */
static const char *lasting_name(tl_nodes statements, int place, const char *name) {
    const char *alias = NULL;
    for (int i = place + 1; i < statements.count; i++) {
        const struct py_node *node = statements.items[i];
        if (is_alias_of(node, name))
            alias = node->items[0]->text;
        else if (is_plain_def(node) && strcmp(node->text, name) == 0)
            return alias;
    }
    return name;
}

struct tl_names tl_list_kernels(struct py *py, struct py_module *module) {
    tl_nodes statements = {0};
    tl_collect_statements(py, py_module_tree(py, module), &statements);
    struct py_frame *frame = py_module_frame(py, module);
    struct tl_names names = {NEW_ARRAY(py_arena(py), const char *, statements.count), 0};
    struct map listed = {0}, plain = {0};
    for (int i = 0; i < statements.count; i++)
        if (is_plain_def(statements.items[i]))
            map_put_string(py_arena(py), &plain, statements.items[i]->text, &plain);
    for (int i = 0; i < statements.count; i++) {
        const struct py_node *node = statements.items[i];
        const char *name = NULL;
        if (node->kind == NODE_FUNCTION && defines_kernel(frame, node))
            name = map_get_string(&plain, node->text) ? lasting_name(statements, i, node->text)
                                                      : node->text;
        else if (node->kind == NODE_ASSIGN && assigns_kernel(frame, node))
            name = node->items[0]->text;
        if (name && !map_get_string(&listed, name)) {
            map_put_string(py_arena(py), &listed, name, &listed);
            names.items[names.count++] = name;
        }
    }
    return names;
}
