#include "hooks/environment.h"

#include "base/environment.h"
#include "base/file.h"
#include "base/heap.h"
#include "hooks/json.h"
#include "hooks/observer.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static kiln_profiler *profiler;
static char *summary_path;
static pid_t profiled_process;

static kiln_status start_status;
static char start_message[ERROR_MESSAGE_SIZE];
static _Thread_local bool starting;

/* ---- Profiler libraries ---- */

/* The library is never closed: its hooks may run until the process ends. */
static kiln_status attach_library(const char *path) {
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    kiln_attach_function *attach = library ? dlsym(library, KILN_ATTACH_SYMBOL) : NULL;
    if (!attach)
        return error_set(KILN_ERROR_NOT_FOUND, "KILN_HOOKS: %s", dlerror());
    kiln_status status = attach(kiln_get_api(KILN_API_VERSION));
    if (status != KILN_OK)
        return error_set(status, "KILN_HOOKS: %s failed to start with %s", path,
                         kiln_status_name(status));
    return KILN_OK;
}

static kiln_status attach_libraries(const char *list) {
    char *paths = heap_string(list), *rest;
    if (!paths)
        return KILN_ERROR_MEMORY;
    kiln_status status = KILN_OK;
    for (char *path = strtok_r(paths, ":", &rest); path && status == KILN_OK;
         path = strtok_r(NULL, ":", &rest))
        status = attach_library(path);
    heap_free(paths);
    return status;
}

/* ---- The built-in profiler ---- */

static void add_rate(struct text *text, const char *key, double rate) {
    text_format(text, ", \"%s\": ", key);
    if (rate < 0)
        text_add(text, "null");
    else
        json_add_double(text, rate);
}

static void add_row(void *text, const kiln_summary_row *row) {
    text_add(text, "{\"version\": 1, \"kernel\": ");
    json_add_string(text, row->name);
    text_add(text, ", \"device\": ");
    json_add_string(text, row->device);
    text_format(text,
                ", \"calls\": %" PRIu64 ", \"timed_calls\": %" PRIu64 ", \"trials\": %" PRIu64
                ", \"nanoseconds\": %" PRIu64,
                row->calls, row->timed_calls, row->trials, row->nanoseconds);
    add_rate(text, "bytes_per_second", row->bytes_per_second);
    add_rate(text, "flops_per_second", row->flops_per_second);
    add_rate(text, "share_of_peak", row->share_of_peak);
    text_add(text, "}\n");
}

/* In one write, so that processes can share the file. */
static kiln_status append_to_summary(const char *lines) {
    int file = open(summary_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (file < 0)
        return file_error("write", summary_path);
    bool written = file_write(file, lines, strlen(lines));
    return close(file) == 0 && written ? KILN_OK : file_error("write", summary_path);
}

/* Runs at exit, when the driver may be gone, so it only writes out what it already has. */
static void finish_profile(void) {
    struct text lines = {0};
    if (getpid() != profiled_process)
        return;
    if (summary_path)
        kiln_profiler_summary(profiler, add_row, &lines);
    if (kiln_profiler_stop(profiler) != KILN_OK) {
        text_add(&lines, "{\"version\": 1, \"error\": ");
        json_add_string(&lines, error_message());
        text_add(&lines, "}\n");
    }
    if (summary_path && !lines.failed)
        append_to_summary(text_string(&lines));
    text_free(&lines);
    heap_free(summary_path);
}

static kiln_status start_profile(void) {
    const char *summary = environment_value("KILN_SUMMARY"), *nvtx = environment_value("KILN_NVTX");
    kiln_profiler_options options = {.size = sizeof options,
                                     .trace_path = environment_value("KILN_TRACE"),
                                     .case_folder = environment_value("KILN_SAVE"),
                                     .case_kernel = environment_value("KILN_SAVE_KERNEL")};
    options.flags |= summary ? KILN_PROFILE_SUMMARY : 0;
    options.flags |= nvtx && strcmp(nvtx, "0") != 0 ? KILN_PROFILE_NVTX : 0;
    if (!options.flags && !options.trace_path && !options.case_folder)
        return KILN_OK;
    if (summary) {
        summary_path = observer_path(summary);
        TRY(summary_path ? append_to_summary("") : error_no_memory());
    }
    TRY(kiln_profiler_start(&options, &profiler));
    profiled_process = getpid();
    return atexit(finish_profile) == 0 ? KILN_OK : error_no_memory();
}

static void start(void) {
    const char *libraries = environment_value("KILN_HOOKS");
    starting = true;
    start_status = libraries ? attach_libraries(libraries) : KILN_OK;
    if (start_status == KILN_OK)
        start_status = start_profile();
    if (start_status != KILN_OK)
        strcpy(start_message, error_message());
    starting = false;
}

kiln_status hooks_start_from_environment(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (starting) /* a profiler library is making a runtime of its own */
        return KILN_OK;
    pthread_once(&once, start);
    return start_status == KILN_OK ? KILN_OK : error_set(start_status, "%s", start_message);
}
