/* Functions, frames and calls. Natives and defs bind their arguments by one routine. */
#include "base/hint.h"
#include "codegen/python/module.h"

struct parameter {
    const char *name; /* not NUL-terminated, for a native */
    int length;
    enum py_passing passing;
    bool is_optional;
};

struct signature {
    const char *name;
    const struct parameter *parameters;
    int count;
};

static int find_passing(const struct signature *signature, enum py_passing passing) {
    for (int i = 0; i < signature->count; i++)
        if (signature->parameters[i].passing == passing)
            return i;
    return -1;
}

static bool takes_keyword(const struct parameter *parameter) {
    return parameter->passing == PY_POSITIONAL_OR_KEYWORD || parameter->passing == PY_KEYWORD_ONLY;
}

static int find_keyword(const struct signature *signature, const char *keyword) {
    for (int i = 0; i < signature->count; i++) {
        const struct parameter *parameter = &signature->parameters[i];
        if (takes_keyword(parameter) &&
            strncmp(parameter->name, keyword, (size_t)parameter->length) == 0 &&
            keyword[parameter->length] == '\0')
            return i;
    }
    return -1;
}

_Noreturn static void unexpected_keyword(struct py *py, const struct signature *signature,
                                         const char *keyword) {
    struct py_suggestion near = {.wanted = keyword};
    for (int i = 0; i < signature->count; i++) {
        const struct parameter *parameter = &signature->parameters[i];
        if (takes_keyword(parameter))
            py_suggest(&near,
                       arena_substring(py->arena, parameter->name, (size_t)parameter->length));
    }
    py_raise(py, "TypeError", "%s() got an unexpected keyword argument '%s'%s", signature->name,
             keyword, py_suggestion_text(py, &near));
}

static void bind_positional(struct py *py, const struct signature *signature,
                            const struct py_args *args, struct py_value **bound) {
    int room = 0;
    while (room < signature->count && signature->parameters[room].passing < PY_VAR_POSITIONAL)
        room++;
    int taken = MIN(room, args->count);
    for (int i = 0; i < signature->count; i++)
        bound[i] = i < taken ? args->values[i] : NULL;
    int rest = find_passing(signature, PY_VAR_POSITIONAL);
    if (rest >= 0)
        bound[rest] = py_tuple(py, args->count ? args->values + taken : NULL, args->count - taken);
    else if (args->count > room)
        py_raise(py, "TypeError", "%s() takes at most %d positional argument%s, but got %d",
                 signature->name, room, room == 1 ? "" : "s", args->count);
}

void py_ignore_keywords(struct py *py, const char *words) {
    py->ignored_keywords = words;
}

static void bind(struct py *py, const struct signature *signature, const struct py_args *args,
                 struct py_value **bound) {
    bind_positional(py, signature, args, bound);
    int options = find_passing(signature, PY_VAR_KEYWORD);
    if (options >= 0)
        bound[options] = py_dict(py);
    for (int i = 0; i < args->keyword_count; i++) {
        const char *keyword = args->keywords[i];
        struct py_value *value = args->values[args->count + i];
        int slot = find_keyword(signature, keyword);
        py_charge(py, signature->count / 16);
        if (slot < 0 && options < 0) {
            if (py->ignored_keywords && has_word(py->ignored_keywords, keyword))
                continue;
            unexpected_keyword(py, signature, keyword);
        }
        if (slot >= 0 ? bound[slot] : py_dict_get_string(py, bound[options], keyword))
            py_raise(py, "TypeError", "%s() got multiple values for argument '%s'", signature->name,
                     keyword);
        if (slot >= 0)
            bound[slot] = value;
        else
            py_dict_set_string(py, bound[options], keyword, value);
    }
    for (int i = 0; i < signature->count; i++) {
        const struct parameter *parameter = &signature->parameters[i];
        if (!bound[i] && !parameter->is_optional)
            py_raise(py, "TypeError", "%s() is missing its argument '%.*s'", signature->name,
                     parameter->length, parameter->name);
    }
}

