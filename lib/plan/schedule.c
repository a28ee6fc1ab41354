#include "lib/plan/schedule.h"

#include "base/bits.h"
#include "lib/arg.h"
#include "lib/kernel.h"
#include "lib/plan/routines.h"

#include <string.h>

/* ---- Actions ---- */

static struct argument lower_operand(struct lowering *lowering, const struct operand *operand) {
    struct schedule *schedule = lowering->schedule;
    struct argument argument = {.value = operand->constant};
    if (operand->kind == OPERAND_SIZE)
        expr_value_store(size_value(operand->size, lowering->binding->slots), &argument.value);
    if (operand->kind != OPERAND_TENSOR)
        return argument;
    const struct storage *storage = operand->view->storage;
    kiln_arg tensor =
        layout_view(&schedule->arena, &schedule->layout, lowering->binding, operand->view);
    return (struct argument){
        operand->block_shape ? kiln_descriptor(tensor, operand->block_shape) : tensor,
        schedule->layout.storages[storage->number], plan_is_apart(lowering->plan, storage)};
}

static void put(struct lowering *lowering, struct action *action, int position, kiln_arg *arg,
                const struct argument *argument) {
    *arg = argument->value;
    if (arg->kind != KILN_ARG_TENSOR && arg->kind != KILN_ARG_DESCRIPTOR)
        return;
    struct reference reference = {arg, position, argument->site, argument->site.offset + arg->as.i,
                                  false};
    PUSH(&lowering->schedule->arena, action->references, reference);
    action->uses_host |= argument->is_apart;
    action->uses_gpu |= lowering->plan->has_gpu && !argument->is_apart;
}

static struct action *add_action(struct lowering *lowering, enum action_kind kind, int count) {
    struct schedule *schedule = lowering->schedule;
    PUSH(&schedule->arena, schedule->actions,
         (struct action){.kind = kind,
                         .place = lowering->place,
                         .runtime = lowering->plan->runtime,
                         .args = NEW_ARRAY(&schedule->arena, kiln_arg, count),
                         .count = count,
                         .options = {.size = sizeof(kiln_launch_options)},
                         .is_replayable = true});
    return &schedule->actions.items[schedule->actions.count - 1];
}

struct action *lower_action(struct lowering *lowering, enum action_kind kind,
                            const struct argument *arguments, int count) {
    struct action *action = add_action(lowering, kind, count);
    action->written = 1;
    for (int i = 0; i < count; i++)
        put(lowering, action, i, &action->args[i], &arguments[i]);
    kiln_status status =
        plan_runtime(lowering->plan, action->uses_host && !action->uses_gpu, &action->runtime);
    if (status != KILN_OK)
        fail_with(status);
    return action;
}

static void put_operand(struct lowering *lowering, struct action *action, int position,
                        kiln_arg *arg, const struct operand *operand) {
    if (operand->kind != OPERAND_TUPLE) {
        struct argument argument = lower_operand(lowering, operand);
        put(lowering, action, position, arg, &argument);
        return;
    }
    kiln_arg *items = NEW_ARRAY(&lowering->schedule->arena, kiln_arg, operand->count);
    for (int i = 0; i < operand->count; i++)
        put_operand(lowering, action, position, &items[i], &operand->items[i]);
    *arg = kiln_tuple(items, operand->count);
}

static struct action *add_with_operands(struct lowering *lowering, enum action_kind kind) {
    const struct step *step = lowering->step;
    struct action *action = add_action(lowering, kind, step->operands.count);
    for (int i = 0; i < action->count; i++)
        put_operand(lowering, action, i, &action->args[i], &step->operands.items[i]);
    return action;
}

/* A graph would not run a config's hook again. */
static bool has_hook(const struct action *action) {
    bool found = action->options.config && action->options.config->pre_hook;
    for (uint32_t i = 0; kiln_kernel_config(action->kernel, i); i++)
        found |= kiln_kernel_config(action->kernel, i)->pre_hook != NULL;
    return found;
}

static void lower_launch(struct lowering *lowering) {
    const struct step *step = lowering->step;
    const kiln_plan *plan = lowering->plan;
    struct action *action = add_with_operands(lowering, ACTION_LAUNCH);
    action->kernel = step->kernel;
    action->runtime = step->kernel->runtime;
    action->uses_gpu = plan->has_gpu && action->runtime == plan->runtime;
    action->uses_host = plan->has_gpu && !action->uses_gpu;
    if (step->options)
        action->options = *step->options;
    action->is_replayable = !has_hook(action);
}

static void lower_call(struct lowering *lowering) {
    struct action *action = add_with_operands(lowering, ACTION_CALL);
    const char **names = NEW_ARRAY(&lowering->schedule->arena, const char *, action->count);
    for (int i = 0; i < action->count; i++)
        names[i] = lowering->step->operands.items[i].name;
    action->external = lowering->step->external;
    action->is_replayable = action->external->flags & KILN_REPLAYABLE;
    action->event.name = action->external->name;
    action->call.names = names;
}

