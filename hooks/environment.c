#include "hooks/environment.h"

#include "base/environment.h"
#include "base/error.h"
#include "base/fork.h"
#include "base/heap.h"
#include "base/library.h"
#include "hooks/observer.h"
#include "hooks/summary_file.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static kiln_profiler *profiler;
static struct summary_file *summary_file;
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

/* Runs at exit, when the driver may be gone, so it only writes out what it already has.
 *
 * A host may call exit from a signal handler. If that has interrupted the holder of a lock, other
 * threads' launches will never end, and the files stay as the signal itself would leave them. */
static void finish_profile(void) {
    if (getpid() != profiled_process || observer_lock_is_held() || brief_lock_is_held())
        return;
    if (summary_file)
        summary_file_finish(summary_file);
    else
        kiln_profiler_stop(profiler);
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
    TRY(kiln_profiler_start(&options, &profiler));
    library_stay_loaded(); /* a second load would begin the trace again */
    profiled_process = getpid();
    if (atexit(finish_profile) != 0)
        return error_no_memory();
    return summary ? summary_file_open(summary, profiler, &summary_file) : KILN_OK;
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
