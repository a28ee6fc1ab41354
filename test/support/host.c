#include "test/support/host.h"

#include <dlfcn.h>
#include <ftw.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

void host_expect(kiln_status got, kiln_status wanted, const char *words, const char *file,
                 int line) {
    if (got == wanted && (!words || strstr(kiln_last_error(), words)))
        return;
    print_error("wanted %s \"%s\"\ngot %s \"%s\"\n", kiln_status_name(wanted), words ? words : "",
                kiln_status_name(got), got == KILN_OK ? "" : kiln_last_error());
    _fail(file, line);
}

/* ---- Events ----
 *
 * Launches are left out, so that they take the path with no subscriber. */

static atomic_int event_counts[32];
static kiln_subscription *counter;

static void count_event(void *user, const kiln_event *event, uint64_t *slot) {
    (void)user, (void)slot;
    event_counts[event->kind]++;
}

static void start_counting(void) {
    uint32_t launches = KILN_EVENT_BIT(KILN_EVENT_ENTER) | KILN_EVENT_BIT(KILN_EVENT_EXIT) |
                        KILN_EVENT_BIT(KILN_EVENT_COMPLETE);
    uint32_t all = 2 * KILN_EVENT_BIT(KILN_EVENT_TUNED) - 1;
    for (uint32_t i = 0; i < LENGTH(event_counts); i++)
        event_counts[i] = 0;
    kiln_subscriber subscriber = {sizeof subscriber, all & ~launches, count_event, NULL};
    assert_ok(kiln_subscribe(&subscriber, &counter));
}

int host_event_count(kiln_event_kind kind) {
    return event_counts[kind];
}

/* ---- Hosts ---- */

static int set_up(void **state, kiln_device_kind device) {
    struct host *host = calloc(1, sizeof *host);
    const char *temporary = getenv("TMPDIR");
    assert_non_null(host);
    snprintf(host->folder, sizeof host->folder, "%s/kiln-XXXXXX", temporary ? temporary : "/tmp");
    assert_non_null(mkdtemp(host->folder));
    snprintf(host->cache, sizeof host->cache, "%s/cache", host->folder);
    host->options = (kiln_runtime_options){
        .size = sizeof host->options, .device = device, .cache_folder = host->cache};
    start_counting();
    *state = host;
    return 0;
}

int host_on_cpu(void **state) {
    return set_up(state, KILN_DEVICE_CPU);
}

int host_on_gpu(void **state) {
    return set_up(state, KILN_DEVICE_CUDA);
}

struct host *host_of(void **state) {
    struct host *host = *state;
    if (host->runtime)
        return host;
    kiln_status status = kiln_runtime_create(&host->options, &host->runtime);
    SKIP_UNLESS(status != KILN_ERROR_NOT_FOUND, "there is no GPU, and no simulator");
    assert_ok(status);
    return host;
}

static void note_nvrtc(void *found, const kiln_component *component) {
    if (strcmp(component->name, "NVRTC") == 0)
        *(bool *)found = component->found;
}

struct host *host_with_nvrtc(void **state) {
    bool found = false;
    assert_ok(kiln_survey(note_nvrtc, &found));
    SKIP_UNLESS(found, "NVRTC is not installed");
    return host_of(state);
}

static void close_runtime(struct host *host) {
    if (host->runtime)
        kiln_synchronize(host->runtime, NULL);
    while (host->allocation_count)
        kiln_free(host->runtime, host->allocations[--host->allocation_count]);
    kiln_runtime_destroy(host->runtime);
    host->runtime = NULL;
}

void host_restart(struct host *host) {
    close_runtime(host);
    assert_ok(kiln_runtime_create(&host->options, &host->runtime));
}

static int remove_file(const char *path, const struct stat *facts, int kind, struct FTW *place) {
    (void)facts, (void)kind, (void)place;
    return remove(path);
}

int host_tear_down(void **state) {
    struct host *host = *state;
    close_runtime(host);
    kiln_unsubscribe(counter);
    chmod(host->cache, 0700);
    nftw(host->folder, remove_file, 8, FTW_DEPTH | FTW_PHYS);
    free(host);
    return 0;
}

