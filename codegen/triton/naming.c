/* Names for the objects that a kernel takes as constants. Bundles and tuning results hold them, so
 * they depend only on the source and the host's texts, never on what happens to have been
 * evaluated. Their spelling and order are never to change. */
#include "codegen/python/route.h"
#include "codegen/triton/describe.h"
#include "codegen/triton/language.h"

struct request {
    const struct tl_kernel *kernel;
    struct tl_names globals;
    struct py_value *value;
    const char *name;
};

static void add_decorators(struct py *py, const struct tl_kernel *kernel,
                           struct py_routes *routes) {
    struct arena *arena = py_arena(py);
    const char *name = kernel->naming->name;
    int configs = 0, heuristics = 0, prunings = 0;
    for (int i = 0; i < kernel->layer_count; i++) {
        const struct tl_layer *layer = &kernel->layers[i];
        for (int j = 0; j < layer->autotune.config_count; j++)
            py_add_routes(py, routes, layer->autotune.configs[j].kwargs,
                          arena_format(arena, "%s.<config %d>", name, configs++));
        for (int j = 0; j < layer->heuristic_count; j++)
            py_add_routes(py, routes, layer->heuristics[j].function,
                          arena_format(arena, "%s.<heuristic %d>", name, heuristics++));
        if (layer->autotune.early_config_prune)
            py_add_routes(py, routes, layer->autotune.early_config_prune,
                          arena_format(arena, "%s.<pruning %d>", name, prunings++));
    }
}

static struct py_routes *find_routes(struct py *py, const struct tl_kernel *kernel) {
    struct arena *arena = py_arena(py);
    const char *name = kernel->naming->name;
    struct py_routes *routes = py_new_routes(py, kernel->naming->module);
    py_add_routes(py, routes, tl_as_jit(kernel->jit)->function,
                  arena_format(arena, "%s.<def>", name));
    add_decorators(py, kernel, routes);
    for (int i = 0; i < kernel->parameter_count; i++)
        py_add_routes(py, routes, kernel->parameters[i].constant,
                      arena_format(arena, "%s.<constant %s>", name, kernel->parameters[i].name));
    return routes;
}

static const char *name_in_source(struct py *py, const struct tl_kernel *kernel,
                                  struct py_value *value) {
    struct tl_naming *naming = kernel->naming;
    const struct tl_jit *jit = tl_as_jit(value);
    if (jit && py_is_global(py, naming->module, jit->function->function->name, value))
        return jit->function->function->name;
    if (!naming->routes)
        naming->routes = find_routes(py, kernel);
    const char *route = py_route_of(naming->routes, value);
    return route ? route : "";
}

static void find_name(struct py *py, void *data) {
    struct request *request = data;
    struct tl_naming *naming = request->kernel->naming;
    struct py_value *value = request->value;
    const char *name = map_get(&naming->names, &value, sizeof(struct py_value *));
    if (!name) {
        name = name_in_source(py, request->kernel, value);
        *map_slot(py_arena(py), &naming->names, &value, sizeof(struct py_value *)) = (void *)name;
    }
    request->name = *name ? name : NULL;
    for (int i = 0; !request->name && i < request->globals.count; i++)
        request->name =
            py_route_of(py_routes_from(py, naming->routes, request->globals.items[i]), value);
}

const char *tl_name_object(struct py *py, const struct tl_kernel *kernel, struct tl_names globals,
                           struct py_value *value) {
    struct request request = {kernel, globals, value, NULL};
    or_fail(py_run(py, NULL, find_name, &request));
    return request.name;
}
