/* A contest: one call of a kernel as the subject of a search, with Triton's hooks around each run.
 *
 *     config's pre_hook -> tuner's pre_hook, or reset_to_zero -> launch -> tuner's post_hook
 *
 * A config's hook runs before its real launches too, so its cost is timed. */
#include "lib/tune/tune.h"

#include "base/thread.h"
#include "hooks/subscribers.h"
#include "lib/arg.h"
#include "lib/mailbox.h"

enum {
    DESCENT_FLOOR =
        12 * 1000, /* nanoseconds: below this, little but a launch's fixed cost is left */
    CHILLS_FOR_HOOKS = 3,
    BENCHMARK_CACHES = 5 /* how many times the cache's size a benchmark writes, as Triton's does */
};

struct contest {
    struct search search;
    struct tuning *tuning;
    const struct roster *roster;
    struct call call; /* a copy, whose buffers the guard may move */
    struct stream_rig rig;
    struct stage stage;
    bool is_benchmark; /* a real launch is being timed: the tuner's hooks play no part */
    bool times_hooks;  /* some config has one */
    uint32_t settled;
    uint64_t start;
};

/* ---- Buffers ---- */

static void add_buffers(struct arena *arena, struct buffers *buffers, struct buffer buffer) {
    if (arg_is_memory(buffer.arg))
        PUSH(arena, buffers->list, buffer);
    const kiln_arg *tuple = buffer.arg;
    for (int64_t i = 0; tuple->kind == KILN_ARG_TUPLE && i < tuple->count; i++) {
        buffer.arg = (kiln_arg *)&tuple->as.items[i];
        add_buffers(arena, buffers, buffer);
    }
}

struct buffers tune_list_buffers(struct arena *arena, const struct call *copy) {
    const kiln_kernel *kernel = copy->kernel;
    struct buffers buffers = {0};
    for (int slot = 0; slot < kernel->parameter_count; slot++)
        add_buffers(arena, &buffers,
                    (struct buffer){(kiln_arg *)copy->slots[slot], slot, kernel->names[slot],
                                    kernel->tuning->resets[slot], 0});
    return buffers;
}

/* ---- Hooks ---- */

static kiln_status before_launch(struct contest *contest, const struct call *call,
                                 struct setting setting, bool reset_only) {
    static const unsigned char zeros[8];
    const struct tuning *tuning = contest->tuning;
    if (tuning->options.pre_hook) {
        kiln_call view = call_view(call, &setting.config->info);
        return tune_blame_hook(call, "pre_hook",
                               tuning->options.pre_hook(tuning->options.user, &view, reset_only));
    }
    if (tuning->source && tuning->source->pre_hook)
        return stage_play(&contest->stage, setting.script, SCRIPT_PRE_HOOK, call->slots);
    for (int slot = 0; slot < call->kernel->parameter_count; slot++) {
        if (tuning->resets[slot] && arg_is_memory(call->slots[slot]))
            TRY(stage_fill(&contest->stage, call->slots[slot], zeros));
    }
    return KILN_OK;
}

static kiln_status after_launch(struct contest *contest, const struct entry *entry,
                                kiln_status launch) {
    const kiln_tune_options *options = &contest->tuning->options;
    if (!options->post_hook)
        return launch == KILN_OK ? stage_play(&contest->stage, entry->setting.script,
                                              SCRIPT_POST_HOOK, entry->call.slots)
                                 : launch;
    /* The hook may call Kiln, and so replace the launch's message. */
    const char *message =
        launch == KILN_OK ? NULL : arena_string(&contest->search.arena, error_message());
    kiln_call view = call_view(&entry->call, &entry->setting.config->info);
    kiln_status status = options->post_hook(options->user, &view, launch);
    return message ? error_set(launch, "%s", message)
                   : tune_blame_hook(&entry->call, "post_hook", status);
}

/* The trials are over, and the real launch is next. */
static void reset_for_launch(struct contest *contest, const struct call *call,
                             const struct config *winner) {
    struct tuning *tuning = contest->tuning;
    struct entry *entry = entry_new(&contest->search.arena, call);
    or_fail(tune_set(&entry->call, winner, SET_PLAINLY, entry->room, NULL, &entry->setting));
    if (!tuning->options.pre_hook && tuning->source && tuning->source->pre_hook) {
        struct py_value *hooks[SCRIPT_PARTS] = {[SCRIPT_PRE_HOOK] = tuning->source->pre_hook};
        or_fail(script_record(&tuning->catalog.scope, winner, winner->settings, entry->call.slots,
                              hooks, true, &entry->setting.script));
    }
    or_fail(before_launch(contest, &entry->call, entry->setting, true));
}

/* ---- The subject ---- */

static kiln_status plan(struct search *search, struct trial *trial) {
    struct contest *contest = (struct contest *)search;
    struct entry *entry = trial->built = entry_new(&search->arena, &contest->call);
    TRY(entry_plan(entry, trial->config, contest->is_benchmark ? SET_PLAINLY : SET_FOR_TRIAL));
    trial->is_empty = entry->is_empty;
    return KILN_OK;
}

