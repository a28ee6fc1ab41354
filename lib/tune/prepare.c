/* Preparing a kernel from types alone: a generic binary for each config, and for each way that its
 * true-or-false heuristics can fall. This is a search that stops once all is built. */
#include "lib/tune/tune.h"

#include "base/api.h"
#include "base/bits.h"
#include "base/thread.h"

struct preparation {
    struct search search;
    const struct call *call;
};

/* One config, with some heuristics flipped. */
struct outlook {
    const struct config *config;
    uint32_t flips;
};

static kiln_status apply(struct entry *entry, struct outlook outlook, int *flippable) {
    struct flips flips = {outlook.flips, 0};
    TRY(tune_run_outer(&entry->call, entry->room, &flips));
    TRY(tune_set(&entry->call, outlook.config, SET_PLAINLY, entry->room, &flips, &entry->setting));
    *flippable = flips.seen;
    return KILN_OK;
}

static kiln_status plan(struct search *search, struct trial *trial) {
    int flippable;
    trial->built = entry_new(&search->arena, ((struct preparation *)search)->call);
    return apply(trial->built, *(const struct outlook *)trial->config, &flippable);
}

static kiln_status build(struct search *search, struct trial *trial) {
    (void)search;
    const struct entry *entry = trial->built;
    const struct variant *variant;
    return variant_get(&entry->call, &entry->setting.config->info, VARIANT_GENERIC, &variant);
}

static void add_config(struct preparation *preparation, const struct config *config) {
    struct search *search = &preparation->search;
    int flippable = 0;
    /* If this fails, the trial fails in the same way, and keeps the reason. */
    apply(entry_new(&search->arena, preparation->call), (struct outlook){config, 0}, &flippable);
    for (uint32_t flips = 0; flips < 1U << MIN(flippable, TUNING_MAX_FLIPS); flips++)
        search_add(
            search,
            arena_copy(&search->arena, &(struct outlook){config, flips}, 1, sizeof(struct outlook)),
            config->info.text);
}

static void add_roster(struct preparation *preparation) {
    struct tuning *tuning = preparation->call->kernel->tuning;
    const struct roster *roster = tuning->roster;
    for (int i = 0; i < roster->configs.count; i++)
        add_config(preparation, roster->configs.items[i]);
    /* This also reads the results on disk, so that no launch has to. */
    struct result_list known = store_list(&preparation->search.arena, tuning, roster);
    for (int i = 0; i < known.results.count; i++) {
        const struct config *found_by_descent = tune_find_candidate(
            tuning, roster, (struct candidates){0}, known.results.items[i]->winner);
        if (found_by_descent)
            add_config(preparation, found_by_descent);
    }
}

static void prepare(void *data) {
    struct preparation *preparation = data;
    const struct call *call = preparation->call;
    if (call->options->config) {
        const struct config *config;
        or_fail(tune_intern(call->kernel->tuning, call->options->config, &config));
        add_config(preparation, config);
    } else {
        add_roster(preparation);
    }
    or_fail(
        error_within(search_build(&preparation->search), "preparing %s", call->kernel->info.name));
}

kiln_status kiln_kernel_prepare(kiln_kernel *kernel, const kiln_arg *args, uint32_t count,
                                const kiln_launch_options *options) {
    static const struct subject_ops ops = {.plan = plan, .build = build};
    REQUIRE(kernel);
    struct call call;
    void *room = alloca(call_room(kernel));
    TRY(call_bind(&call, room, kernel, NULL, args, count, options));
    struct preparation preparation = {{.ops = &ops, .threads = processor_count()}, &call};
    kiln_status status = protect(prepare, &preparation);
    search_release(&preparation.search);
    return status;
}

kiln_status kiln_runtime_freeze(kiln_runtime *runtime, kiln_freezing freezing) {
    REQUIRE(runtime);
    if ((unsigned)freezing > KILN_FROZEN_STRICT)
        return error_set(KILN_ERROR_ARGUMENT, "%d is no kiln_freezing", freezing);
    runtime->frozen = freezing;
    return KILN_OK;
}
