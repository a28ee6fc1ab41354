/* Statements. */
#include "codegen/python/module.h"

static void unpack(struct py_frame *frame, const struct py_node *targets, struct py_value *value) {
    struct py *py = frame->py;
    struct py_value *items = py_items(py, value);
    int starred = 0;
    for (int i = 0; i < targets->count; i++)
        starred += targets->items[i]->kind == NODE_STARRED;
    int spare = items->count - (targets->count - starred);
    if (spare < 0 || (spare > 0 && starred != 1))
        py_raise(py, "ValueError", "cannot unpack %d value%s into %d", items->count,
                 items->count == 1 ? "" : "s", targets->count - starred);
    int next = 0;
    for (int i = 0; i < targets->count; i++) {
        const struct py_node *target = targets->items[i];
        if (target->kind == NODE_STARRED) {
            py_assign(frame, target->value, py_list(py, spare ? items->items + next : NULL, spare));
            next += spare;
        } else {
            py_assign(frame, target, items->items[next++]);
        }
    }
}

void py_assign(struct py_frame *frame, const struct py_node *target, struct py_value *value) {
    if (target->kind == NODE_NAME) {
        py_bind_name(frame, target->text, value);
    } else if (target->kind == NODE_ATTRIBUTE) {
        py_setattr(frame->py, py_eval(frame, target->value), target->text, value);
    } else if (target->kind == NODE_SUBSCRIPT) {
        struct py_value *object = py_eval(frame, target->value);
        py_setitem(frame->py, object, py_eval(frame, target->index), value);
    } else {
        unpack(frame, target, value);
    }
}

static void delete_target(struct py_frame *frame, const struct py_node *target) {
    if (target->kind == NODE_SUBSCRIPT) {
        struct py_value *object = py_eval(frame, target->value);
        py_delitem(frame->py, object, py_eval(frame, target->index));
    } else if (target->kind == NODE_NAME || target->kind == NODE_ATTRIBUTE) {
        py_assign(frame, target, NULL);
    } else {
        for (int i = 0; i < target->count; i++)
            delete_target(frame, target->items[i]);
    }
}

static void exec_augmented(struct py_frame *frame, const struct py_node *node) {
    struct py *py = frame->py;
    const struct py_node *target = node->target;
    struct py_value *object = target->kind == NODE_NAME ? NULL : py_eval(frame, target->value);
    struct py_value *index = target->kind == NODE_SUBSCRIPT ? py_eval(frame, target->index) : NULL;
    struct py_value *value = index    ? py_getitem(py, object, index)
                             : object ? py_getattr(py, object, target->text)
                                      : py_eval(frame, target);
    value = py_in_place(py, node->op, value, py_eval(frame, node->value));
    if (index)
        py_setitem(py, object, index, value);
    else if (object)
        py_setattr(py, object, target->text, value);
    else
        py_bind_name(frame, target->text, value);
}

/* Annotations are never evaluated. A class keeps the last name of each, for dataclasses. */
static void exec_annotated(struct py_frame *frame, const struct py_node *node) {
    if (node->value)
        py_assign(frame, node->target, py_eval(frame, node->value));
    if (frame->kind != PY_FRAME_CLASS || node->target->kind != NODE_NAME)
        return;
    const struct py_node *type = node->annotation;
    while (type->kind == NODE_SUBSCRIPT)
        type = type->value;
    struct py_value *annotations = py_scope_get(&frame->locals, "__annotations__");
    if (!annotations) {
        annotations = py_dict(frame->py);
        py_bind_name(frame, "__annotations__", annotations);
    }
    py_setitem(frame->py, annotations, py_str(frame->py, node->target->text),
               py_str(frame->py, type->text ? type->text : ""));
}

static void exec_definition(struct py_frame *frame, const struct py_node *node) {
    int count = node->decorators ? node->decorators->count : 0;
    struct py_value **decorators = NEW_ARRAY(frame->py->arena, struct py_value *, count);
    for (int i = 0; i < count; i++)
        decorators[i] = py_eval(frame, node->decorators->items[i]);
    struct py_value *value =
        node->kind == NODE_CLASS ? py_define_class(frame, node) : py_make_function(frame, node);
    for (int i = count - 1; i >= 0; i--) {
        frame->node = node->decorators->items[i];
        value = py_call_with(frame->py, decorators[i], &value, 1);
    }
    py_bind_name(frame, node->text, value);
    if (frame->kind == PY_FRAME_TOP_LEVEL)
        py_note_definition(frame, node, value);
}

