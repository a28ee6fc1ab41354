#include "lib/plan/layout.h"

#include "base/api.h"
#include "base/bits.h"
#include "lib/arg.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* No memory is this large, and sums of a few such lengths cannot overflow. */
#define MAX_BYTES (INT64_C(1) << 56)

int64_t layout_span(const kiln_arg *tensor) {
    return arg_extent(tensor) * kiln_dtype_size(tensor->dtype);
}

static kiln_arg evaluate(struct arena *arena, const struct binding *binding,
                         const struct view *view) {
    int64_t *shape = NEW_ARRAY(arena, int64_t, view->rank);
    int64_t *strides = NEW_ARRAY(arena, int64_t, view->rank);
    for (int i = 0; i < view->rank; i++) {
        shape[i] = size_integer_value(view->shape[i], binding->slots);
        strides[i] = size_integer_value(view->strides[i], binding->slots);
    }
    kiln_arg tensor = kiln_tensor(NULL, view_dtype(view), view->rank, shape, strides);
    tensor.device = view->storage->on_host ? KILN_ON_HOST : KILN_ON_RUNTIME;
    if (arg_check(&tensor) != KILN_OK)
        fail_with(plan_blame(view->storage->place, KILN_ERROR_ARGUMENT));
    if (layout_span(&tensor) > MAX_BYTES)
        fail(KILN_ERROR_MEMORY, "%s: the tensor is larger than any memory", view->storage->place);
    return tensor;
}

kiln_arg layout_view(struct arena *arena, const struct layout *layout,
                     const struct binding *binding, const struct view *view) {
    kiln_arg tensor = evaluate(arena, binding, view);
    int64_t width = kiln_dtype_size(tensor.dtype);
    int64_t offset = arg_extent(&tensor) ? size_integer_value(view->offset, binding->slots) : 0;
    int64_t room = layout->storages[view->storage->number].bytes / width;
    if (offset < 0 || offset > room - arg_extent(&tensor))
        fail(KILN_ERROR_ARGUMENT,
             "a view of %" PRId64 " elements from %" PRId64 " on is outside the %" PRId64 " of %s",
             arg_extent(&tensor), offset, room, view->storage->place);
    tensor.as.i = offset * width;
    return tensor;
}

/* ---- Placing ---- */

static struct site first_site(struct arena *arena, const kiln_plan *plan,
                              const struct binding *binding, const struct storage *storage) {
    struct site site = {storage->port, 0, 0};
    if (storage->role == KILN_CONSTANT)
        site.base = layout_constant_base(plan, storage->port);
    if (storage->role == KILN_TEMPORARY)
        site.base = layout_workspace_base(plan, plan_is_apart(plan, storage));
    if (storage->first_step >= 0) {
        kiln_arg whole = evaluate(arena, binding, &storage->whole);
        site.bytes = layout_span(&whole);
    }
    return site;
}

static bool is_in_workspace(const kiln_plan *plan, const struct site *site) {
    return site->base >= layout_workspace_base(plan, false);
}

static kiln_arg place_output(struct arena *arena, const kiln_plan *plan, struct layout *layout,
                             const struct binding *binding, int output) {
    const struct port *port = plan->outputs.items[output];
    kiln_arg value = kiln_none();
    if (port->number)
        expr_value_store(size_value(port->number, binding->slots), &value);
    if (!port->view)
        return value;
    value = layout_view(arena, layout, binding, port->view);
    struct site *site = &layout->storages[port->view->storage->number];
    if (is_in_workspace(plan, site) && layout_span(&value) == site->bytes)
        site->base = layout_output_base(plan, output);
    return value;
}

/* A temporary, and the time for which it needs its memory. */
struct tenant {
    struct site *site;
    int first_step, last_step;
    struct tenant *next; /* in order of address */
};

static int by_arrival(const void *first, const void *second) {
    const struct tenant *a = first;
    const struct tenant *b = second;
    if (a->first_step != b->first_step)
        return a->first_step - b->first_step;
    return (a->site > b->site) - (a->site < b->site);
}

/* Puts it in the first gap that fits, dropping those whose time is over. Returns where it ends. */
static int64_t house(struct tenant **link, struct tenant *tenant) {
    int64_t offset = 0;
    while (*link) {
        struct tenant *other = *link;
        if (other->last_step < tenant->first_step) {
            *link = other->next;
            continue;
        }
        if (offset + tenant->site->bytes <= other->site->offset)
            break;
        offset = round_up(other->site->offset + other->site->bytes, LAYOUT_ALIGNMENT);
        link = &other->next;
    }
    tenant->site->offset = offset;
    tenant->next = *link;
    *link = tenant;
    return offset + tenant->site->bytes;
}

