/* What Python's syntax means inside a jit function, where that differs from Python. */
#include "codegen/ir/math.h"
#include "codegen/triton/memory.h"

#include <string.h>

static const struct py_dialect kernel_dialect;

/* ---- Finding the build ---- */

/* The innermost frame of a jit function, or NULL outside a build. */
static struct py_frame *find_call(struct py *py) {
    if (py_is_lasting(py)) /* a global is being evaluated, whoever asked for it */
        return NULL;
    struct py_frame *frame = py_current_frame(py);
    while (frame && frame->dialect != &kernel_dialect)
        frame = frame->caller;
    return frame;
}

static void locate(struct tl_compiler *c, const struct py_node *node) {
    if (node->source != c->source) {
        void **name = map_slot(py_arena(c->py), &c->file_names, &node->source, sizeof node->source);
        if (!*name)
            *name = arena_string(c->b.function->arena, node->source->path);
        c->source = node->source;
        c->file_name = *name;
    }
    c->b.location = (struct ir_location){c->file_name, node->line, node->column};
}

struct tl_compiler *tl_compiler(struct py *py) {
    struct py_frame *frame = find_call(py);
    if (!frame)
        py_raise(py, "RuntimeError", "this works only inside a kernel, as that is compiled");
    struct tl_call *call = frame->dialect_data;
    call->compiler->in_prelude = call->in_prelude;
    locate(call->compiler, call->user_frame->node);
    return call->compiler;
}

struct tl_compiler *tl_compiler_at(struct py_frame *frame, const struct py_node *node) {
    frame->node = node;
    return tl_compiler(frame->py);
}

/* ---- Calls ---- */

struct py_value *tl_run_body(struct tl_compiler *c, struct py_frame *frame) {
    struct py_frame *caller = find_call(c->py);
    struct tl_call call = {.compiler = c, .user_frame = frame};
    call.in_prelude = caller && py_module_is_builtin(frame->module);
    if (call.in_prelude)
        call.user_frame = ((struct tl_call *)caller->dialect_data)->user_frame;
    frame->dialect = &kernel_dialect;
    frame->dialect_data = arena_copy(py_arena(c->py), &call, 1, sizeof call);
    frame->node = frame->function->node;
    py_enter(frame);
    py_exec_block(frame, frame->function->node->body);
    struct py_value *result = tl_finish_call(frame);
    py_leave(frame);
    return result;
}

struct py_value *tl_call_jit(struct tl_compiler *c, const struct tl_jit *jit,
                             const struct py_args *args) {
    struct py_value *result = tl_run_body(c, py_call_frame(c->py, jit->function, args));
    tl_compiler(c->py);
    return result;
}

struct py_value *tl_call_named(struct tl_compiler *c, const char *name, struct py_value **args,
                               int count) {
    return py_call_with(c->py, py_getattr(c->py, c->language, name), args, count);
}

static bool has_run_time_argument(struct py *py, const struct py_args *args) {
    for (int i = 0; i < args->count + args->keyword_count; i++)
        if (tl_is_run_time(py, args->values[i]))
            return true;
    return false;
}

/* The function of triton.language that a call of one of Python's builtins stands for, or NULL. */
static const char *stand_in(struct py *py, const struct py_node *name, struct py_value *callee,
                            const struct py_args *args) {
    static const struct {
        const char *builtin, *function;
        bool even_for_constants;
    } rows[] = {
        {"min", "_builtin_min", false},
        {"max", "_builtin_max", false},
        {"abs", "abs", false},
        {"print", "device_print", true},
    };
    for (int i = 0; i < COUNT_OF(rows) && name->kind == NODE_NAME; i++)
        if (strcmp(name->text, rows[i].builtin) == 0 && callee == py_builtin(py, name->text) &&
            (rows[i].even_for_constants || has_run_time_argument(py, args)))
            return rows[i].function;
    return NULL;
}

static struct py_value *eval_call(struct py_frame *frame, const struct py_node *node) {
    struct py *py = frame->py;
    struct py_value *callee = py_eval(frame, node->callee);
    struct py_args args = py_eval_args(frame, node);
    frame->node = node;
    const char *function = stand_in(py, node->callee, callee, &args);
    if (function)
        callee = py_getattr(py, tl_compiler(py)->language, function);
    if (callee->kind == PY_FUNCTION && !py_module_is_builtin(callee->function->module) &&
        has_run_time_argument(py, &args))
        TL_FAIL(frame, "'%s' is given a run-time value, so it must be decorated with @triton.jit",
                callee->function->name);
    return tl_plain(py, py_call(py, callee, &args));
}

/* ---- Other expressions ---- */