static void lower_step(void *data) {
    enum {
        MOST_OPERANDS = 18 /* a convolution's, over three axes */
    };
    struct lowering *lowering = data;
    const struct step *step = lowering->step;
    if (step->kind == STEP_LAUNCH) {
        lower_launch(lowering);
    } else if (step->kind == STEP_CALL) {
        lower_call(lowering);
    } else {
        struct argument operands[MOST_OPERANDS];
        INVARIANT(step->operands.count <= MOST_OPERANDS);
        for (int i = 0; i < step->operands.count; i++)
            operands[i] = lower_operand(lowering, &step->operands.items[i]);
        lower_routine(lowering, operands);
    }
}

/* A view of an input may or may not need its copy, so no graph can hold that. */
static void lower_output(struct lowering *lowering, int output) {
    const struct port *port = lowering->plan->outputs.items[output];
    int base = layout_output_base(lowering->plan, output);
    if (!port->view)
        return;
    struct argument from =
        lower_operand(lowering, &(struct operand){OPERAND_TENSOR, .view = port->view});
    struct argument to = from;
    to.value.as.i = 0;
    to.site = (struct site){base, 0, layout_span(&from.value)};
    lowering->place = port->info.name;
    if (from.site.base == base && from.value.as.i == 0 && from.site.bytes == to.site.bytes)
        return;
    if (to.site.bytes)
        lower_action(lowering, ACTION_COPY, (struct argument[]){to, from}, 2)->is_replayable =
            port->view->storage->role != KILN_INPUT;
}

/* ---- The whole ---- */

static void prepare_event(struct arena *arena, struct action *action) {
    int count = action->kernel ? action->kernel->slot_count : action->count;
    action->pointers = NEW_ARRAY(arena, const kiln_arg *, count);
    action->seen = action->kernel ? NEW_ARRAY(arena, kiln_arg, count) : action->args;
    for (int i = 0; i < count; i++)
        action->pointers[i] = &action->seen[i];
    action->call.size = sizeof action->call;
    action->call.arg_count = (uint32_t)count;
    action->call.runtime = action->event.runtime = action->runtime;
    action->call.args = action->pointers;
    action->event.flags = KILN_EXTERNAL;
}

/* Whether the GPU may write to memory of the host's that is not the plan's own. */
static bool writes_to_host(const kiln_plan *plan, const struct action *action) {
    if (!action->uses_gpu || !action->uses_host)
        return false;
    const struct reference *to = &action->references.items[0];
    return action->kind != ACTION_COPY || (to->tensor->device == KILN_ON_HOST &&
                                           to->site.base != layout_workspace_base(plan, true));
}

static void divide(struct schedule *schedule, const kiln_plan *plan) {
    bool has_graphs = plan->has_gpu && !(plan->flags & KILN_PLAN_NO_GRAPHS) && graph_is_supported();
    struct segment *last = NULL;
    for (int i = 0; i < schedule->actions.count; i++) {
        struct action *action = &schedule->actions.items[i];
        prepare_event(&schedule->arena, action);
        action->is_replayable &= has_graphs && action->uses_gpu && !action->uses_host;
        schedule->uses_host |= action->uses_host;
        schedule->uses_blas |= action->kind == ACTION_BLAS;
        schedule->ends_with_wait |= writes_to_host(plan, action);
        if (!last || last->actions->is_replayable != action->is_replayable) {
            PUSH(&schedule->arena, schedule->segments, (struct segment){.actions = action});
            last = &schedule->segments.items[schedule->segments.count - 1];
        }
        last->count++;
        last->is_graph = action->is_replayable && last->count > 1;
    }
}

void schedule_fill(struct schedule *schedule, kiln_plan *plan, const struct binding *binding,
                   bool may_use_blas) {
    struct arena *arena = &schedule->arena;
    struct lowering lowering = {schedule, plan, binding, may_use_blas, NULL, NULL};
    schedule->key = arena_copy(arena, binding->key, (size_t)plan->symbols.count, sizeof(int64_t));
    schedule->layout = layout_create(arena, plan, binding);
    for (int i = 0; i < plan->steps.count; i++) {
        lowering.step = plan->steps.items[i];
        lowering.place = lowering.step->place;
        kiln_status status = protect(lower_step, &lowering);
        if (status != KILN_OK)
            fail_with(plan_blame(lowering.place, status));
    }
    lowering.step = NULL;
    for (int i = 0; i < plan->outputs.count; i++)
        lower_output(&lowering, i);
    divide(schedule, plan);
    /* No base is ever this, so the first move reaches every action. */
    schedule->bases = NEW_ARRAY(arena, void *, layout_base_count(plan));
    memset(schedule->bases, 0xff, (size_t)layout_base_count(plan) * sizeof(void *));
}

void schedule_move(struct schedule *schedule, const kiln_plan *plan, void *const *bases) {
    size_t bytes = (size_t)layout_base_count(plan) * sizeof *bases;
    if (memcmp(schedule->bases, bases, bytes) == 0)
        return;
    memcpy(schedule->bases, bases, bytes);
    for (int i = 0; i < schedule->actions.count; i++) {
        struct action *action = &schedule->actions.items[i];
        for (int k = 0; k < action->references.count; k++) {
            const struct reference *reference = &action->references.items[k];
            uint64_t address = (uintptr_t)bases[reference->site.base] + (uint64_t)reference->offset;
            action->is_stale |= reference->tensor->as.u != address;
            reference->tensor->as.u = address;
        }
    }
}