static kiln_status build(struct search *search, struct trial *trial) {
    const struct contest *contest = (struct contest *)search;
    struct entry *entry = trial->built;
    const kiln_config *config = &entry->setting.config->info;
    const struct variant *variant;
    kiln_status status = variant_get(&entry->call, config, 0, &variant);
    if (status == KILN_ERROR_FROZEN && contest->is_benchmark)
        status = variant_get(&entry->call, config, VARIANT_GENERIC, &variant);
    TRY(status);
    trial->access = variant->info.access;
    trial->untraced = variant->program->binary.facts.untraced;
    return KILN_OK;
}

static kiln_status run(struct search *search, struct trial *trial) {
    struct contest *contest = (struct contest *)search;
    const struct entry *entry = trial->built;
    if (contest->times_hooks)
        TRY(search_start_timer(search));
    TRY(tune_config_hook(&entry->call, entry->setting, &contest->stage));
    if (!contest->is_benchmark)
        TRY(before_launch(contest, &entry->call, entry->setting, false));
    if (!contest->times_hooks)
        TRY(search_start_timer(search));
    kiln_status status =
        launch_call(&entry->call, &entry->setting.config->info, entry->grid, 0, KILN_TRIAL);
    if (status == KILN_OK)
        status = search_stop_timer(search);
    return contest->is_benchmark ? status : after_launch(contest, entry, status);
}

static kiln_trial describe(const struct search *search, const struct trial *trial) {
    return (kiln_trial){
        .size = sizeof(kiln_trial),
        .status = trial->status,
        .config = trial->name,
        .reason = trial->reason ? trial->reason : "",
        .nanoseconds = (uint64_t)trial_time(trial, 50),
        .runs = (uint32_t)trial->count,
        .won = trial == search->winner,
    };
}

static void announce(const struct contest *contest, kiln_event_kind kind,
                     const struct trial *trial) {
    if (!hooks_want(KILN_EVENT_BIT(kind)))
        return;
    kiln_kernel *kernel = contest->call.kernel;
    const struct entry *entry = trial->built;
    const struct variant *variant = NULL;
    if (trial->access)
        variant_peek(&entry->call, &entry->setting.config->info, 0, &variant);
    kiln_event event = {
        .kind = kind,
        .status = trial->status,
        .tag = contest->call.options->tag,
        .runtime = kernel->runtime,
        .kernel = kernel,
        .name = kernel->info.name,
        .config = &((const struct config *)trial->config)->info,
        .binary = variant ? &variant->info : NULL,
        .stream = contest->call.stream,
        .grid = {entry->grid[0], entry->grid[1], entry->grid[2]},
        .start = kind == KILN_EVENT_TUNED ? contest->start : clock_nanoseconds(),
        .duration = kind == KILN_EVENT_TUNED ? clock_nanoseconds() - contest->start
                                             : (uint64_t)trial_time(trial, 50),
        .message = trial->reason,
    };
    hooks_emit(&event);
}

static void report(struct search *search, const struct trial *trial) {
    struct contest *contest = (struct contest *)search;
    const kiln_tune_options *options = &contest->tuning->options;
    if (contest->is_benchmark)
        return;
    announce(contest, KILN_EVENT_TRIAL, trial);
    kiln_trial view = describe(search, trial);
    if (options->progress)
        options->progress(options->user, &view, ++contest->settled, (uint32_t)search->trials.count);
}

struct neighbourhood {
    struct contest *contest;
    const struct config *centre;
    const struct config *configs[INDUCTOR_MAX_TILINGS];
    int count;
};

static void add_neighbour(struct py *py, const struct draft *draft, void *data) {
    struct neighbourhood *around = data;
    around->configs[around->count++] = catalog_add(py, &around->contest->tuning->catalog, draft);
}

static void list_neighbours(struct py *py, void *data) {
    struct neighbourhood *around = data;
    inductor_each_neighbour(py, around->contest->tuning->inductor, around->centre, add_neighbour,
                            around);
}

static kiln_status neighbours(struct search *search, const struct trial *trial, struct trial *list,
                              int *count) {
    _Static_assert((int)INDUCTOR_MAX_TILINGS <= SEARCH_MAX_NEIGHBOURS,
                   "a search has room for every tiling");
    struct contest *contest = (struct contest *)search;
    struct neighbourhood around = {.contest = contest, .centre = trial->config};
    TRY(scope_run(&contest->tuning->catalog.scope, list_neighbours, &around));
    bool has_warps = contest->call.kernel->runtime->device->kind != KILN_DEVICE_CPU;
    for (int i = 0; i < around.count; i++) {
        const struct config *config = around.configs[i];
        if (config_agrees(config, contest->roster->pin) &&
            tune_meets_constraints(&search->arena, &contest->call, config) &&
            (has_warps || config->info.num_warps == around.centre->info.num_warps))
            list[(*count)++] = (struct trial){.config = config, .name = config->info.text};
    }
    return KILN_OK;
}

static const struct subject_ops listed_ops = {plan, build, run, report, NULL};
static const struct subject_ops descending_ops = {plan, build, run, report, neighbours};

/* ---- Contests ---- */

