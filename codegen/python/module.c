/* Lazy globals.
 *
 * To find a name as it stands before some position, go back through the units that may bind it
 * until one does; then go forward through those that may change its object. Objects are changed in
 * place, so before a change runs, every earlier unit that reads the name runs first: it must see
 * the object as it was. */
#include "codegen/python/module.h"

#include <limits.h>

struct py_module *py_new_module(struct py *py, const char *name) {
    struct py_module *module = NEW(&py->lasting, struct py_module);
    module->value = (struct py_value){.kind = PY_MODULE, .module = module};
    module->name = arena_string(&py->lasting, name);
    return module;
}

static void parse_and_plan(struct py *py, void *data) {
    struct py_module *module = data;
    struct py_plan *plan = NEW(py->arena, struct py_plan);
    if (!module->tree && module->path)
        module->tree =
            py_parse_module(py->arena, py_source_read(py->arena, py->shelf, module->path));
    if (!module->is_builtin)
        py_plan_tree(py, plan, module->tree);
    for (int i = 0; i < module->definitions.count; i++) {
        const char *text = module->definitions.items[i]->source;
        if (!text)
            continue;
        const char *path = arena_format(py->arena, "<%s>", module->name);
        module->tree =
            py_parse_module(py->arena, py_source_decode(py->arena, path, text, strlen(text)));
        py_plan_tree(py, plan, module->tree);
    }
    module->plan = plan;
}

struct py_plan *py_plan_of(struct py *py, struct py_module *module) {
    if (!module->plan)
        py_lasting(py, parse_and_plan, module);
    return module->plan;
}

const char *py_module_name(const struct py_module *module) {
    return module->name;
}

bool py_module_is_builtin(const struct py_module *module) {
    return module->is_builtin;
}

const struct py_node *py_module_tree(struct py *py, struct py_module *module) {
    if (!module->tree)
        py_plan_of(py, module);
    return module->tree;
}

const struct py_source *py_module_source(struct py *py, struct py_module *module) {
    return py_module_tree(py, module) ? module->tree->source : NULL;
}

/* ---- Running units ---- */

struct unit_run {
    struct py_module *module;
    struct py_unit *unit;
    struct py_attempt attempt;
};

static void run_earlier_readers(struct py *py, struct py_module *module,
                                const struct py_unit *unit);

static void execute_unit(struct py *py, void *data) {
    struct unit_run *run = data;
    struct py_module *module = run->module;
    struct py_unit *unit = run->unit;
    py->at.attempt = &run->attempt;
    struct py_frame *frame = py_module_frame(py, module);
    frame->kind = PY_FRAME_TOP_LEVEL;
    frame->node = unit->node;
    unit->frame = frame;
    py->at.probing_imports = false;
    py_enter(frame);
    run_earlier_readers(py, module, unit);
    if (unit->alias) {
        py_exec_import(frame, unit->node, unit->alias);
    } else if (unit->node->kind == NODE_IF) {
        frame->node = unit->node->test;
        unit->test = py_truth(py, py_eval(frame, unit->node->test));
    } else {
        py_exec(frame, unit->node);
    }
    py_leave(frame);
}

/* Python would stop at a failure, and Kiln goes on. So what the unit assigned is taken back: else a
 * flag that says "already set up" would send the next caller past the failure, to a default. */
static void execute_or_take_back(struct py *py, void *data) {
    struct unit_run *run = data;
    kiln_status status = py_protect(py, execute_unit, run);
    if (status == KILN_OK)
        return;
    py_take_back(&run->attempt);
    fail_with(status);
}

static void execute_lasting(struct py *py, void *run) {
    py_lasting(py, execute_or_take_back, run);
}

/* After a change that stopped halfway, the module's objects must be made afresh. */
static void forget_units(struct py_plan *plan) {
    for (int i = 0; i < plan->units.count; i++)
        if (plan->units.items[i]->state != PY_UNIT_RUNNING)
            plan->units.items[i]->state = PY_UNIT_PENDING;
    for (int i = 0; i < plan->globals.count; i++)
        plan->globals.items[i]->final = NULL;
}

