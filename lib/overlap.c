#include "lib/overlap.h"

#include "autotune/argument.h"

struct range {
    uintptr_t start, end;
};

struct ranges {
    struct range *items;
    int count;
};

/* Each of these adds to the ranges, and says whether that made two overlap. */

static bool add_range(struct ranges *ranges, struct range range) {
    for (int i = 0; i < ranges->count; i++)
        if (range.start < ranges->items[i].end && ranges->items[i].start < range.end)
            return true;
    ranges->items[ranges->count++] = range;
    return false;
}

static bool add_argument(struct ranges *ranges, const kiln_arg *arg, struct rule rule) {
    for (int64_t i = 0; arg->kind == KILN_ARG_TUPLE && i < arg->count; i++)
        if (add_argument(ranges, &arg->as.items[i], rule))
            return true;
    if (arg->kind == KILN_ARG_BYTES && rule.kind == RULE_POINTER)
        return add_range(ranges, (struct range){0, UINTPTR_MAX});
    if (!arg_is_memory(arg) || !arg->as.data)
        return false;
    return add_range(ranges, (struct range){arg->as.u, arg->as.u + arg_bytes(arg)});
}

bool overlap_in(const struct call *call) {
    const kiln_kernel *kernel = call->kernel;
    int64_t most = 0;
    for (int slot = 0; slot < kernel->parameter_count; slot++)
        most += specialize_width(call->slots[slot]);
    /* Such a call is refused when it is specialised. */
    if (most > KERNEL_MAX_PARAMETERS)
        return true;
    struct ranges ranges = {alloca((size_t)most * sizeof(struct range)), 0};
    for (int slot = 0; slot < kernel->parameter_count; slot++)
        if (add_argument(&ranges, call->slots[slot], kernel->rules[slot]))
            return true;
    return false;
}
