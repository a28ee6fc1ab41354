/* The register of live objects, by which a stale or wild handle is refused and never followed. */
#include "test/sim/driver/driver.h"

#include <search.h>

static void *by_address; /* a search tree */

static int compare_addresses(const void *a, const void *b) {
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

void *object_create(enum object_kind kind, size_t size, struct context *context, void *parent,
                    void (*finish)(void *)) {
    static uint64_t last_id;
    struct object *object = allocate(size);
    *object = (struct object){kind, ++last_id, context, parent, finish};
    APPEND(driver.objects, object);
    if (!tsearch(object, &by_address, compare_addresses))
        abort();
    return object;
}

/* Children are younger than their parents, so they lie after them. */
void object_destroy(void *handle) {
    struct object *object = handle, **objects = driver.objects.items;
    size_t position = driver.objects.count - 1;
    for (; objects[position] != object; position--)
        if (objects[position]->parent == object)
            object_destroy(objects[position]);
    memmove(objects + position, objects + position + 1,
            (--driver.objects.count - position) * sizeof *objects);
    tdelete(object, &by_address, compare_addresses);
    if (object->finish)
        object->finish(object);
    free(object);
}

void object_destroy_within(const struct context *context) {
    for (size_t i = driver.objects.count; i-- > 0;)
        if (driver.objects.items[i]->context == context)
            object_destroy(driver.objects.items[i]);
}

bool object_exists(const void *handle, enum object_kind kind) {
    return tfind(handle, &by_address, compare_addresses) &&
           ((const struct object *)handle)->kind == kind;
}

CUresult check_handle(const void *handle, enum object_kind kind) {
    static const char *const names[OBJECT_KINDS] = {
        [OBJECT_CONTEXT] = "context",   [OBJECT_STREAM] = "stream",
        [OBJECT_EVENT] = "event",       [OBJECT_LINK] = "link",
        [OBJECT_MODULE] = "module",     [OBJECT_LIBRARY] = "library",
        [OBJECT_FUNCTION] = "function", [OBJECT_KERNEL] = "kernel",
        [OBJECT_GRAPH] = "graph",       [OBJECT_EXECUTABLE] = "executable graph",
        [OBJECT_NODE] = "graph node",
    };
    if (!object_exists(handle, kind))
        return refuse(kind == OBJECT_CONTEXT ? CUDA_ERROR_INVALID_CONTEXT
                                             : CUDA_ERROR_INVALID_HANDLE,
                      "%p is not a live %s", handle, names[kind]);
    const struct context *context = ((const struct object *)handle)->context;
    return context ? check_context(context) : CUDA_SUCCESS;
}