static bool is_import_error(const struct py_raised *raised) {
    return raised->type && (same_name(raised->type, "ImportError") ||
                            same_name(raised->type, "ModuleNotFoundError"));
}

static void start_unit(struct py *py, struct py_module *module, struct py_unit *unit) {
    struct py_unit *outer = module->running;
    module->running = unit;
    unit->state = PY_UNIT_RUNNING;
    unit->stars.count = 0;
    int64_t steps = py->steps;
    kiln_status status =
        py_protect(py, execute_lasting, &(struct unit_run){module, unit, {.unit = unit}});
    module->running = outer;
    unit->state = status == KILN_OK ? PY_UNIT_DONE : PY_UNIT_PENDING;
    if (status == KILN_OK)
        return;
    /* A unit that took most of a whole budget is not given another. */
    bool is_endless = status == KILN_ERROR_LIMIT && steps - py->steps > PY_MAX_STEPS / 2;
    if (py_is_transient(py, status) && !is_endless) {
        if (unit->changed.count)
            forget_units(module->plan);
        fail_with(status);
    }
    unit->status = status;
    unit->import_failed = is_import_error(&py->raised);
    unit->message = arena_string(&py->lasting, error_message());
    unit->state = PY_UNIT_FAILED;
    py->raised = (struct py_raised){0};
}

/* Runs a unit if it has not run. A lasting failure is only recorded. */
static void run_unit(struct py *py, struct py_module *module, struct py_unit *unit) {
    if (unit->state != PY_UNIT_PENDING)
        return;
    struct py_unit *guard = unit->guard;
    py_descend(py);
    if (guard)
        run_unit(py, module, guard);
    if (unit->state != PY_UNIT_PENDING || (guard && guard->state <= PY_UNIT_RUNNING)) {
        /* Its guard has just run it, or is itself waiting for what this unit binds. */
    } else if (guard && guard->state == PY_UNIT_FAILED) {
        unit->state = PY_UNIT_FAILED;
        unit->status = guard->status;
        unit->message = guard->message;
    } else if (guard && (guard->state == PY_UNIT_SKIPPED || guard->test == unit->in_else)) {
        unit->state = PY_UNIT_SKIPPED;
    } else {
        py_descend(py); /* a unit takes the stack of several expressions */
        start_unit(py, module, unit);
        py_ascend(py);
    }
    py_ascend(py);
}

/* Python would have stopped at the failure, so only a failed import can be caught by a user. The
 * message has the name that was wanted, since the host may be able to supply that. */
static void check_unit(struct py *py, const struct py_unit *unit, const char *name) {
    if (unit->state != PY_UNIT_FAILED)
        return;
    struct text message = {.arena = py->arena};
    text_add(&message, unit->message);
    py_describe_callers(&message, py->at.frame, arena_format(py->arena, "'%s' is needed at", name));
    py->raised = (struct py_raised){.type = unit->import_failed ? "ImportError" : NULL,
                                    .message = unit->message,
                                    .is_certain = true};
    fail(unit->status, "%s", text_string(&message));
}

/* ---- Finding names ---- */

static struct py_value *resolve(struct py *py, struct py_module *module, const char *name,
                                int position);

/* What a unit bound by `import *`. */
static struct py_value *starred(struct py *py, const struct py_unit *unit, const char *name) {
    struct py_value *value = NULL;
    for (int i = unit->stars.count - 1; i >= 0 && !value; i--) {
        struct py_module *from = unit->stars.items[i];
        struct py_value *all = resolve(py, from, "__all__", INT_MAX);
        if (all && py_contains(py, all, py_str(py, name)))
            value = py_module_attribute(py, from, name);
        else if (!all && name[0] != '_')
            value = py_global(py, from, name);
    }
    return value;
}

/* Whether the unit bound or deleted the name. */
static bool binds(struct py *py, const struct py_unit *unit, const char *name,
                  struct py_value **value) {
    int slot = py_scope_find(&unit->frame->locals, name);
    *value = slot >= 0 ? unit->frame->locals.slots[slot].value : starred(py, unit, name);
    return slot >= 0 || *value;
}