static enum py_flow exec_loop(struct py_frame *frame, const struct py_node *node) {
    struct py *py = frame->py;
    struct py_cursor cursor = {0};
    if (node->kind == NODE_FOR)
        cursor = py_iterate(py, py_eval(frame, node->iterable));
    for (;;) {
        struct py_value *item = cursor.source ? py_next(py, &cursor) : NULL;
        if (item)
            py_assign(frame, node->target, item);
        else if (cursor.source || !py_truth(py, py_eval(frame, node->test)))
            return py_exec_block(frame, node->orelse);
        enum py_flow flow = py_exec_block(frame, node->body);
        if (flow == PY_FLOW_BREAK || flow == PY_FLOW_RETURN)
            return flow == PY_FLOW_BREAK ? PY_FLOW_NEXT : flow;
    }
}

/* A part of a `try` or a `with`, to run under py_catch. */
struct attempt {
    struct py_frame *frame;
    const struct py_node *node;
    int item;
    enum py_flow flow;
};

static void attempt_body(struct py *py, void *data) {
    struct attempt *attempt = data;
    (void)py;
    attempt->flow = py_exec_block(attempt->frame, attempt->node->body);
}

static bool handles_import_error(const struct py_node *type) {
    if (!type)
        return true;
    for (int i = 0; type->kind == NODE_TUPLE && i < type->count; i++)
        if (handles_import_error(type->items[i]))
            return true;
    return type->kind == NODE_NAME &&
           (same_name(type->text, "ImportError") || same_name(type->text, "ModuleNotFoundError") ||
            same_name(type->text, "Exception") || same_name(type->text, "BaseException"));
}

static enum py_flow run_handler(struct py_frame *frame, const struct py_node *handler,
                                struct py_value *exception) {
    struct py_value *outer = frame->py->at.handling;
    frame->py->at.handling = exception;
    if (handler->target)
        py_bind_name(frame, handler->target->text, exception);
    enum py_flow flow = py_exec_block(frame, handler->body);
    if (handler->target)
        py_bind_name(frame, handler->target->text, NULL);
    frame->py->at.handling = outer;
    return flow;
}

/* All of a `try` but its `finally`. */
static void attempt_handled(struct py *py, void *data) {
    struct attempt *attempt = data;
    struct py_frame *frame = attempt->frame;
    const struct py_node *node = attempt->node;
    bool was_probing = py->at.probing_imports;
    for (int i = 0; i < node->count; i++)
        py->at.probing_imports |= handles_import_error(node->items[i]->value);
    struct py_value *exception = py_catch(py, attempt_body, attempt);
    py->at.probing_imports = was_probing;
    if (!exception) {
        if (attempt->flow == PY_FLOW_NEXT)
            attempt->flow = py_exec_block(frame, node->orelse);
        return;
    }
    for (int i = 0; i < node->count; i++) {
        const struct py_node *handler = node->items[i];
        if (!handler->value || py_isinstance(py, exception, py_eval(frame, handler->value))) {
            attempt->flow = run_handler(frame, handler, exception);
            return;
        }
    }
    py_throw(py, exception);
}

static enum py_flow exec_try(struct py_frame *frame, const struct py_node *node) {
    struct attempt attempt = {.frame = frame, .node = node};
    if (!node->finally) {
        attempt_handled(frame->py, &attempt);
        return attempt.flow;
    }
    struct py_value *exception = py_catch(frame->py, attempt_handled, &attempt);
    enum py_flow flow = py_exec_block(frame, node->finally);
    if (flow == PY_FLOW_NEXT && exception)
        py_throw(frame->py, exception);
    return flow == PY_FLOW_NEXT ? attempt.flow : flow;
}

/* The items of a `with` from attempt->item on, and then its body. */
static void attempt_with(struct py *py, void *data) {
    struct attempt *attempt = data;
    if (attempt->item == attempt->node->count) {
        attempt_body(py, attempt);
        return;
    }
    const struct py_node *item = attempt->node->items[attempt->item++];
    struct py_value *manager = py_eval(attempt->frame, item->value);
    struct py_value *leave = py_getattr(py, manager, "__exit__");
    struct py_value *entered = py_call_with(py, py_getattr(py, manager, "__enter__"), NULL, 0);
    if (item->target)
        py_assign(attempt->frame, item->target, entered);

    bool was_probing = py->at.probing_imports;
    py->at.probing_imports |=
        py_find_attr(py, manager, "__catches_import_errors__") == py_bool(true);
    py_descend(py);
    struct py_value *exception = py_catch(py, attempt_with, attempt);
    py_ascend(py);
    py->at.probing_imports = was_probing;
    struct py_value *details[] = {exception ? py_type_of(py, exception) : py_none(),
                                  exception ? exception : py_none(), py_none()};
    struct py_value *swallow = py_call_with(py, leave, details, COUNT_OF(details));
    if (exception && (swallow->kind == PY_UNKNOWN || !py_truth(py, swallow)))
        py_throw(py, exception);
}

static enum py_flow exec_with(struct py_frame *frame, const struct py_node *node) {
    struct attempt attempt = {.frame = frame, .node = node};
    attempt_with(frame->py, &attempt);
    return attempt.flow;
}