static int parse_parameters(const char *text, struct parameter *parameters) {
    int count = 0;
    enum py_passing passing = PY_POSITIONAL_OR_KEYWORD;
    for (; text && *text; text += strspn(text, ", ")) {
        int stars = (int)strspn(text, "*");
        text += stars;
        struct parameter parameter = {text, (int)strcspn(text, "?, "), passing, false};
        text += parameter.length;
        parameter.is_optional = *text == '?';
        text += parameter.is_optional;
        if (stars) {
            parameter.passing = stars == 1 ? PY_VAR_POSITIONAL : PY_VAR_KEYWORD;
            passing = PY_KEYWORD_ONLY;
        }
        if (parameter.name[0] == '/') {
            for (int i = 0; i < count; i++)
                parameters[i].passing = PY_POSITIONAL_ONLY;
        } else if (parameter.length) {
            INVARIANT(count < PY_NATIVE_MAX_PARAMETERS);
            parameters[count++] = parameter;
        }
    }
    return count;
}

/* Not inlined, so that its table is off the stack by the time the native recurses. */
OUT_OF_LINE void py_bind_native(struct py *py, const char *name, const char *parameters,
                                const struct py_args *args, struct py_value **bound) {
    struct parameter parsed[PY_NATIVE_MAX_PARAMETERS];
    struct signature signature = {name, parsed, parse_parameters(parameters, parsed)};
    bind(py, &signature, args, bound);
}

/* A method of a built-in type gets the plain value, which is sure to be of that type. */
static struct py_value *receiver(struct py *py, const struct py_value *method,
                                 struct py_value *self) {
    enum py_kind kind = method->native_owner->kind;
    if (kind == PY_INSTANCE)
        return self;
    self = py_unwrap(py, self);
    if (self->kind != kind && !(kind == PY_INT && self->kind == PY_BOOL))
        py_raise(py, "TypeError", "%s.%s() does not apply to '%s'", method->native_owner->name,
                 method->native->name, py_type_name(self));
    return self;
}

static struct py_value *call_native(struct py *py, const struct py_value *callee,
                                    const struct py_args *args) {
    const struct py_native *native = callee->native;
    struct py_value *bound[PY_NATIVE_MAX_PARAMETERS] = {0};
    py_bind_native(py, native->name, native->parameters, args, bound);
    if (callee->native_owner)
        bound[0] = receiver(py, callee, bound[0]);
    const struct py_native *outer = py->at.native;
    py->at.native = native;
    struct py_value *result = native->call(py, bound);
    py->at.native = outer;
    return result ? result : py_none();
}

const void *py_native_data(const struct py *py) {
    return py->at.native->data;
}

const char *py_native_name(const struct py *py) {
    return py->at.native->name;
}

struct py_value *py_make_function(struct py_frame *frame, const struct py_node *node) {
    struct py *py = frame->py;
    struct py_function *function = NEW(py->arena, struct py_function);
    function->name = node->kind == NODE_LAMBDA ? "<lambda>" : node->text;
    function->node = node;
    function->module = frame->module;
    function->enclosing = frame->kind == PY_FRAME_TOP_LEVEL ? NULL : frame;
    function->attributes = py_new_scope(py);
    function->defaults = NEW_ARRAY(py->arena, struct py_value *, node->count);
    for (int i = 0; i < node->count; i++)
        if (node->items[i]->value)
            function->defaults[i] = py_eval(frame, node->items[i]->value);
    struct py_value *value = py_new(py, PY_FUNCTION);
    value->function = function;
    return value;
}

struct py_frame *py_module_frame(struct py *py, struct py_module *module) {
    struct py_frame *frame = NEW(py->arena, struct py_frame);
    frame->py = py;
    frame->module = module;
    frame->locals = py_new_scope(py);
    return frame;
}

struct py_frame *py_new_frame(struct py_frame *enclosing, enum py_frame_kind kind) {
    struct py_frame *frame = py_module_frame(enclosing->py, enclosing->module);
    frame->kind = kind;
    frame->function = enclosing->function;
    frame->enclosing = enclosing;
    frame->node = enclosing->node;
    return frame;
}

struct py_frame *py_call_frame(struct py *py, struct py_value *callee, const struct py_args *args) {
    INVARIANT(callee->kind == PY_FUNCTION);
    const struct py_function *function = callee->function;
    const struct py_node *node = function->node;
    struct py_frame *frame = py_module_frame(py, function->module);
    frame->function = function;
    frame->enclosing = function->enclosing;
    frame->node = node;
    if (!args)
        return frame;

    struct parameter *parameters = NEW_ARRAY(py->arena, struct parameter, node->count);
    for (int i = 0; i < node->count; i++)
        parameters[i] = (struct parameter){node->items[i]->text, (int)strlen(node->items[i]->text),
                                           node->items[i]->passing, function->defaults[i] != NULL};
    struct py_value **bound = NEW_ARRAY(py->arena, struct py_value *, node->count);
    bind(py, &(struct signature){function->name, parameters, node->count}, args, bound);
    for (int i = 0; i < node->count; i++)
        py_scope_set(py, &frame->locals, parameters[i].name,
                     bound[i] ? bound[i] : function->defaults[i]);
    return frame;
}

