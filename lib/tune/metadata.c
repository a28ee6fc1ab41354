/* A kernel's launch_metadata function, which sees a call as heuristics do. */
#include "lib/tune/tune.h"

#include "autotune/mirror.h"
#include "base/api.h"
#include "lib/python.h"

#include <string.h>

struct inquiry {
    const kiln_event *event;
    struct py_value *function;
    struct arena arena;
    VECTOR(kiln_named) entries;
};

static struct py_value *binary_getattr(struct py *py, struct py_value *self, const char *name) {
    const kiln_event *event = self->foreign.data;
    if (!strcmp(name, "name"))
        return py_str(py, event->name);
    if (!strcmp(name, "hash"))
        return py_str(py, event->binary->hash);
    if (!strcmp(name, "shared"))
        return py_int(py, event->shared_bytes);
    if (!strcmp(name, "num_warps"))
        return py_int(py, event->config->num_warps);
    if (!strcmp(name, "num_stages"))
        return py_int(py, event->config->num_stages);
    return !strcmp(name, "num_ctas") ? py_int(py, event->config->num_ctas) : NULL;
}

static const struct py_foreign_class binary_class = {
    .name = "KernelMetadata",
    .attributes = "name hash shared num_warps num_stages num_ctas",
    .getattr = binary_getattr,
};

static void evaluate(struct py *py, void *data) {
    struct inquiry *inquiry = data;
    const kiln_event *event = inquiry->event;
    struct looking_glass glass = {.scope = &event->kernel->tuning->catalog.scope,
                                  .slots = event->call->args};
    struct py_value *axes[] = {py_int(py, event->grid[0]), py_int(py, event->grid[1]),
                               py_int(py, event->grid[2])};
    struct py_value *arguments[] = {py_tuple(py, axes, 3),
                                    py_foreign(py, &binary_class, (void *)event),
                                    mirror_arguments(py, &glass, (struct known){0})};
    struct py_value *dict = py_call_with(py, inquiry->function, arguments, 3);
    if (dict->kind != PY_DICT)
        py_raise(py, "TypeError", "launch_metadata must return a dict, not %s", py_type_name(dict));
    for (const struct py_entry *e = dict->table.entries;
         e < dict->table.entries + dict->table.count; e++) {
        const char *name = arena_string(&inquiry->arena, py_to_string(py, e->key));
        PUSH(&inquiry->arena, inquiry->entries,
             (kiln_named){name, arg_for_show(event->kernel->module, &inquiry->arena, e->value)});
    }
}

kiln_status kiln_event_metadata(const kiln_event *event, kiln_named_visitor visit, void *user) {
    REQUIRE(event);
    REQUIRE(visit);
    if (!event->call || !event->binary)
        return error_set(KILN_ERROR_ARGUMENT, "only an enter or exit event has launch metadata");
    const struct tl_kernel *source = kernel_triton_source(event->kernel);
    struct inquiry inquiry = {.event = event, .function = source ? source->launch_metadata : NULL};
    kiln_status status = inquiry.function
                             ? scope_run(&event->kernel->tuning->catalog.scope, evaluate, &inquiry)
                             : KILN_OK;
    for (int i = 0; status == KILN_OK && i < inquiry.entries.count; i++)
        visit(user, &inquiry.entries.items[i]);
    arena_release(&inquiry.arena);
    return status;
}