static int64_t fill_workspace(struct arena *arena, const kiln_plan *plan, struct layout *layout,
                              bool is_apart) {
    struct tenant *tenants = NEW_ARRAY(arena, struct tenant, plan->storages.count);
    int count = 0;
    for (int i = 0; i < plan->storages.count; i++) {
        const struct storage *storage = plan->storages.items[i];
        struct site *site = &layout->storages[i];
        if (site->base == layout_workspace_base(plan, is_apart) && site->bytes)
            tenants[count++] = (struct tenant){site, storage->first_step, storage->last_step, NULL};
    }
    qsort(tenants, (size_t)count, sizeof *tenants, by_arrival);
    struct tenant *housed = NULL;
    int64_t bytes = 0;
    for (int i = 0; i < count; i++) {
        int64_t end = house(&housed, &tenants[i]);
        bytes = MAX(bytes, end);
        if (bytes > MAX_BYTES)
            fail(KILN_ERROR_MEMORY, "the temporaries are larger than any memory");
    }
    return bytes;
}

static void check_condition(const struct condition *condition, const struct binding *binding) {
    struct expr_value value = size_value(condition->test, binding->slots);
    if (value.kind == KILN_ARG_FLOAT ? value.f == 0 : !value.i)
        fail(KILN_ERROR_ARGUMENT, "%s: the plan needs %s, which is not so of these inputs",
             condition->place, condition->test->text);
}

struct layout layout_create(struct arena *arena, const kiln_plan *plan,
                            const struct binding *binding) {
    struct layout layout = {.storages = NEW_ARRAY(arena, struct site, plan->storages.count),
                            .outputs = NEW_ARRAY(arena, kiln_arg, plan->outputs.count)};
    for (int i = 0; i < plan->conditions.count; i++)
        check_condition(&plan->conditions.items[i], binding);
    for (int i = 0; i < plan->storages.count; i++)
        layout.storages[i] = first_site(arena, plan, binding, plan->storages.items[i]);
    for (int i = 0; i < plan->outputs.count; i++)
        layout.outputs[i] = place_output(arena, plan, &layout, binding, i);
    layout.workspace_bytes[false] = fill_workspace(arena, plan, &layout, false);
    layout.workspace_bytes[true] = fill_workspace(arena, plan, &layout, true);
    return layout;
}

/* ---- What a host can ask without running ---- */

struct query {
    const kiln_plan *plan;
    const kiln_arg *inputs;
    uint32_t count;
    struct arena arena;
    struct layout layout;
};

static void answer(void *data) {
    struct query *query = data;
    struct binding binding = binding_create(&query->arena, query->plan);
    binding_fill(&binding, query->plan, query->inputs, query->count, false);
    query->layout = layout_create(&query->arena, query->plan, &binding);
}

static kiln_extent extent_of(const struct query *query, uint32_t index) {
    const kiln_arg *output = &query->layout.outputs[index];
    const struct view *view = query->plan->outputs.items[index]->view;
    kiln_extent extent = {.value = *output};
    if (!view)
        return extent;
    const struct storage *storage = view->storage;
    char *input = storage->role == KILN_INPUT ? query->inputs[storage->port].as.data : NULL;
    extent.value =
        kiln_buffer(input ? input + output->as.i : NULL, output->dtype, arg_extent(output));
    extent.value.device = output->device;
    extent.bytes = (uint64_t)layout_span(output);
    extent.rank = output->rank;
    for (int i = 0; i < output->rank; i++) {
        extent.shape[i] = output->shape[i];
        extent.strides[i] = output->strides[i];
    }
    return extent;
}

kiln_status kiln_plan_measure(const kiln_plan *plan, const kiln_arg *inputs, uint32_t input_count,
                              uint32_t index, kiln_extent *extent) {
    REQUIRE(extent);
    kiln_extent whole = {0};
    TRY(SIZED_WRITE(extent, &whole, kiln_extent));
    REQUIRE(plan);
    if (index >= (uint32_t)plan->outputs.count)
        return error_set(KILN_ERROR_NOT_FOUND, "the plan has %d outputs, and so no output %u",
                         plan->outputs.count, index);
    struct query query = {plan, inputs, .count = input_count};
    kiln_status status = protect(answer, &query);
    if (status == KILN_OK)
        whole = extent_of(&query, index);
    arena_release(&query.arena);
    return status == KILN_OK ? SIZED_WRITE(extent, &whole, kiln_extent) : status;
}

kiln_status kiln_plan_workspace(const kiln_plan *plan, const kiln_arg *inputs, uint32_t input_count,
                                uint64_t *bytes) {
    REQUIRE(bytes);
    *bytes = 0;
    REQUIRE(plan);
    struct query query = {plan, inputs, .count = input_count};
    kiln_status status = protect(answer, &query);
    *bytes = (uint64_t)query.layout.workspace_bytes[false];
    arena_release(&query.arena);
    return status;
}
