/* Runs a program with the library's own profiler switched on through the environment. Each of its
 * processes writes into a scratch folder, and their summaries and traces are joined afterwards. */
#include "cli/commands.h"
#include "cli/files.h"
#include "cli/output.h"
#include "cli/table.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    EXIT_CANNOT_RUN = 127,
    EXIT_SIGNAL = 128
};

static void set_path(const char *variable, const char *folder, const char *name) {
    char *path = format_text("%s/%s", folder, name);
    setenv(variable, path, true);
    free(path);
}

/* The program may change its folder, so each path is absolute. */
static void set_environment(const struct options *options, const char *scratch) {
    set_path("KILN_SUMMARY", scratch, "%p.summary");
    if (options->trace)
        set_path("KILN_TRACE", scratch, "%p.trace");
    if (options->kernel)
        setenv("KILN_SAVE_KERNEL", options->kernel, true);
    if (options->save) {
        char *here = getcwd(NULL, 0);
        set_path("KILN_SAVE", options->save[0] == '/' || !here ? "" : here, options->save);
        free(here);
    }
}

static pid_t child;

static void pass_on(int number) {
    int saved = errno;
    kill(child, number);
    errno = saved;
}

/* A signal is to end the program and not the report. The terminal sends its own to both. */
static void divert_signals(bool on) {
    signal(SIGINT, on ? SIG_IGN : SIG_DFL);
    signal(SIGQUIT, on ? SIG_IGN : SIG_DFL);
    signal(SIGTERM, on ? pass_on : SIG_DFL);
}

/* Returns its exit status as a shell would. */
static int run_program(const char **arguments) {
    int status, error = posix_spawnp(&child, arguments[0], NULL, NULL, (char **)arguments, environ);
    if (error) {
        complain("cannot run %s: %s", arguments[0], strerror(error));
        return EXIT_CANNOT_RUN;
    }
    divert_signals(true);
    while (waitpid(child, &status, 0) < 0)
        if (errno != EINTR)
            quit(EXIT_FAILURE, "cannot wait for %s: %s", arguments[0], strerror(errno));
    divert_signals(false);
    if (WIFSIGNALED(status))
        complain("%s ended by a signal (%s), so its last launches may be missing", arguments[0],
                 strsignal(WTERMSIG(status)));
    return WIFSIGNALED(status) ? EXIT_SIGNAL + WTERMSIG(status) : WEXITSTATUS(status);
}

static struct words files_in(const char *folder, const char *suffix) {
    struct words paths = {0};
    if (is_folder(folder))
        add_folder(&(struct options){0}, folder, suffix, &paths);
    return paths;
}

/* ---- The summary ---- */

static double number(const json_t *row, const char *key) {
    const json_t *value = json_object_get(row, key);
    return json_is_number(value) ? json_number_value(value) : -1;
}

/* Counts add up, and rates are averaged over time. */
static void merge_row(json_t *total, const json_t *row) {
    static const char *const rates[] = {"bytes_per_second", "flops_per_second", "share_of_peak"};
    static const char *const counts[] = {"calls", "timed_calls", "trials", "nanoseconds"};
    double old_time = number(total, "nanoseconds"), new_time = number(row, "nanoseconds");
    for (size_t i = 0; i < COUNT_OF(rates) && new_time > 0; i++) {
        double old_work = number(total, rates[i]) * old_time,
               new_work = number(row, rates[i]) * new_time;
        bool known = old_work >= 0 && new_work >= 0;
        json_object_set_new(
            total, rates[i],
            json_measure(known ? (old_work + new_work) / (old_time + new_time) : -1));
    }
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        json_t *count = json_object_get(total, counts[i]);
        json_integer_set(count, json_integer_value(count) +
                                    json_integer_value(json_object_get(row, counts[i])));
    }
}