static struct py_value *eval_name(struct py_frame *frame, const struct py_node *node) {
    struct py_value *value = py_plain_eval(frame, node);
    if (tl_unbound_reason(value))
        TL_FAIL(frame, "'%s' has no value here: %s", node->text, tl_unbound_reason(value));
    return tl_plain(frame->py, value);
}

/* Triton wraps each constant in an object, which a few kernels look inside. */
static struct py_value *missing_attribute(struct py_frame *frame, struct py_value *object,
                                          const char *name) {
    if ((strcmp(name, "value") == 0 && !tl_as_tensor(object)) ||
        (strcmp(name, "values") == 0 && py_is_sequence(object)))
        return object;
    if (py_is_number(object))
        TL_FAIL(frame, "%s has no attribute '%s'; tl.cast and tl.full make a tensor of a constant",
                tl_describe(frame->py, object), name);
    if (object->kind == PY_MODULE && math_first_overload(name) &&
        starts_with(py_module_name(object->module), "triton.language"))
        TL_FAIL(frame, "'%s' is not in %s, but in triton.language.extra.libdevice", name,
                py_module_name(object->module));
    return py_getattr(frame->py, object, name);
}

static struct py_value *eval_attribute(struct py_frame *frame, const struct py_node *node) {
    struct py_value *object = py_eval(frame, node->value);
    frame->node = node;
    struct py_value *value = py_find_attr(frame->py, object, node->text);
    return tl_plain(frame->py, value ? value : missing_attribute(frame, object, node->text));
}

/* A constant that decides the result ends it. Run-time operands are all evaluated. */
static struct py_value *eval_and_or(struct py_frame *frame, const struct py_node *node) {
    struct py_value *combined = NULL, *operand = NULL;
    for (int i = 0; i < node->count; i++) {
        operand = py_eval(frame, node->items[i]);
        if (!tl_as_tensor(operand)) {
            if (py_truth(frame->py, operand) == (node->op == PY_OP_OR))
                return operand;
        } else if (combined) {
            const char *name = node->op == PY_OP_OR ? "logical_or" : "logical_and";
            struct py_value *pair[2] = {combined, operand};
            combined = tl_call_named(tl_compiler_at(frame, node), name, pair, 2);
        } else {
            combined = operand;
        }
    }
    return combined ? combined : operand;
}

static void check_target(struct py_frame *frame, const struct py_node *target) {
    if (target->kind == NODE_SUBSCRIPT || target->kind == NODE_ATTRIBUTE)
        TL_FAIL(tl_compiler_at(frame, target),
                "only a name can be assigned to, as values never change; tl.where makes a changed "
                "block, and tl.store writes memory");
    for (int i = 0; i < target->count; i++)
        check_target(frame, target->items[i]);
}

/* As in Triton, unpacking ignores what is left over. */
static struct py_value *without_spare_items(struct py *py, const struct py_node *target,
                                            struct py_value *value) {
    if (target->kind == NODE_NAME || !py_is_sequence(value) || value->count <= target->count)
        return value;
    for (int i = 0; i < target->count; i++)
        if (target->items[i]->kind == NODE_STARRED)
            return value;
    return py_tuple(py, value->items, target->count);
}

/* A number that is given to a plain name stops being a constant. */
static struct py_value *assign(struct py_frame *frame, const struct py_node *target,
                               struct py_value *value) {
    check_target(frame, target);
    if (!tl_as_tensor(value))
        value = tl_materialise(tl_compiler(frame->py), value);
    py_assign(frame, target, without_spare_items(frame->py, target, value));
    return value;
}

struct py_value *tl_eval_in_region(struct py_frame *frame, const struct py_node *node) {
    struct tl_call *call = frame->dialect_data;
    bool forbade_binding = call->forbids_binding;
    call->forbids_binding = true;
    struct py_value *value = py_eval(frame, node);
    call->forbids_binding = forbade_binding;
    return value;
}

static struct py_value *eval_named(struct py_frame *frame, const struct py_node *node) {
    const struct tl_call *call = frame->dialect_data;
    if (call->forbids_binding)
        TL_FAIL(frame,
                "':=' cannot be in the test of a 'while', or in a side of a run-time conditional");
    return assign(frame, node->target, py_eval(frame, node->value));
}

static struct py_value *eval_expression(struct py_frame *frame, const struct py_node *node) {
    switch (node->kind) {
    case NODE_NAME:
        return eval_name(frame, node);
    case NODE_ATTRIBUTE:
        return eval_attribute(frame, node);
    case NODE_CALL:
        return eval_call(frame, node);
    case NODE_BOOL_OP:
        return eval_and_or(frame, node);
    case NODE_IF_EXP:
        return tl_eval_conditional(frame, node);
    case NODE_NAMED:
        return eval_named(frame, node);
    case NODE_LIST:
    case NODE_LIST_COMP:
    case NODE_SUBSCRIPT:
        return tl_plain(frame->py, py_plain_eval(frame, node));
    case NODE_YIELD:
    case NODE_YIELD_FROM:
    case NODE_AWAIT:
        TL_FAIL(frame, "a jit function cannot use '%s'", py_node_name(node->kind));
    default:
        return NULL;
    }
}