void *host_driver_function(const char *symbol) {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    return driver ? dlsym(driver, symbol) : NULL;
}

const struct sim_control *host_simulator(void) {
    return host_driver_function("sim_control");
}

/* ---- Kernels ---- */

kiln_module *host_module(struct host *host, const char *source) {
    char *text;
    assert_true(asprintf(&text, "import triton\nimport triton.language as tl\n%s", source) > 0);
    kiln_module_options options = {.size = sizeof options, .path = "test.py", .source = text};
    kiln_module *module;
    kiln_status status = kiln_module_create(host->runtime, &options, &module);
    free(text);
    assert_ok(status);
    return module;
}

kiln_module *host_load(struct host *host, const char *file) {
    char path[256];
    snprintf(path, sizeof path, "test/kernels/%s", file);
    kiln_module *module;
    assert_ok(kiln_module_load(host->runtime, path, &module));
    return module;
}

kiln_kernel *host_kernel(kiln_module *module, const char *name, const char *grid,
                         const char *config) {
    kiln_kernel_options options = {
        .size = sizeof options,
        .configs = &(kiln_config){.text = config},
        .config_count = config != NULL,
        .grid = grid,
    };
    kiln_kernel *kernel;
    assert_ok(kiln_kernel_register(module, name, &options, &kernel));
    return kernel;
}

/* ---- Memory ---- */

kiln_arg host_buffer(struct host *host, kiln_dtype dtype, int64_t count, const void *contents) {
    uint64_t bytes = (uint64_t)count * kiln_dtype_size(dtype);
    void *memory;
    assert_in_range(host->allocation_count, 0, LENGTH(host->allocations) - 1);
    assert_ok(kiln_allocate(host->runtime, bytes, &memory));
    host->allocations[host->allocation_count++] = memory;
    assert_ok(contents ? kiln_copy(host->runtime, NULL, memory, contents, bytes)
                       : kiln_fill(host->runtime, NULL, memory, 0, bytes));
    assert_ok(kiln_synchronize(host->runtime, NULL));
    return kiln_buffer(memory, dtype, count);
}

void host_read(struct host *host, kiln_arg buffer, void *contents) {
    uint64_t bytes = (uint64_t)buffer.count * kiln_dtype_size(buffer.dtype);
    assert_ok(kiln_copy(host->runtime, NULL, contents, buffer.as.data, bytes));
}

int64_t host_read_int(struct host *host, kiln_arg buffer, int64_t index) {
    int64_t value;
    assert_int_equal(buffer.dtype, KILN_I64);
    host_read(host, kiln_buffer((int64_t *)buffer.as.data + index, KILN_I64, 1), &value);
    return value;
}

float host_read_float(struct host *host, kiln_arg buffer, int64_t index) {
    float value;
    assert_int_equal(buffer.dtype, KILN_F32);
    host_read(host, kiln_buffer((float *)buffer.as.data + index, KILN_F32, 1), &value);
    return value;
}

/* ---- Files and processes ---- */

const char *host_write_file(struct host *host, const char *name, const char *text) {
    static char path[512];
    snprintf(path, sizeof path, "%s/%s", host->folder, name);
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    assert_int_equal(fclose(file), 0);
    return path;
}

void host_keep_text(void *text, const void *bytes, uint64_t size) {
    free(*(char **)text);
    *(char **)text = strndup(bytes, size);
}

bool host_has_mapped(const char *name) {
    char line[1024];
    bool found = false;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps))
        found |= strstr(line, name) != NULL;
    fclose(maps);
    return found;
}

int host_run_self(const char *mode, const char *argument, const char *const *variables) {
    /* The first of two with one name is the one that counts. */
    const char *environment[1024] = {NULL};
    uint32_t count = 0;
    while (variables && *variables)
        environment[count++] = *variables++;
    for (char **variable = environ; *variable && count < LENGTH(environment) - 1; variable++)
        environment[count++] = *variable;

    const char *arguments[] = {"self", mode, argument, NULL};
    pid_t child;
    int status;
    assert_int_equal(posix_spawn(&child, "/proc/self/exe", NULL, NULL, (char *const *)arguments,
                                 (char *const *)environment),
                     0);
    assert_int_equal(waitpid(child, &status, 0), child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
