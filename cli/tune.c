#include "cli/call.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/session.h"
#include "cli/suite.h"
#include "cli/table.h"

#include <stdlib.h>
#include <string.h>

static uint64_t rank_of(const kiln_trial *trial) {
    return trial->won                                ? 0
           : trial->status == KILN_OK && trial->runs ? trial->nanoseconds
                                                     : UINT64_MAX;
}

static int by_rank(const void *left, const void *right) {
    const kiln_trial *a = *(const kiln_trial *const *)left, *b = *(const kiln_trial *const *)right;
    if (rank_of(a) != rank_of(b))
        return rank_of(a) < rank_of(b) ? -1 : 1;
    return strcmp(a->config, b->config);
}

static json_t *ranked_trials(const kiln_resolution *resolution) {
    const kiln_trial **trials = allocate(resolution->trial_count, sizeof *trials);
    for (size_t i = 0; i < resolution->trial_count; i++)
        trials[i] = resolution->trials[i];
    qsort(trials, resolution->trial_count, sizeof *trials, by_rank);
    json_t *list = json_array();
    for (size_t i = 0; i < resolution->trial_count; i++) {
        const kiln_trial *trial = trials[i];
        json_array_append_new(
            list,
            json_pack("{sososisbso}", "config", json_text(trial->config), "us",
                      json_measure(trial->nanoseconds ? 1e-3 * (double)trial->nanoseconds : -1),
                      "runs", trial->runs, "won", trial->won, "reason", json_text(trial->reason)));
    }
    free(trials);
    return list;
}

static void show_progress(void *user, const kiln_trial *trial, uint32_t settled, uint32_t known) {
    (void)user;
    progress_show(settled, known, trial->config);
}

static bool tune_case(const struct options *options, kiln_runtime *runtime, struct test_case *c,
                      json_t *facts) {
    kiln_tune_options tuning = {
        .size = sizeof tuning, .flags = KILN_TUNE_AFRESH, .progress = show_progress};
    tuning.flags |= options->exhaustive ? KILN_TUNE_EXHAUSTIVE : 0;
    c->tuning = &tuning;
    struct call call;
    kiln_resolution chosen = {.size = sizeof chosen};
    bool passed = call_open(&call, options, runtime, c, CALL_TUNED) &&
                  succeeded(kiln_kernel_tune(call.kernel, NULL, call.args, call.arg_count,
                                             &call.launch, &chosen)) &&
                  call_check(&call);
    progress_clear();
    if (passed)
        json_object_update_new(
            facts, json_pack("{sos[III]soso}", "config", json_text(chosen.config->text), "grid",
                             (json_int_t)chosen.grid[0], (json_int_t)chosen.grid[1],
                             (json_int_t)chosen.grid[2], "note", json_text(chosen.note), "trials",
                             ranked_trials(&chosen)));
    call_close(&call);
    return passed;
}

static double microseconds_of(const json_t *trial) {
    return json_number_value(json_object_get(trial, "us"));
}

static void show_trials(const struct options *options, const char *path, const json_t *facts) {
    static const struct column columns[] = {{"config", "config", 0}, {"us", "us", 2},
                                            {"ratio", "x best", 2},  {"runs", "runs", 0},
                                            {"bar", "", 0},          {0}};
    const json_t *trials = json_object_get(facts, "trials");
    const char *note = json_string_value(json_object_get(facts, "note"));
    if (!*note && !json_array_size(trials))
        note = "there is no other config to try";
    print_line("%s: %s%s%s", path, json_string_value(json_object_get(facts, "config")),
               *note ? ": " : "", note);
    double best = microseconds_of(json_array_get(trials, 0)), worst = 0;
    for (size_t i = 0; i < json_array_size(trials); i++)
        if (microseconds_of(json_array_get(trials, i)) > worst)
            worst = microseconds_of(json_array_get(trials, i));
    for (size_t i = 0; i < json_array_size(trials); i++) {
        json_t *trial = json_array_get(trials, i);
        const char *reason = json_string_value(json_object_get(trial, "reason"));
        double time = microseconds_of(trial);
        json_object_set_new(trial, "ratio", json_measure(time > 0 ? time / best : -1));
        json_object_set_new(trial, "bar",
                            *reason ? json_stringn(reason, strcspn(reason, "\n"))
                                    : table_bar(time / worst));
    }
    table_print(options, columns, trials);
}

static int run(const struct options *options) {
    return suite_run(
        &(struct suite){.launches = true, .times = true, .step = tune_case, .show = show_trials},
        options);
}

const struct command tune_command = {
    .name = "tune",
    .operands = "PATH...",
    .summary = "Time each config of a case afresh, and rank them",
    .flags = "device target exhaustive path define exclude timeout no-cache verbose json",
    .examples = "  kiln tune cases/matmul.json\n"
                "  kiln tune --exhaustive --json cases/\n",
    .run = run,
};
