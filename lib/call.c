#include "lib/call.h"

#include "base/api.h"
#include "base/hint.h"
#include "lib/arg.h"

#include <inttypes.h>

const kiln_launch_options call_no_options = {.size = sizeof call_no_options};

kiln_status call_blame(const struct call *call, int slot, kiln_status status) {
    const kiln_kernel *kernel = call->kernel;
    return error_within(status, "%s: argument '%s'", kernel->info.name, kernel->names[slot]);
}

static kiln_status check_place(const struct device *device, const kiln_arg *arg) {
    for (int i = 0; arg->kind == KILN_ARG_TUPLE && i < arg->count; i++)
        TRY(check_place(device, &arg->as.items[i]));
    int here = device->kind == KILN_DEVICE_CPU ? KILN_ON_HOST : KILN_ON_GPU(device->ordinal);
    if (arg->device == KILN_ON_RUNTIME || arg->device == here || device->kind == KILN_DEVICE_NONE)
        return KILN_OK;
    if (arg->device == KILN_ON_HOST)
        return error_set(KILN_ERROR_ARGUMENT, "it is in the host's memory, and not on GPU %d",
                         device->ordinal);
    return error_set(KILN_ERROR_ARGUMENT, "it is on GPU %" PRId64 ", where the kernel does not run",
                     (int64_t)arg->device - 1);
}

kiln_status call_check_argument(const struct call *call, int slot, const kiln_arg *arg) {
    kiln_status status = arg_check(arg);
    if (status == KILN_OK)
        status = check_place(call->kernel->runtime->device, arg);
    return status == KILN_OK ? KILN_OK : call_blame(call, slot, status);
}

/* True of the commonest arguments, which then need no closer look. */
static inline bool is_plainly_sound(const kiln_arg *arg) {
    /* For each kind, how many dtypes from the first are right for it. */
    static const struct {
        uint8_t first, count;
    } dtypes[UINT8_MAX + 1] = {
        [KILN_ARG_NONE] = {0, 1},
        [KILN_ARG_BOOL] = {0, 1},
        [KILN_ARG_INT] = {0, KILN_F64 + 1},
        [KILN_ARG_UINT] = {0, KILN_F64 + 1},
        [KILN_ARG_FLOAT] = {0, KILN_F64 + 1},
        [KILN_ARG_BUFFER] = {KILN_BOOL, KILN_F64},
    };
    return (uint8_t)(arg->dtype - dtypes[arg->kind].first) < dtypes[arg->kind].count &&
           (uint64_t)arg->count <= ARG_MAX_ELEMENTS && !(arg->device | arg->flags);
}

__attribute__((cold)) static kiln_status refuse_count(const kiln_kernel *kernel, uint32_t count) {
    error_set(KILN_ERROR_ARGUMENT, "%s takes %d arguments (", kernel->info.name,
              kernel->positional_count);
    for (int i = 0; i < kernel->positional_count; i++)
        error_set(KILN_ERROR_ARGUMENT, "%s%s%s", error_message(), i ? ", " : "",
                  kernel->names[kernel->positions[i]]);
    return error_set(KILN_ERROR_ARGUMENT, "%s), and was given %u", error_message(), count);
}

/* An explicit config may yet supply a parameter, and an explicit grid needs no extras. */
static kiln_status check_omitted(const struct call *call, int slot) {
    const kiln_kernel *kernel = call->kernel;
    if (call->slots[slot]->kind != KILN_ARG_DEFAULT || call->options->config ||
        slot >= kernel->parameter_count)
        return KILN_OK;
    return call_blame(call, slot, error_set(KILN_ERROR_ARGUMENT, "it is missing"));
}