static void add_row(json_t *rows, json_t *row) {
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *total = json_array_get(rows, i);
        if (json_equal(json_object_get(total, "kernel"), json_object_get(row, "kernel")) &&
            json_equal(json_object_get(total, "device"), json_object_get(row, "device"))) {
            merge_row(total, row);
            return;
        }
    }
    json_array_append(rows, row);
}

/* False if a process says that it could not write something. */
static bool read_summary(const char *path, json_t *rows) {
    FILE *file = fopen(path, "r");
    bool whole = true;
    for (json_t *row; file && (row = json_loadf(file, JSON_DISABLE_EOF_CHECK, NULL));) {
        const char *error = json_string_value(json_object_get(row, "error"));
        if (error)
            complain("%s", error);
        else
            add_row(rows, row);
        whole &= !error;
        json_decref(row);
    }
    if (file)
        fclose(file);
    return whole;
}

static bool read_summaries(const char *scratch, json_t *rows) {
    struct words paths = files_in(scratch, ".summary");
    bool whole = true;
    for (size_t i = 0; i < paths.count; i++)
        whole &= read_summary(paths.items[i], rows);
    free_paths(&paths);
    return whole;
}

static void sort_by_time(json_t *rows) {
    for (size_t i = 1; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        size_t place = i;
        while (place > 0 &&
               number(json_array_get(rows, place - 1), "nanoseconds") < number(row, "nanoseconds"))
            place--;
        json_array_insert(rows, place, row);
        json_array_remove(rows, i + 1);
    }
}

static json_t *present_row(const json_t *row, double all_nanoseconds) {
    double time = number(row, "nanoseconds");
    return json_pack("{sOsOsOsOsOsosososososo}", "kernel", json_object_get(row, "kernel"), "device",
                     json_object_get(row, "device"), "calls", json_object_get(row, "calls"),
                     "timed_calls", json_object_get(row, "timed_calls"), "trials",
                     json_object_get(row, "trials"), "total_ms", json_measure(1e-6 * time),
                     "percent_of_time", json_measure(100 * time / all_nanoseconds), "mean_us",
                     json_measure(1e-3 * time / number(row, "timed_calls")), "gb_per_s",
                     json_measure(1e-9 * number(row, "bytes_per_second")), "percent_of_peak",
                     json_measure(100 * number(row, "share_of_peak")), "tflop_per_s",
                     json_measure(1e-12 * number(row, "flops_per_second")));
}

static void print_summary(const struct options *options, json_t *rows) {
    static const struct column columns[] = {
        {"kernel", "kernel", 0},          {"calls", "calls", 0},
        {"timed_calls", "timed", 0},      {"total_ms", "total ms", 3},
        {"percent_of_time", "% time", 1}, {"mean_us", "mean us", 2},
        {"gb_per_s", "GB/s", 1},          {"percent_of_peak", "% peak", 1},
        {"tflop_per_s", "TFLOP/s", 2},    {"trials", "trials", 0},
        {"device", "device", 0},          {0}};
    double all_nanoseconds = 0;
    sort_by_time(rows);
    for (size_t i = 0; i < json_array_size(rows); i++)
        all_nanoseconds += number(json_array_get(rows, i), "nanoseconds");
    for (size_t i = 0; i < json_array_size(rows); i++)
        json_array_set_new(rows, i, present_row(json_array_get(rows, i), all_nanoseconds));
    table_print(options, columns, rows);
}

/* ---- The trace ---- */

/* Each line of a process's trace is an event after one character, "[" or ",". */
static void append_trace(FILE *out, const char *path, bool *is_first) {
    FILE *in = fopen(path, "r");
    char *line = NULL;
    size_t capacity = 0;
    while (in && getline(&line, &capacity, in) > 0) {
        if (has_suffix(line, "}\n")) {
            fprintf(out, "%s%s", *is_first ? "" : ",", line + 1);
            *is_first = false;
        }
    }
    free(line);
    if (in)
        fclose(in);
}

