/* NVTX ranges around launches, for Nsight Systems.
 *
 * NVTX has no library to link: a tool names one of its own in NVTX_INJECTION64_PATH, and that fills
 * in tables of function pointers which the program hands it. This is the program's side of that
 * exchange. With no tool there is nothing to call, and no subscription. */
#include "hooks/observer.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>

enum {
    EXPORT_CALLBACKS = 1,
    EXPORT_VERSION = 3,
    MODULE_CORE = 1,
    MODULE_COUNT = 7,
    MODULE_FUNCTIONS = 64, /* more than any module has */
    CORE_RANGE_PUSH = 9,
    CORE_RANGE_POP = 11
};

typedef void (*tool_function)(void);

static tool_function functions[MODULE_COUNT][MODULE_FUNCTIONS];
static tool_function *tables[MODULE_COUNT][MODULE_FUNCTIONS + 1];
static bool attached;

static int get_module_table(int module, tool_function ***table, unsigned *size) {
    if (module < MODULE_CORE || module >= MODULE_COUNT)
        return 0;
    for (int i = 0; i < MODULE_FUNCTIONS; i++)
        tables[module][i] = &functions[module][i];
    if (table)
        *table = tables[module];
    if (size)
        *size = MODULE_FUNCTIONS;
    return 1;
}

static void ignore_tool_version(uint32_t version) {
    (void)version;
}

static const void *get_export_table(uint32_t which) {
    static const struct {
        size_t size;
        int (*get_module_table)(int, tool_function ***, unsigned *);
    } callbacks = {sizeof callbacks, get_module_table};
    static const struct {
        size_t size;
        uint32_t version, reserved;
        void (*set_tool_version)(uint32_t);
    } version = {sizeof version, 3, 0, ignore_tool_version};
    if (which == EXPORT_CALLBACKS)
        return &callbacks;
    return which == EXPORT_VERSION ? &version : NULL;
}

static void attach(void) {
    const char *path = secure_getenv("NVTX_INJECTION64_PATH");
    void *tool = path && *path ? dlopen(path, RTLD_LAZY) : NULL;
    int (*initialise)(const void *(*)(uint32_t)) =
        tool ? dlsym(tool, "InitializeInjectionNvtx2") : NULL;
    attached = initialise && initialise(get_export_table) &&
               functions[MODULE_CORE][CORE_RANGE_PUSH] && functions[MODULE_CORE][CORE_RANGE_POP];
}

static void mark_range(void *state, const kiln_event *event, uint64_t *slot) {
    (void)state, (void)slot;
    if (event->kind == KILN_EVENT_ENTER)
        ((int (*)(const char *))functions[MODULE_CORE][CORE_RANGE_PUSH])(event->name);
    else
        ((int (*)(void))functions[MODULE_CORE][CORE_RANGE_POP])();
}

kiln_status nvtx_open(const kiln_profiler_options *options, struct observer *observer) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!(options->flags & KILN_PROFILE_NVTX))
        return KILN_OK;
    pthread_once(&once, attach);
    if (attached)
        *observer =
            (struct observer){.events = KILN_EVENT_BIT(KILN_EVENT_ENTER), .hook = mark_range};
    return KILN_OK;
}