static kiln_status check_options(const kiln_launch_options *options) {
    TRY(sized_check_flags(options->flags, KILN_EXPLICIT_GRID | KILN_COOPERATIVE | KILN_DEPENDENT,
                          "kiln_launch_options"));
    const int64_t *grid = options->grid;
    if ((grid[0] | grid[1]) && !grid[2] && !(options->flags & KILN_EXPLICIT_GRID))
        return error_set(KILN_ERROR_ARGUMENT, "axis 2 of the launch's grid is 0: give all three "
                                              "axes, and KILN_EXPLICIT_GRID if it may be empty");
    const uint32_t *cluster = options->cluster;
    if ((cluster[0] | cluster[1] | cluster[2]) && !(cluster[0] && cluster[1] && cluster[2]))
        return error_set(KILN_ERROR_ARGUMENT, "a cluster needs all three of its axes");
    return KILN_OK;
}

static kiln_status bind_extras(struct call *call, kiln_arg *extras) {
    const kiln_kernel *kernel = call->kernel;
    const kiln_launch_options *options = call->options;
    int count = kernel->slot_count - kernel->parameter_count;
    if (!options->extras || options->extra_count != (uint32_t)count)
        return error_set(KILN_ERROR_ARGUMENT, "%s has %d extras, and was given %u",
                         kernel->info.name, count, options->extras ? options->extra_count : 0);
    for (int i = 0; i < count; i++) {
        extras[i] = kiln_int(options->extras[i]);
        call->slots[kernel->parameter_count + i] = &extras[i];
    }
    return KILN_OK;
}

kiln_status call_bind(struct call *call, void *room, kiln_kernel *kernel, kiln_stream stream,
                      const kiln_arg *args, uint32_t count, const kiln_launch_options *options) {
    kiln_launch_options *own_options = room;
    const kiln_arg **slots = (const kiln_arg **)(own_options + 1);
    *call = (struct call){kernel, stream, &call_no_options, slots, 0, NULL};
    if (count > (uint32_t)kernel->positional_count)
        return refuse_count(kernel, count);
    if (count && !args)
        return api_null_error(kernel->info.name, "args");

    /* Only the slots that are no argument's start from their defaults. */
    const uint16_t *positions = kernel->positions;
    const kiln_arg **defaults = kernel->defaults;
    for (int i = (int)count, end = kernel->slot_count; i < end; i++)
        slots[positions[i]] = defaults[positions[i]];

    if (options) {
        TRY(SIZED_READ(own_options, options, kiln_launch_options));
        TRY(check_options(own_options));
        call->options = own_options;
    }
    uint64_t dtypes = 1;
    for (uint32_t i = 0; i < count; i++) {
        const kiln_arg *arg = &args[i];
        int slot = positions[i];
        slots[slot] = arg;
        dtypes = dtypes * 33 + arg->dtype;
        if (USUALLY(is_plainly_sound(arg)))
            continue;
        if (arg->kind == KILN_ARG_DEFAULT) {
            slots[slot] = defaults[slot];
            TRY(check_omitted(call, slot));
        } else {
            TRY(call_check_argument(call, slot, arg));
        }
    }
    call->dtypes = dtypes;
    for (int i = (int)count; i < kernel->positional_count; i++)
        if (check_omitted(call, positions[i]) != KILN_OK)
            return refuse_count(kernel, count);
    if (call->options->extra_count)
        return bind_extras(call, (kiln_arg *)(slots + kernel->slot_count));
    return KILN_OK;
}

struct call call_copy(struct arena *arena, const struct call *call) {
    int count = call->kernel->slot_count;
    kiln_launch_options *options = arena_copy(arena, call->options, 1, sizeof *options);
    options->config = NULL;
    options->extras = NULL;
    options->extra_count = 0;
    kiln_arg *values = NEW_ARRAY(arena, kiln_arg, count);
    const kiln_arg **slots = NEW_ARRAY(arena, const kiln_arg *, count);
    for (int i = 0; i < count; i++) {
        values[i] = arg_copy(arena, call->slots[i]);
        slots[i] = &values[i];
    }
    return (struct call){call->kernel, call->stream, options, slots, call->dtypes, NULL};
}
