/* What a host can ask about tuning without launching. */
#include "lib/tune/tune.h"

#include "base/api.h"
#include "base/bits.h"

#include <string.h>

const kiln_config *kiln_kernel_config(const kiln_kernel *kernel, uint32_t index) {
    if (!kernel || index >= (uint32_t)kernel->tuning->unpinned->configs.count)
        return NULL;
    return &kernel->tuning->unpinned->configs.items[index]->info;
}

const kiln_grid_row *kiln_kernel_grid_row(const kiln_kernel *kernel, uint32_t index) {
    if (!kernel || index >= (uint32_t)kernel->tuning->listed_rows)
        return NULL;
    return &kernel->tuning->rows[index]->info;
}

struct query {
    kiln_kernel *kernel;
    kiln_stream stream;
    const kiln_arg *args;
    uint32_t count;
    const kiln_launch_options *options;
    enum purpose purpose;
    uint64_t *percentiles; /* if the call is to be timed */

    struct arena arena;
    kiln_resolution resolution;
};

static struct choice choose(const struct call *call, enum purpose purpose) {
    struct tuning *tuning = call->kernel->tuning;
    struct choice choice = {tuning->roster->only, FOR_GOOD, KILN_ORIGIN_ONLY, .note = ""};
    if (call->options->config)
        or_fail(tune_intern(tuning, call->options->config, &choice.config));
    else if (!choice.config)
        or_fail(tune_choose(call, purpose, &choice));
    return choice;
}

static void answer(void *data) {
    struct query *query = data;
    kiln_kernel *kernel = query->kernel;
    struct call call;
    or_fail(call_bind(&call, arena_alloc(&query->arena, 1, call_room(kernel)), kernel,
                      query->stream, query->args, query->count, query->options));
    or_fail(tune_run_outer(&call, NEW_ARRAY(&query->arena, kiln_arg, kernel->tuning->room), NULL));
    struct choice choice = choose(&call, query->purpose);
    struct entry *entry = entry_new(&query->arena, &call);
    or_fail(entry_plan(entry, choice.config, SET_PLAINLY));
    query->resolution = (kiln_resolution){
        .origin = choice.origin,
        .config = &entry->setting.config->info,
        .grid = {entry->grid[0], entry->grid[1], entry->grid[2]},
        .note = choice.note,
        .trials = choice.result ? choice.result->trials : NULL,
        .trial_count = choice.result ? (uint64_t)choice.result->trial_count : 0,
    };
    if (query->percentiles)
        contest_time(&query->arena, &call, choice.config, query->percentiles);
}

static kiln_status ask(struct query query, kiln_resolution *resolution) {
    if (resolution)
        TRY(SIZED_WRITE(resolution, &query.resolution, kiln_resolution));
    kiln_status status = protect(answer, &query);
    arena_release(&query.arena);
    if (status != KILN_OK || !resolution)
        return status;
    return SIZED_WRITE(resolution, &query.resolution, kiln_resolution);
}

kiln_status kiln_kernel_resolve(kiln_kernel *kernel, const kiln_arg *args, uint32_t count,
                                const kiln_launch_options *options, kiln_resolution *resolution) {
    REQUIRE(kernel);
    REQUIRE(resolution);
    return ask((struct query){kernel, NULL, args, count, options, .purpose = TO_RESOLVE},
               resolution);
}

kiln_status kiln_kernel_tune(kiln_kernel *kernel, kiln_stream stream, const kiln_arg *args,
                             uint32_t count, const kiln_launch_options *options,
                             kiln_resolution *resolution) {
    REQUIRE(kernel);
    return ask((struct query){kernel, stream, args, count, options, .purpose = TO_TUNE},
               resolution);
}

kiln_status kiln_kernel_time(kiln_kernel *kernel, kiln_stream stream, const kiln_arg *args,
                             uint32_t count, const kiln_launch_options *options,
                             uint64_t percentiles[3]) {
    REQUIRE(percentiles);
    memset(percentiles, 0, 3 * sizeof *percentiles);
    REQUIRE(kernel);
    struct device *device = kernel->runtime->device;
    if (device->ops->is_capturing(device, stream))
        return error_set(KILN_ERROR_ARGUMENT,
                         "%s cannot be timed while its stream is being captured",
                         kernel->info.name);
    return ask(
        (struct query){kernel, stream, args, count, options, TO_TUNE, .percentiles = percentiles},
        NULL);
}