static enum py_flow exec_match(struct py_frame *frame, const struct py_node *node) {
    struct py_value *subject = py_eval(frame, node->value);
    for (int i = 0; i < node->count; i++) {
        const struct py_node *arm = node->items[i];
        if (py_match(frame, arm->pattern, subject) &&
            (!arm->guard || py_truth(frame->py, py_eval(frame, arm->guard))))
            return py_exec_block(frame, arm->body);
    }
    return PY_FLOW_NEXT;
}

_Noreturn static void exec_raise(struct py_frame *frame, const struct py_node *node) {
    struct py_value *exception = node->value ? py_eval(frame, node->value) : frame->py->at.handling;
    if (!exception)
        py_raise(frame->py, "RuntimeError", "there is no exception to raise again");
    py_throw(frame->py, exception);
}

static void exec_assert(struct py_frame *frame, const struct py_node *node) {
    struct py *py = frame->py;
    if (py_truth(py, py_eval(frame, node->test)))
        return;
    struct py_value *message = node->value ? py_eval(frame, node->value) : NULL;
    py_throw(py, py_call_with(py, py_builtin(py, "AssertionError"), &message, message != NULL));
}

static void exec_simple(struct py_frame *frame, const struct py_node *node) {
    struct py *py = frame->py;
    struct py_value *value = NULL;
    switch (node->kind) {
    case NODE_PASS:
        break;
    case NODE_EXPRESSION:
        py_eval(frame, node->value);
        break;
    case NODE_ASSIGN:
        value = py_eval(frame, node->value);
        for (int i = 0; i < node->count; i++)
            py_assign(frame, node->items[i], value);
        break;
    case NODE_AUG_ASSIGN:
        exec_augmented(frame, node);
        break;
    case NODE_ANN_ASSIGN:
        exec_annotated(frame, node);
        break;
    case NODE_TYPE_ALIAS:
        py_bind_name(frame, node->text, py_builtin_type(PY_INSTANCE));
        break;
    case NODE_DELETE:
        delete_target(frame, node);
        break;
    case NODE_RAISE:
        exec_raise(frame, node);
    case NODE_ASSERT:
        exec_assert(frame, node);
        break;
    case NODE_GLOBAL:
    case NODE_NONLOCAL:
        for (int i = 0; i < node->count && frame->kind != PY_FRAME_TOP_LEVEL; i++)
            py_scope_set(py, &frame->declared, node->items[i]->text,
                         py_bool(node->kind == NODE_GLOBAL));
        break;
    case NODE_IMPORT:
    case NODE_IMPORT_FROM:
        for (int i = 0; i < node->count; i++)
            py_exec_import(frame, node, node->items[i]);
        break;
    case NODE_FUNCTION:
    case NODE_CLASS:
        exec_definition(frame, node);
        break;
    default:
        py_fail(py, KILN_ERROR_UNSUPPORTED, "this %s is not supported", py_node_name(node->kind));
    }
}

static enum py_flow execute(struct py_frame *frame, const struct py_node *node) {
    switch (node->kind) {
    case NODE_BLOCK:
        return py_exec_block(frame, node);
    case NODE_BREAK:
        return PY_FLOW_BREAK;
    case NODE_CONTINUE:
        return PY_FLOW_CONTINUE;
    case NODE_RETURN:
        frame->result = node->value ? py_eval(frame, node->value) : py_none();
        return PY_FLOW_RETURN;
    case NODE_IF:
        return py_exec_block(frame, py_truth(frame->py, py_eval(frame, node->test)) ? node->body
                                                                                    : node->orelse);
    case NODE_WHILE:
    case NODE_FOR:
        return exec_loop(frame, node);
    case NODE_TRY:
        return exec_try(frame, node);
    case NODE_WITH:
        return exec_with(frame, node);
    case NODE_MATCH:
        return exec_match(frame, node);
    default:
        exec_simple(frame, node);
        return PY_FLOW_NEXT;
    }
}

enum py_flow py_exec(struct py_frame *frame, const struct py_node *node) {
    const struct py_dialect *dialect = frame->dialect;
    const struct py_node *outer = frame->node;
    enum py_flow flow = PY_FLOW_NEXT;
    frame->node = node;
    py_descend(frame->py);
    if (!dialect || !dialect->statement || !dialect->statement(frame, node, &flow))
        flow = execute(frame, node);
    py_ascend(frame->py);
    frame->node = outer;
    return flow;
}

enum py_flow py_exec_block(struct py_frame *frame, const struct py_node *block) {
    enum py_flow flow = PY_FLOW_NEXT;
    for (int i = 0; block && i < block->count && flow == PY_FLOW_NEXT; i++)
        flow = py_exec(frame, block->items[i]);
    return flow;
}