static bool join_traces(FILE *out, const char *scratch) {
    struct words paths = files_in(scratch, ".trace");
    bool is_first = true;
    fputs("{\"displayTimeUnit\": \"ns\", \"traceEvents\": [\n", out);
    for (size_t i = 0; i < paths.count; i++)
        append_trace(out, paths.items[i], &is_first);
    fputs("]}\n", out);
    free_paths(&paths);
    bool written = !ferror(out);
    return fclose(out) == 0 && written;
}

/* ---- The run ---- */

/* Changes when a case is saved there, though it replace an older one. */
static uint64_t stamp_of_cases(const char *folder) {
    struct words paths = files_in(folder, ".json");
    uint64_t stamp = 0;
    struct stat status;
    for (size_t i = 0; i < paths.count; i++)
        if (stat(paths.items[i], &status) == 0)
            stamp += status.st_ino + (uint64_t)status.st_mtim.tv_nsec;
    free_paths(&paths);
    return stamp;
}

/* Before the program runs, so that a wrong path wastes no run. NULL if there is no path. */
static FILE *create(const char *path) {
    FILE *file = path ? fopen(path, "we") : NULL;
    if (path && !file)
        quit(EXIT_FAILURE, "cannot write %s: %s", path, strerror(errno));
    return file;
}

static char *make_scratch(void) {
    const char *temporary = getenv("TMPDIR");
    char *scratch =
        format_text("%s/kiln-profile-XXXXXX", temporary && *temporary == '/' ? temporary : "/tmp");
    if (!mkdtemp(scratch))
        quit(EXIT_FAILURE, "cannot make %s: %s", scratch, strerror(errno));
    return scratch;
}

static void remove_scratch(char *scratch) {
    struct words paths = files_in(scratch, "");
    for (size_t i = 0; i < paths.count; i++)
        unlink(paths.items[i]);
    free_paths(&paths);
    rmdir(scratch);
    free(scratch);
}

static bool report(const struct options *options, const char *scratch, int status) {
    json_t *rows = json_array();
    bool whole = read_summaries(scratch, rows);
    if (json_array_size(rows) == 0 && status == EXIT_SUCCESS)
        complain("no launch through Kiln was seen in %s", options->operands.items[0]);
    print_summary(options, rows);
    json_decref(rows);
    return whole;
}

static int run(const struct options *options) {
    if (options->kernel && !options->save)
        quit(EXIT_USAGE, "--kernel chooses the launch that --save saves");
    FILE *trace = create(options->trace), *output = create(options->output);
    bool expects_case = options->kernel && !strstr(options->save, "%p");
    uint64_t old_cases = expects_case ? stamp_of_cases(options->save) : 0;
    char *scratch = make_scratch();
    set_environment(options, scratch);
    int status = run_program(options->operands.items);

    if (output) {
        dup2(fileno(output), STDOUT_FILENO);
        fclose(output);
    }
    bool whole = report(options, scratch, status);
    if (expects_case && whole && stamp_of_cases(options->save) == old_cases) {
        complain("nothing was saved: no launch is %s", options->kernel);
        whole = false;
    }
    if (trace && !join_traces(trace, scratch)) {
        complain("cannot write %s: %s", options->trace, strerror(errno));
        whole = false;
    }
    remove_scratch(scratch);
    return status == EXIT_SUCCESS && !whole ? EXIT_FAILURE : status;
}

const struct command profile_command = {
    .name = "profile",
    .operands = "-- PROGRAM [ARGUMENT...]",
    .summary = "Run any program that uses Kiln, and show where its kernels' time went",
    .flags = "trace save kernel output csv json",
    .examples =
        "  kiln profile -- ./server --batch 8\n"
        "  kiln profile --trace trace.json -- ./server\n"
        "  kiln profile --save report/ --kernel attention@3 -- ./server    # its third launch\n",
    .run = run,
    .operands_are_a_command = true,
};
