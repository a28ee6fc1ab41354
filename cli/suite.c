#include "cli/suite.h"

#include "cli/files.h"
#include "cli/output.h"
#include "cli/session.h"
#include "cli/workers.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

struct run {
    const struct suite *suite;
    const struct options *options;
    struct words paths;
    size_t passed, failed;
    kiln_runtime *runtime; /* in a worker */
};

static bool start(void *data) {
    struct run *run = data;
    return session_open(run->options, run->suite->launches, &run->runtime);
}

static void stop(void *data) {
    struct run *run = data;
    kiln_runtime_destroy(run->runtime);
}

static json_t *perform(void *data, size_t task, bool *spoiled) {
    struct run *run = data;
    json_t *facts = json_object();
    struct test_case c;
    if (!case_read(&c, run->paths.items[task]) ||
        !run->suite->step(run->options, run->runtime, &c, facts))
        json_object_set_new(facts, "error", json_text(problem()));
    case_close(&c);
    *spoiled = session_is_spoiled();
    return facts;
}

static void print_failure(const char *path, const char *message, bool whole) {
    size_t length = strcspn(message, "\n");
    print_line("%s: %.*s", path, (int)length, message);
    while (whole && message[length] && message[length + 1]) {
        message += length + 1;
        length = strcspn(message, "\n");
        print_line("    %.*s", (int)length, message);
    }
}

static void print_facts(const char *path, json_t *facts) {
    json_t *line = json_pack("{soso}", "case", json_stem(path), "path", json_text(path));
    json_object_update(line, facts);
    print_json(line);
    json_decref(line);
}

static void report(void *data, size_t task, json_t *facts) {
    struct run *run = data;
    const struct options *options = run->options;
    const char *path = run->paths.items[task];
    const char *error = json_string_value(json_object_get(facts, "error"));
    *(error ? &run->failed : &run->passed) += 1;
    if (options->json)
        print_facts(path, facts);
    else if (error)
        print_failure(path, error, options->verbose || run->paths.count == 1);
    else if (run->suite->show)
        run->suite->show(options, path, facts);
    if (task + 1 < run->paths.count)
        progress_show(task + 1, run->paths.count, basename(run->paths.items[task + 1]));
}

static void print_totals(const struct run *run) {
    if (!run->options->json) {
        print_line("%zu passed, %zu failed", run->passed, run->failed);
    } else if (!run->suite->times) {
        json_t *totals = json_pack("{sIsI}", "passed", (json_int_t)run->passed, "failed",
                                   (json_int_t)run->failed);
        print_json(totals);
        json_decref(totals);
    }
}

static int job_count(const struct suite *suite, const struct options *options) {
    cpu_set_t processors;
    if (suite->times)
        return 1;
    if (options->jobs)
        return options->jobs;
    return sched_getaffinity(0, sizeof processors, &processors) == 0 ? CPU_COUNT(&processors) : 1;
}

int suite_run(const struct suite *suite, const struct options *options) {
    struct run run = {.suite = suite, .options = options};
    /* A wrong flag is not each worker's to report. */
    session_options(options, suite->launches);
    kiln_module_options definitions = session_module_options(options, NULL);
    free_module_options(&definitions);
    find_files(options, ".json", &run.paths);
    progress_show(0, run.paths.count, basename(run.paths.items[0]));
    bool ran = workers_run(&(struct work){.task_count = run.paths.count,
                                          .jobs = job_count(suite, options),
                                          .timeout_seconds = options->timeout,
                                          .data = &run,
                                          .start = start,
                                          .perform = perform,
                                          .stop = stop,
                                          .report = report});
    if (!ran)
        complain("%s", problem());
    run.failed = run.paths.count - run.passed;
    print_totals(&run);
    free_paths(&run.paths);
    return ran && run.failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
