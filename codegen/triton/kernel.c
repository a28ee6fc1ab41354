/* From a name to a kernel's description.
 *
 * Usually the name has a value, and the layers are read from that. If it has none, because some
 * decorator needs what only Python could know, the `def` is run again with one decorator at a time,
 * and those that fail become layers with a problem. */
#include "codegen/triton/describe.h"
#include "codegen/triton/language.h"
#include "codegen/triton/metrics.h"

#include <string.h>

struct lookup {
    struct py_module *module;
    const char *name;
    struct py_value *value; /* NULL if the name is unbound */
};

static void look_up(struct py *py, void *data) {
    struct lookup *lookup = data;
    char *rest = arena_string(py_arena(py), lookup->name);
    struct py_value *value = py_global(py, lookup->module, strsep(&rest, "."));
    while (value && rest)
        value = py_find_attr(py, value, strsep(&rest, "."));
    lookup->value = value ? py_unwrap(py, value) : NULL;
}

/* ---- One decorator at a time ---- */

struct step {
    struct py_frame *frame;
    const struct py_node *decorator;
    struct py_value *inner, *outer;
    struct tl_layer failure;
};

static void apply_decorator(struct py *py, void *data) {
    struct step *step = data;
    py_enter(step->frame);
    struct py_value *decorator = py_eval(step->frame, step->decorator);
    step->frame->node = step->decorator;
    struct py_value *outer = py_unwrap(py, py_call_with(py, decorator, &step->inner, 1));
    if (tl_inner_jit(py, step->inner) && !tl_inner_jit(py, outer))
        py_fail(py, KILN_ERROR_UNSUPPORTED,
                "this decorator hides the kernel inside a %s, which Kiln cannot launch",
                py_type_name(outer));
    py_leave(step->frame);
    step->outer = outer;
}

static enum tl_layer_kind guess_kind(const struct py_node *decorator) {
    const char *name = tl_called_name(decorator);
    if (strstr(name, "autotune"))
        return TL_LAYER_AUTOTUNE;
    return strstr(name, "heuristics") ? TL_LAYER_HEURISTICS : TL_LAYER_OTHER;
}

static struct py_value *undecorated(struct py_frame *frame, const struct py_node *def) {
    struct py_node *bare = arena_copy(py_arena(frame->py), def, 1, sizeof *def);
    bare->decorators = NULL;
    py_enter(frame);
    py_exec(frame, bare);
    py_leave(frame);
    return py_lookup(frame, def->text);
}

/* Returns whether the def makes a jit function, and some decorator above that fails. */
static bool salvage(struct py *py, struct tl_description *description, struct py_module *module,
                    const struct py_node *def) {
    int count = def->decorators->count;
    struct step *steps = NEW_ARRAY(py_arena(py), struct step, count);
    struct py_value *value = undecorated(py_module_frame(py, module), def);
    bool any_failed = false;
    for (int i = count - 1; i >= 0; i--) {
        steps[i] = (struct step){.frame = py_module_frame(py, module),
                                 .decorator = def->decorators->items[i],
                                 .inner = value,
                                 .outer = value};
        kiln_status status = tl_attempt(py, apply_decorator, &steps[i]);
        if (status != KILN_OK && !tl_inner_jit(py, value))
            fail_with(status);
        if (status != KILN_OK)
            steps[i].failure =
                (struct tl_layer){.kind = guess_kind(steps[i].decorator),
                                  .problem = arena_string(py_arena(py), error_message()),
                                  .status = status};
        any_failed |= status != KILN_OK;
        value = steps[i].outer;
    }
    if (!any_failed)
        return false;
    description->kernel->jit = tl_inner_jit(py, value);
    for (int i = 0; i < count && tl_inner_jit(py, steps[i].inner); i++) {
        if (steps[i].failure.problem)
            PUSH(py_arena(py), description->layers, steps[i].failure);
        tl_read_layers(py, description, steps[i].outer, steps[i].inner);
    }
    return true;
}