void py_enter(struct py_frame *frame) {
    struct py *py = frame->py;
    if (frame->kind == PY_FRAME_PLAIN && ++py->at.calls > PY_MAX_CALL_DEPTH)
        py_fail(py, KILN_ERROR_LIMIT, "past the limit on call depth (%d)", PY_MAX_CALL_DEPTH);
    frame->caller = py->at.frame;
    py->at.frame = frame;
}

void py_leave(struct py_frame *frame) {
    frame->py->at.calls -= frame->kind == PY_FRAME_PLAIN;
    frame->py->at.frame = frame->caller;
    frame->caller = NULL;
}

struct py_frame *py_current_frame(const struct py *py) {
    return py->at.frame;
}

static struct py_value *call_function(struct py *py, struct py_value *callee,
                                      const struct py_args *args) {
    const struct py_node *node = callee->function->node;
    if (node->is_async)
        py_fail(py, KILN_ERROR_UNSUPPORTED, "async functions cannot be called");
    struct py_frame *frame = py_call_frame(py, callee, args);
    if (py_yields(py, node->body))
        frame->yielded = py_list(py, NULL, 0);
    py_enter(frame);
    if (node->kind == NODE_LAMBDA)
        frame->result = py_eval(frame, node->body);
    else
        py_exec_block(frame, node->body);
    py_leave(frame);
    if (frame->yielded)
        return py_as_iterator(frame->yielded);
    return frame->result ? frame->result : py_none();
}

static struct py_value *call_object(struct py *py, struct py_value *callee,
                                    const struct py_args *args) {
    struct py_value *result = NULL;
    if (callee->kind == PY_FOREIGN && callee->foreign.cls->call)
        result = callee->foreign.cls->call(py, callee, args);
    if (result)
        return result;
    struct py_value *method = py_class_member(py, py_type_of(py, callee), "__call__");
    if (method)
        return py_call_on(py, method, callee, args);
    if (py_unwrap(py, callee) == callee)
        py_raise(py, "TypeError", "'%s' object is not callable", py_type_name(callee));
    return py_call(py, py_unwrap(py, callee), args);
}

static struct py_value *dispatch(struct py *py, struct py_value *callee,
                                 const struct py_args *args) {
    switch (callee->kind) {
    case PY_FUNCTION:
        return call_function(py, callee, args);
    case PY_NATIVE:
        return call_native(py, callee, args);
    case PY_METHOD:
        return py_call_on(py, callee->method.function, callee->method.self, args);
    case PY_UNKNOWN:
        return py_derive_unknown(py, callee, "()", "");
    case PY_CLASS:
        return callee->type->meta ? call_object(py, callee, args)
                                  : py_instantiate(py, callee, args);
    default:
        return call_object(py, callee, args);
    }
}

struct py_value *py_call(struct py *py, struct py_value *callee, const struct py_args *args) {
    py_descend(py);
    struct py_value *result = dispatch(py, callee, args);
    py_ascend(py);
    return result;
}

struct py_value *py_call_with(struct py *py, struct py_value *callee, struct py_value **values,
                              int count) {
    return py_call(py, callee, &(struct py_args){.values = values, .count = count});
}

struct py_value *py_call_on(struct py *py, struct py_value *callee, struct py_value *first,
                            const struct py_args *args) {
    int total = args->count + args->keyword_count;
    struct py_args longer = *args;
    longer.count++;
    longer.values = NEW_ARRAY(py->arena, struct py_value *, total + 1);
    longer.values[0] = first;
    for (int i = 0; i < total; i++)
        longer.values[i + 1] = args->values[i];
    return py_call(py, callee, &longer);
}

struct py_args py_spread(struct py *py, struct py_value *rest, struct py_value *options) {
    struct py_value *values = py_list(py, rest->items, rest->count);
    const char **keywords = NEW_ARRAY(py->arena, const char *, options->table.count);
    for (int i = 0; i < options->table.count; i++) {
        keywords[i] = py_as_string(py, options->table.entries[i].key);
        py_list_append(py, values, options->table.entries[i].value);
    }
    return (struct py_args){values->items, rest->count, keywords, options->table.count};
}
