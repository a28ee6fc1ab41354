#include "codegen/nvrtc/nvrtc.h"

#include "base/bits.h"
#include "base/fork.h"
#include "base/heap.h"
#include "base/library.h"

#include <dlfcn.h>
#include <limits.h>
#include <locale.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

enum {
    NVRTC_OUT_OF_MEMORY = 1,
    NVRTC_INVALID_OPTION = 5,
    NVRTC_COMPILATION = 6
};

/* NVRTC asks the loader for this by name, which finds one that is loaded already. */
static void open_builtins(const char *path, int major, int minor) {
    const char *slash = strrchr(path, '/');
    char beside[PATH_MAX];
    snprintf(beside, sizeof beside, "%.*slibnvrtc-builtins.so.%d.%d",
             slash ? (int)(slash + 1 - path) : 0, path, major, minor);
    dlopen(beside, RTLD_LAZY | RTLD_LOCAL);
}

kiln_status nvrtc_open(const char *path, struct nvrtc *nvrtc) {
#define AS_IMPORT(name, parameters) {#name, &nvrtc->name},
    const struct import imports[] = {NVRTC_FUNCTIONS(AS_IMPORT){0}};
    TRY(library_open(path, imports));
    int major, minor;
    if (nvrtc->nvrtcVersion(&major, &minor) != 0)
        return error_set(KILN_ERROR_DRIVER, "%s does not give its version", path);
    nvrtc->version = 1000 * major + 10 * minor;
    open_builtins(path, major, minor);
    return KILN_OK;
}

/* Some releases set the process's locale while they compile. The first compile to start notes it,
 * and the last to end puts it back. */

static struct {
    pthread_mutex_t lock;
    int compiles;
    char *name;
} host_locale = {.lock = PTHREAD_MUTEX_INITIALIZER};

static kiln_status note_locale(void) {
    pthread_mutex_lock(&host_locale.lock);
    if (!host_locale.compiles)
        host_locale.name = heap_string(setlocale(LC_ALL, NULL));
    bool noted = host_locale.name != NULL;
    host_locale.compiles += noted;
    pthread_mutex_unlock(&host_locale.lock);
    return noted ? KILN_OK : KILN_ERROR_MEMORY;
}

static void restore_locale(void) {
    pthread_mutex_lock(&host_locale.lock);
    if (--host_locale.compiles == 0) {
        if (strcmp(host_locale.name, setlocale(LC_ALL, NULL)) != 0)
            setlocale(LC_ALL, host_locale.name);
        heap_free(host_locale.name);
    }
    pthread_mutex_unlock(&host_locale.lock);
}

/* ---- Compiling ---- */

struct compilation {
    struct nvrtc nvrtc;
    struct nvrtc_job *job;
    nvrtc_program program;
};

static void check(unsigned result, const char *function) {
    if (result == NVRTC_OUT_OF_MEMORY)
        fail_with(error_no_memory());
    if (result != 0)
        fail(KILN_ERROR_DRIVER, "%s failed with error %u", function, result);
}

#define CALL(c, function, ...) check((c)->nvrtc.function(__VA_ARGS__), #function)

static void create_program(struct compilation *c) {
    struct arena *arena = c->job->arena;
    const struct cu_unit *unit = c->job->unit;
    const char **texts = NEW_ARRAY(arena, const char *, unit->files.count);
    const char **names = NEW_ARRAY(arena, const char *, unit->files.count);
    for (int i = 0; i < unit->files.count; i++) {
        texts[i] = unit->files.items[i]->linked_text;
        names[i] = unit->files.items[i]->name;
    }
    struct text source = {.arena = arena};
    text_add(&source, texts[0]);
    cu_probe_append(&source);
    CALL(c, nvrtcCreateProgram, &c->program, source.bytes, names[0], unit->files.count - 1,
         texts + 1, names + 1);
}

static void add_guest_options(struct compilation *c) {
    static const struct {
        int since;
        const char *option;
    } options[] = {
        {0, "--modify-stack-limit=false"},
        {12010, "--no-source-include"},
        /* With its own cache on, it would start the driver, and so break a later fork. */
        {12090, "--no-cache"},
        {12090, "--frandom-seed=1"},
    };
    for (int i = 0; i < COUNT_OF(options); i++)
        if (c->nvrtc.version >= options[i].since)
            PUSH(c->job->arena, c->job->options, options[i].option);
}

static const char *fetch(struct compilation *c, unsigned (*get_size)(nvrtc_program, size_t *),
                         unsigned (*get)(nvrtc_program, char *)) {
    size_t size;
    check(get_size(c->program, &size), "measuring NVRTC's result");
    char *text = arena_alloc(c->job->arena, size + 1, 1);
    check(get(c->program, text), "fetching NVRTC's result");
    return text;
}

static const char *lowered_name(struct compilation *c, const char *expression) {
    const char *name;
    CALL(c, nvrtcGetLoweredName, c->program, expression, &name);
    return arena_string(c->job->arena, name);
}

/* A static_assert is how a source rules out a config, as it is in Triton. */
static _Noreturn void reject(const struct nvrtc_job *job, unsigned result) {
    /* The closing count of errors would name the file by its alias. */
    const char *count = strstr(job->log, " detected in the compilation of ");
    size_t length = count ? (size_t)(count - job->log) : strlen(job->log);
    while (count && length && job->log[length - 1] != '\n')
        length--;
    while (length && job->log[length - 1] == '\n')
        length--;
    kiln_status status = result == NVRTC_INVALID_OPTION                ? KILN_ERROR_ARGUMENT
                         : strstr(job->log, "static assertion failed") ? KILN_ERROR_STATIC_ASSERT
                                                                       : KILN_ERROR_COMPILE;
    fail(status, "%s: %.*s", job->kernel, (int)length, job->log);
}

static void compile(void *data) {
    struct compilation *c = data;
    struct nvrtc_job *job = c->job;
    const char *probe = cu_probe_expression(job->arena, job->kernel);
    create_program(c);
    CALL(c, nvrtcAddNameExpression, c->program, job->kernel);
    CALL(c, nvrtcAddNameExpression, c->program, probe);
    add_guest_options(c);

    unsigned result =
        c->nvrtc.nvrtcCompileProgram(c->program, job->options.count, job->options.items);
    job->log = fetch(c, c->nvrtc.nvrtcGetProgramLogSize, c->nvrtc.nvrtcGetProgramLog);
    if (result == NVRTC_COMPILATION || result == NVRTC_INVALID_OPTION)
        reject(job, result);
    check(result, "nvrtcCompileProgram");
    job->ptx = fetch(c, c->nvrtc.nvrtcGetPTXSize, c->nvrtc.nvrtcGetPTX);
    job->symbol = lowered_name(c, job->kernel);
    job->types = cu_probe_read(job->arena, lowered_name(c, probe));
}

static kiln_status open_and_compile(const char *path, struct nvrtc_job *job) {
    struct compilation c = {.job = job};
    TRY(note_locale());
    kiln_status status = nvrtc_open(path, &c.nvrtc);
    if (status == KILN_OK)
        status = protect(compile, &c);
    if (c.program)
        c.nvrtc.nvrtcDestroyProgram(&c.program);
    restore_locale();
    return status;
}

kiln_status nvrtc_compile(const char *path, struct nvrtc_job *job) {
    forks_hold();
    kiln_status status = open_and_compile(path, job);
    forks_allow();
    return status;
}