/* The decorated def that gives the name its value; NULL if that depends on more than the def. */
static const struct py_node *deciding_def(struct py *py, const struct lookup *lookup) {
    tl_nodes statements = {0};
    tl_collect_statements(py, py_module_tree(py, lookup->module), &statements);
    const struct py_node *def = NULL;
    int bindings = 0;
    for (int i = 0; i < statements.count; i++) {
        const struct py_node *node = statements.items[i];
        const struct py_node *bound = node->kind == NODE_ASSIGN ? node->items[0] : node;
        if ((bound->kind == NODE_FUNCTION || bound->kind == NODE_NAME) &&
            strcmp(bound->text, lookup->name) == 0) {
            def = bound;
            bindings++;
        }
    }
    bool is_decorated_def = def && def->kind == NODE_FUNCTION && def->decorators;
    return is_decorated_def && (bindings == 1 || def->column == 1) ? def : NULL;
}

/* ---- The description ---- */

static _Noreturn void fail_not_found(struct py *py, const struct lookup *lookup) {
    enum {
        MOST_LISTED = 8
    };
    const char *path = py_module_source(py, lookup->module)->path;
    if (lookup->value)
        fail(KILN_ERROR_NOT_FOUND, "'%s' in %s is a %s, and not a @triton.jit kernel", lookup->name,
             path, py_type_name(lookup->value));
    struct tl_names names = tl_list_kernels(py, lookup->module);
    struct py_suggestion suggestion = {.wanted = lookup->name};
    struct text list = {.arena = py_arena(py)};
    for (int i = 0; i < names.count; i++) {
        py_suggest(&suggestion, names.items[i]);
        if (i <= MOST_LISTED)
            text_format(&list, "%s%s", i ? ", " : "; it has ",
                        i < MOST_LISTED ? names.items[i] : "...");
    }
    const char *near = py_suggestion_text(py, &suggestion);
    fail(KILN_ERROR_NOT_FOUND, "%s has no kernel '%s'%s", path, lookup->name,
         *near ? near : text_string(&list));
}

static void find_layers(struct py *py, struct tl_description *description, struct lookup lookup) {
    kiln_status status = tl_attempt(py, look_up, &lookup);
    const char *problem = status == KILN_OK ? NULL : arena_string(py_arena(py), error_message());
    description->kernel->jit = tl_inner_jit(py, lookup.value);
    if (description->kernel->jit) {
        tl_read_layers(py, description, lookup.value, NULL);
        return;
    }
    const struct py_node *def = problem || lookup.value ? deciding_def(py, &lookup) : NULL;
    if (def && salvage(py, description, lookup.module, def))
        return;
    if (problem)
        fail(status, "%s", problem);
    fail_not_found(py, &lookup);
}

static void read_function(struct py *py, struct tl_kernel *kernel) {
    const struct tl_jit *jit = tl_as_jit(kernel->jit);
    const struct py_function *function = jit->function->function;
    kernel->name = function->name;
    kernel->node = function->node;
    kernel->module = function->module;
    kernel->launch_metadata = tl_entry(py, jit->options, "launch_metadata");
    struct py_value *debug = tl_entry(py, jit->options, "debug");
    kernel->debug = debug && py_truth(py, debug);
    kernel->check_overflows = kernel->fp_fusion = kernel->flush_to_zero = true;
}

const struct tl_kernel *tl_find_kernel(struct py *py, struct py_module *module, const char *name) {
    struct tl_kernel *kernel = NEW(py_arena(py), struct tl_kernel);
    kernel->naming = NEW(py_arena(py), struct tl_naming);
    *kernel->naming = (struct tl_naming){module, .name = arena_string(py_arena(py), name)};
    struct tl_description description = {.kernel = kernel};
    find_layers(py, &description, (struct lookup){.module = module, .name = name});
    kernel->layers = description.layers.items;
    kernel->layer_count = description.layers.count;
    struct py_frame *frame = tl_enter_def(py, kernel->jit);
    read_function(py, kernel);
    tl_read_parameters(py, kernel);
    if (description.inductor)
        tl_read_inductor(py, kernel, description.inductor);
    tl_count_metrics(py, kernel);
    py_leave(frame);
    tl_take_fingerprint(py, kernel);
    return kernel;
}