/* ---- Statements ---- */

static void exec_assign(struct py_frame *frame, const struct py_node *node) {
    struct py_value *value = py_eval(frame, node->value);
    frame->node = node;
    for (int i = 0; i < node->count; i++)
        value = assign(frame, node->items[i], value);
}

static void exec_augmented(struct py_frame *frame, const struct py_node *node) {
    check_target(frame, node->target);
    struct py_value *left = py_eval(frame, node->target), *right = py_eval(frame, node->value);
    frame->node = node;
    assign(frame, node->target, py_binary(frame->py, node->op, left, right));
}

/* The annotation is not evaluated unless it could be tl.constexpr: others mean nothing. */
static bool names_constexpr(struct py_frame *frame, const struct py_node *annotation) {
    if (annotation->kind == NODE_STRING || annotation->kind == NODE_ATTRIBUTE)
        return ends_with(annotation->text, "constexpr");
    struct py_value *value =
        annotation->kind == NODE_NAME ? py_lookup(frame, annotation->text) : NULL;
    return value && tl_is_constexpr_class(value);
}

static void exec_annotated(struct py_frame *frame, const struct py_node *node) {
    if (!node->value)
        return;
    struct py_value *value = py_eval(frame, node->value);
    frame->node = node;
    check_target(frame, node->target);
    if (names_constexpr(frame, node->annotation))
        py_assign(frame, node->target, value);
    else
        assign(frame, node->target, value);
}

static void exec_expression(struct py_frame *frame, const struct py_node *node) {
    const struct py_node *call = node->value;
    if (tl_as_box(py_eval(frame, call)) && call->kind == NODE_CALL && call->callee->text &&
        strcmp(call->callee->text, "advance") == 0)
        TL_FAIL(frame, "advance does not change a block pointer: assign the one that it returns");
}

static void exec_assert(struct py_frame *frame, const struct py_node *node) {
    struct py_value *args[2] = {py_eval(frame, node->test), py_none()};
    if (node->value)
        args[1] = py_eval(frame, node->value);
    tl_call_named(tl_compiler_at(frame, node), "device_assert", args, 2);
}

static enum py_flow exec_return(struct py_frame *frame, const struct py_node *node) {
    struct tl_call *call = frame->dialect_data;
    if (call->loop_depth)
        TL_FAIL(frame, "'return' cannot leave a run-time loop; guard the rest with a condition");
    struct py_value *value = node->value ? py_eval(frame, node->value) : py_none();
    frame->result = tl_materialise(tl_compiler_at(frame, node), value);
    return PY_FLOW_RETURN;
}

static enum py_flow exec_loop(struct py_frame *frame, const struct py_node *node) {
    if (node->orelse)
        TL_FAIL(frame, "a loop in a jit function cannot have an 'else'");
    if (node->kind == NODE_FOR)
        return tl_exec_for(frame, node);
    tl_exec_while(frame, node);
    return PY_FLOW_NEXT;
}

static bool exec_statement(struct py_frame *frame, const struct py_node *node, enum py_flow *flow) {
    switch (node->kind) {
    case NODE_ASSIGN:
        exec_assign(frame, node);
        return true;
    case NODE_AUG_ASSIGN:
        exec_augmented(frame, node);
        return true;
    case NODE_ANN_ASSIGN:
        exec_annotated(frame, node);
        return true;
    case NODE_EXPRESSION:
        exec_expression(frame, node);
        return true;
    case NODE_ASSERT:
        exec_assert(frame, node);
        return true;
    case NODE_RETURN:
        *flow = exec_return(frame, node);
        return true;
    case NODE_IF:
        *flow = tl_exec_if(frame, node);
        return true;
    case NODE_FOR:
    case NODE_WHILE:
        *flow = exec_loop(frame, node);
        return true;
    case NODE_PASS:
    case NODE_BLOCK:
        return false;
    case NODE_BREAK:
    case NODE_CONTINUE:
        TL_FAIL(frame, "a jit function cannot use '%s'; put the condition in a 'while' or an 'if'",
                py_node_name(node->kind));
    default:
        TL_FAIL(frame, "a jit function cannot use '%s'", py_node_name(node->kind));
    }
}

static const struct py_dialect kernel_dialect = {
    .statement = exec_statement,
    .expression = eval_expression,
};