static void close_contest(void *data) {
    struct contest *contest = data;
    stage_release(&contest->stage);
    stream_rig_release(&contest->rig);
    search_release(&contest->search);
}

/* It ends with the arena. */
static struct contest *open_contest(struct arena *arena, const struct call *call,
                                    struct candidates candidates) {
    struct tuning *tuning = call->kernel->tuning;
    const kiln_tune_options *options = &tuning->options;
    struct contest *contest = NEW(arena, struct contest);
    contest->tuning = tuning;
    contest->start = clock_nanoseconds();
    contest->call = call_copy(arena, call);
    contest->rig = stream_rig_of(call->kernel->runtime, call->stream);
    contest->stage.rig = &contest->rig.rig;
    struct buffers buffers = tune_list_buffers(arena, &contest->call);
    contest->search = (struct search){
        .ops = &listed_ops,
        .rig = &contest->rig.rig,
        .buffers = buffers.list.items,
        .buffer_count = buffers.list.count,
        .threads = processor_count(),
        .flags = options->flags,
        .measure_time = (uint64_t)options->measure_ms * MILLISECOND,
        .descent_time = (uint64_t)options->descent_ms * MILLISECOND,
        .copy_limit = options->copy_limit,
        .tolerance = options->tolerance,
    };
    arena_defer(arena, close_contest, contest);
    for (int i = 0; i < candidates.configs.count; i++) {
        const struct config *config = candidates.configs.items[i];
        search_add(&contest->search, config, config->info.text);
        contest->times_hooks |= config->source_hook || config->info.pre_hook;
    }
    contest->search.chills = contest->times_hooks ? CHILLS_FOR_HOOKS : 1;
    contest->search.hooks_write =
        contest->times_hooks || options->pre_hook || options->post_hook ||
        (tuning->source && (tuning->source->pre_hook || tuning->source->post_hook));
    return contest;
}

static void run_search(struct contest *contest) {
    kiln_status status = search_run(&contest->search);
    or_fail(error_within(status, "tuning %s", contest->call.kernel->info.name));
    /* A result is worth nothing if its trials failed an assert. */
    or_fail(mailbox_check(contest->call.kernel->runtime));
}

static struct result result_of(struct arena *arena, const struct search *search) {
    const kiln_trial **trials = NEW_ARRAY(arena, const kiln_trial *, search->trials.count);
    for (int i = 0; i < search->trials.count; i++) {
        kiln_trial trial = describe(search, search->trials.items[i]);
        trials[i] = arena_copy(arena, &trial, 1, sizeof trial);
    }
    return (struct result){
        .winner = search->winner->name, .trials = trials, .trial_count = search->trials.count};
}

struct verdict contest_run(struct arena *arena, const struct call *call,
                           const struct roster *roster, struct candidates candidates,
                           enum purpose purpose) {
    struct contest *contest = open_contest(arena, call, candidates);
    struct search *search = &contest->search;
    const struct tuning *tuning = contest->tuning;
    contest->roster = roster;
    search->is_detached = purpose == TO_FINISH;
    if (roster->descends) {
        search->ops = &descending_ops;
        if (!tuning->inductor->wants_descent && !(tuning->options.flags & KILN_TUNE_DESCEND))
            search->descent_floor = DESCENT_FLOOR;
    }
    run_search(contest);
    if (search->outcome != SEARCH_EMPTY && purpose == TO_LAUNCH)
        reset_for_launch(contest, call, search->winner->config);
    if (search->outcome == SEARCH_MEASURED || search->outcome == SEARCH_UNOPPOSED)
        announce(contest, KILN_EVENT_TUNED, search->winner);
    return (struct verdict){search->winner->config, search->outcome,
                            search->note ? search->note : "", result_of(arena, search)};
}

void contest_explain(struct arena *arena, const struct call *call, struct candidates candidates) {
    kiln_status status = search_build(&open_contest(arena, call, candidates)->search);
    or_fail(error_within(status, "%s", call->kernel->info.name));
    fail(KILN_ERROR_RESOURCES, "%s: no config could be made ready", call->kernel->info.name);
}

void contest_time(struct arena *arena, const struct call *call, const struct config *config,
                  uint64_t percentiles[3]) {
    struct candidates one = {{&config, 1, 1}};
    struct contest *contest = open_contest(arena, call, one);
    struct search *search = &contest->search;
    contest->is_benchmark = search->times_one = true;
    contest->rig.chill_bytes = BENCHMARK_CACHES * call->kernel->runtime->device->l2_bytes;
    search->flags = KILN_TUNE_EXHAUSTIVE | (search->flags & KILN_TUNE_CONTAINED);
    search->hooks_write = contest->times_hooks;
    run_search(contest);
    if (search->outcome == SEARCH_UNTIMED)
        fail(KILN_ERROR_UNSUPPORTED, "%s cannot be timed: %s", call->kernel->info.name,
             search->note);
    percentiles[0] = (uint64_t)trial_time(search->winner, 20);
    percentiles[1] = (uint64_t)trial_time(search->winner, 50);
    percentiles[2] = (uint64_t)trial_time(search->winner, 80);
}