static int mentions_before(const struct py_global *global, int position) {
    int low = 0;
    int high = global ? global->mentions.count : 0;
    while (low < high) {
        int middle = low + (high - low) / 2;
        if (global->mentions.items[middle].unit->position < position)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The last unit before `position` that may bind the name, or NULL. */
static struct py_unit *previous_binder(const struct py_plan *plan, const struct py_global *global,
                                       int position) {
    int i = mentions_before(global, position) - 1;
    while (i >= 0 && !(global->mentions.items[i].roles & PY_BINDS))
        i--;
    struct py_unit *unit = i >= 0 ? global->mentions.items[i].unit : NULL;
    for (int j = 0; j < plan->star_units.count; j++) {
        struct py_unit *star = plan->star_units.items[j];
        if (star->position < position && (!unit || star->position > unit->position))
            unit = star;
    }
    return unit;
}

static bool is_container(const struct py_value *value) {
    return value->kind == PY_LIST || value->kind == PY_DICT || value->kind == PY_SET ||
           value->kind == PY_INSTANCE || value->kind == PY_ITERATOR;
}

/* The roles by which a unit could change this value. */
static unsigned changing_roles(const struct py_value *value) {
    if (is_container(value))
        return PY_STORES | PY_PASSES;
    if (value->kind == PY_TUPLE) {
        for (int i = 0; i < value->count; i++)
            if (is_container(value->items[i]) || value->items[i]->kind == PY_FOREIGN)
                return PY_STORES;
        return 0;
    }
    return value->kind >= PY_FUNCTION && value->kind != PY_UNKNOWN ? PY_STORES : 0;
}

/* The roles by which a unit could change what a name holds at that point; all, if in doubt. */
static unsigned changing_roles_at(struct py *py, struct py_module *module,
                                  const struct py_global *global, const struct py_unit *unit) {
    struct py_unit *binder = previous_binder(module->plan, global, unit->position);
    struct py_value *value = NULL;
    if (!binder)
        return 0;
    run_unit(py, module, binder);
    if (binder->state != PY_UNIT_DONE || !binds(py, binder, global->name, &value))
        return PY_STORES | PY_PASSES;
    return value ? changing_roles(value) : 0;
}

/* After `SIZES = [N]`, the call `test(N)` is no threat to SIZES if N is a number. */
static bool may_change_objects(struct py *py, struct py_module *module,
                               const struct py_unit *unit) {
    for (int i = 0; i < unit->targets.count; i++) {
        struct py_change_site site = unit->targets.items[i];
        if (previous_binder(module->plan, site.global, unit->position + 1) == unit ||
            changing_roles_at(py, module, site.global, unit) & site.role)
            return true;
    }
    return false;
}

static void run_changes(struct py *py, struct py_module *module, const struct py_global *global,
                        const struct py_value *value, int after, int before) {
    unsigned roles = changing_roles(value);
    int end = roles ? mentions_before(global, before) : 0;
    py_charge(py, end / 16);
    for (int i = mentions_before(global, after + 1); i < end; i++) {
        struct py_mention mention = global->mentions.items[i];
        if (!(mention.roles & roles) || mention.unit->state == PY_UNIT_DONE ||
            !may_change_objects(py, module, mention.unit))
            continue;
        run_unit(py, module, mention.unit);
        if (is_container(value))
            check_unit(py, mention.unit, global->name);
    }
}

/* Whatever reads an object before a unit changes it must run first. */
static void run_earlier_readers(struct py *py, struct py_module *module,
                                const struct py_unit *unit) {
    for (int i = 0; i < unit->changed.count; i++) {
        const struct py_global *global = unit->changed.items[i];
        if (!(changing_roles_at(py, module, global, unit) & PY_PASSES))
            continue;
        int end = mentions_before(global, unit->position);
        py_charge(py, end / 16);
        for (int j = 0; j < end; j++)
            run_unit(py, module, global->mentions.items[j].unit);
    }
}

static struct py_value *search_units(struct py *py, struct py_module *module,
                                     const struct py_global *global, const char *name,
                                     int position) {
    struct py_value *value = NULL;
    for (struct py_unit *unit = previous_binder(module->plan, global, position); unit;
         unit = previous_binder(module->plan, global, unit->position)) {
        py_charge(py, 1);
        run_unit(py, module, unit);
        check_unit(py, unit, name);
        bool has_run = unit->state == PY_UNIT_DONE || unit->state == PY_UNIT_RUNNING;
        if (!has_run || !binds(py, unit, name, &value))
            continue;
        if (value)
            run_changes(py, module, global, value, unit->position, position);
        break;
    }
    return value;
}

/* Modules may star-import each other, so a search notes where it has been. */
static bool is_being_searched(const struct py *py, const struct py_module *module, const char *name,
                              int position) {
    for (const struct py_search *search = py->at.search; search; search = search->outer)
        if (search->module == module && search->position == position &&
            same_name(search->name, name))
            return true;
    return false;
}

static struct py_value *resolve(struct py *py, struct py_module *module, const char *name,
                                int position) {
    const struct py_plan *plan = py_plan_of(py, module);
    struct py_global *global = map_get_string(&plan->by_name, name);
    bool is_final = global && position == INT_MAX && !module->running;
    if (is_final && global->final)
        return global->final;
    if (!global && !plan->star_units.count)
        return NULL;
    if (plan->star_units.count && is_being_searched(py, module, name, position))
        return NULL;

    const struct py_search *outer = py->at.search;
    int import_depth = outer ? outer->import_depth + (outer->module != module) : 0;
    if (import_depth > PY_MAX_IMPORT_DEPTH)
        py_fail_size(py, "import depth", PY_MAX_IMPORT_DEPTH);
    struct py_search search = {outer, module, name, position, import_depth};
    py->at.search = &search;
    py_descend(py);
    struct py_value *value = search_units(py, module, global, name, position);
    py_ascend(py);
    py->at.search = outer;
    if (is_final && value && value->epoch == 0)
        global->final = value;
    return value;
}

/* Members that do not come from the module's source. */

struct member_request {
    struct py_module *module;
    const char *name;
    struct py_value *value;
};

static void make_native_member(struct py *py, void *data) {
    struct member_request *request = data;
    struct py_module *module = request->module;
    const char *name = arena_string(py->arena, request->name);
    for (int i = 0; i < module->definitions.count && !request->value; i++) {
        const struct py_module_def *definition = module->definitions.items[i];
        const struct py_native *native = py_find_native(definition->functions, name);
        if (native)
            request->value = py_native(py, native);
        else if (definition->member)
            request->value = definition->member(py, name);
    }
    if (request->value && request->value->kind == PY_NATIVE && !request->value->native_module) {
        request->value = py_native(py, request->value->native);
        request->value->native_module = module->name;
    }
    map_put_string(py->arena, &module->native_members, name,
                   request->value ? request->value : &module->value);
}

static struct py_value *native_member(struct py *py, struct py_module *module, const char *name) {
    struct member_request request = {module, name, map_get_string(&module->native_members, name)};
    if (!request.value)
        py_lasting(py, make_native_member, &request);
    return request.value == &module->value ? NULL : request.value;
}

static struct py_value *supplied_member(struct py *py, const struct py_module *module,
                                        const char *name) {
    if (!py->supplied.count)
        return NULL;
    const char *dotted = arena_format(py->arena, "%s.%s", module->name, name);
    struct py_value *value = py_supplied(py, dotted);
    if (value)
        return value;
    if (py_supplied(py, arena_format(py->arena, "%s()", dotted)))
        return py_unknown(py, dotted, "only the result of calling it was supplied");
    return module->is_builtin ? NULL : py_supplied(py, name);
}

static struct py_value *implicit_member(struct py *py, const struct py_module *module,
                                        const char *name) {
    if (same_name(name, "__name__"))
        return py_str(py, module->name);
    if (same_name(name, "__package__")) {
        const char *dot = strrchr(module->name, '.');
        return module->folder ? py_str(py, module->name)
                              : py_substr(py, module->name, dot ? (size_t)(dot - module->name) : 0);
    }
    if (same_name(name, "__file__") && module->tree && !module->is_builtin)
        return py_str(py, module->tree->source->path);
    return same_name(name, "__doc__") ? py_none() : NULL;
}

/* `unit` is the one whose view is wanted, or NULL for the end of the module. */
static struct py_value *find_global(struct py *py, struct py_module *module, const char *name,
                                    const struct py_unit *unit) {
    struct py_value *value = supplied_member(py, module, name);
    if (!value && unit && binds(py, unit, name, &value))
        return value;
    if (!value)
        value = py_scope_get(&module->assigned, name);
    if (!value && module->is_builtin)
        value = native_member(py, module, name);
    if (!value)
        value = resolve(py, module, name, unit ? unit->position : INT_MAX);
    return value ? value : implicit_member(py, module, name);
}

struct py_value *py_global(struct py *py, struct py_module *module, const char *name) {
    return find_global(py, module, name, NULL);
}

/* Built-in modules do not depend on order, and may be reached in the middle of their own code. */
struct py_value *py_visible_global(struct py *py, struct py_module *module, const char *name) {
    struct py_value *value = find_global(py, module, name, module->running);
    return !value && module->running && module->is_builtin ? py_global(py, module, name) : value;
}

void py_set_global(struct py *py, struct py_module *module, const char *name,
                   struct py_value *value) {
    const struct py_global *global = map_get_string(&py_plan_of(py, module)->by_name, name);
    struct py_unit *unit = module->running;
    bool was_planned = unit && previous_binder(module->plan, global, unit->position + 1) == unit;
    py_scope_change(py, was_planned ? &unit->frame->locals : &module->assigned, name, value);
}

bool py_module_is_partial(const struct py_module *module) {
    for (int i = 0; i < module->definitions.count; i++)
        if (module->definitions.items[i]->partial)
            return true;
    return module->is_builtin && module->definitions.count == 0;
}

static bool is_known_absent(const struct py_module *module, const char *name) {
    for (int i = 0; i < module->definitions.count; i++) {
        const char *absent = module->definitions.items[i]->absent;
        if (absent && has_word(absent, name))
            return true;
    }
    return false;
}

struct py_value *py_module_attribute(struct py *py, struct py_module *module, const char *name) {
    /* A built-in submodule is found first, so that reaching it does not parse its parent. */
    struct py_module *submodule = module->is_builtin ? py_submodule(py, module, name) : NULL;
    struct py_value *value = submodule ? &submodule->value : py_global(py, module, name);
    if (!value && !module->is_builtin && (submodule = py_submodule(py, module, name)))
        value = &submodule->value;
    if (value || starts_with(name, "__") || is_known_absent(module, name))
        return value;
    const char *dotted = arena_format(py->arena, "%s.%s", module->name, name);
    if (py_module_is_partial(module))
        return py_unknown(py, dotted,
                          arena_format(py->arena, "Kiln has only part of '%s'", module->name));
    /* Such a function mostly probes the system, and might take what Kiln lacks for an answer. */
    if (py_global(py, module, "__getattr__"))
        return py_unknown(py, dotted, "its module makes it in __getattr__");
    return NULL;
}

void py_note_definition(struct py_frame *frame, const struct py_node *def, struct py_value *value) {
    *map_slot(&frame->py->lasting, &frame->module->decorated, &def,
              sizeof(const struct py_node *)) = value;
}

struct py_value *py_definition(struct py *py, struct py_module *module, const struct py_node *def) {
    struct py_unit *unit =
        map_get(&py_plan_of(py, module)->unit_of_def, &def, sizeof(const struct py_node *));
    if (!unit)
        return NULL;
    run_unit(py, module, unit);
    struct py_value *value = map_get(&module->decorated, &def, sizeof(const struct py_node *));
    if (!value)
        check_unit(py, unit, def->text);
    return value;
}

void py_suggest_globals(struct py *py, struct py_suggestion *suggestion, struct py_module *module) {
    const struct py_plan *plan = py_plan_of(py, module);
    for (int i = 0; i < module->definitions.count; i++) {
        py_suggest_natives(suggestion, module->definitions.items[i]->functions);
        py_suggest_words(py, suggestion, module->definitions.items[i]->members);
    }
    py_charge(py, plan->globals.count);
    for (int i = 0; i < plan->globals.count; i++) {
        const struct py_global *global = plan->globals.items[i];
        for (int j = 0; j < global->mentions.count; j++)
            if (global->mentions.items[j].roles & PY_BINDS)
                py_suggest(suggestion, global->name);
    }
}
