/* Fault sweeps. A story is something that a host does, from a new runtime to its destruction. Each
 * is told again and again, with the first allocation failing, then the second, and so on; and the
 * same for calls of the driver and for operations on files. Every time, the story must end with an
 * error or with the right result, must then succeed on the same runtime, and must leak nothing.
 *
 * The back ends are linked in, so their allocations count too, and LLVM's own do not. The linker
 * sends the C library's functions here: see mk/test.mk. */
#include "base/text.h"
#include "lib/device/compiler.h"
#include "lib/device/driver.h"
#include "test/support/host.h"

#include <dirent.h>
#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

bool compiler_is_installed(void) {
    return true;
}

kiln_status compiler_open(const struct backend **backend) {
    *backend = &kiln_backend;
    return KILN_OK;
}

/* ---- Faults ---- */

enum fault {
    NO_FAULT,
    ALLOCATION,
    FILE_OPERATION,
    DRIVER_CALL
};

static _Atomic enum fault armed;
static atomic_long countdown;
static const char *_Atomic struck; /* the function that failed */

static bool strikes(enum fault fault, const char *function) {
    if (armed != fault || --countdown != 0)
        return false;
    struck = function;
    errno = fault == ALLOCATION ? ENOMEM : ESTALE;
    return true;
}

/* What has been allocated and not freed. */
static struct {
    pthread_mutex_t lock;
    void *blocks[1 << 14];
    int count;
} held = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void *hold(void *block) {
    pthread_mutex_lock(&held.lock);
    if (block && held.count < (int)LENGTH(held.blocks))
        held.blocks[held.count++] = block;
    pthread_mutex_unlock(&held.lock);
    return block;
}

static void let_go(void *block) {
    pthread_mutex_lock(&held.lock);
    for (int i = held.count - 1; i >= 0; i--) {
        if (held.blocks[i] == block) {
            held.blocks[i] = held.blocks[--held.count];
            break;
        }
    }
    pthread_mutex_unlock(&held.lock);
}

/* NOLINTBEGIN(*-reserved-identifier,cert-dcl*,bugprone-macro-parentheses): the linker's names */
#define WRAPPER(result, name, parameters) \
    result __real_##name parameters;      \
    result __wrap_##name parameters;      \
    result __wrap_##name parameters

WRAPPER(void *, calloc, (size_t count, size_t size)) {
    return strikes(ALLOCATION, "calloc") ? NULL : hold(__real_calloc(count, size));
}

WRAPPER(void *, realloc, (void *old, size_t size)) {
    if (strikes(ALLOCATION, "realloc"))
        return NULL;
    let_go(old);
    return hold(__real_realloc(old, size));
}

WRAPPER(void, free, (void *block)) {
    let_go(block);
    __real_free(block);
}

WRAPPER(int, pthread_create,
        (pthread_t * thread, const pthread_attr_t *how, void *(*body)(void *), void *data)) {
    return strikes(ALLOCATION, "pthread_create") ? EAGAIN
                                                 : __real_pthread_create(thread, how, body, data);
}

/* As on a real file system, the descriptor is gone even if closing fails. */
WRAPPER(int, close, (int file)) {
    int result = __real_close(file);
    return strikes(FILE_OPERATION, "close") ? -1 : result;
}

#define FAILING(result, name, failure, parameters, arguments)                      \
    WRAPPER(result, name, parameters) {                                            \
        return strikes(FILE_OPERATION, #name) ? failure : __real_##name arguments; \
    }

/* clang-format off */
FAILING(int, open, -1, (const char *path, int flags, mode_t mode), (path, flags, mode))
FAILING(ssize_t, read, -1, (int file, void *to, size_t size), (file, to, size))
FAILING(ssize_t, pread, -1, (int file, void *to, size_t size, off_t at), (file, to, size, at))
FAILING(ssize_t, write, -1, (int file, const void *from, size_t size), (file, from, size))
FAILING(int, rename, -1, (const char *from, const char *to), (from, to))
FAILING(int, unlink, -1, (const char *path), (path))
FAILING(int, mkdir, -1, (const char *path, mode_t mode), (path, mode))
FAILING(int, access, -1, (const char *path, int how), (path, how))
FAILING(int, stat, -1, (const char *path, struct stat *facts), (path, facts))
FAILING(int, fstat, -1, (int file, struct stat *facts), (file, facts))
FAILING(int, fstatat, -1, (int at, const char *path, struct stat *facts, int flags),
        (at, path, facts, flags))
FAILING(int, utimensat, -1, (int at, const char *path, const struct timespec *times, int flags),
        (at, path, times, flags))
FAILING(char *, realpath, NULL, (const char *path, char *whole), (path, whole))
FAILING(DIR *, opendir, NULL, (const char *path), (path))
FAILING(struct dirent *, readdir, NULL, (DIR *folder), (folder))
/* clang-format on */
/* NOLINTEND(*-reserved-identifier,cert-dcl*,bugprone-macro-parentheses) */

/* ---- Stories ---- */

enum {
    COUNT = 40
};

struct scene {
    struct host *host;
    kiln_runtime *runtime;
    kiln_arg x, y; /* COUNT floats each; they belong to the host's own runtime */
    struct text exported;
};

static void collect(void *text, const void *bytes, uint64_t size) {
    enum fault fault = atomic_exchange(&armed, NO_FAULT);
    text_free(text);
    text_append(text, bytes, size);
    armed = fault;
}

static kiln_status expect_all(struct scene *scene, kiln_arg buffer, float wanted) {
    float got[COUNT];
    TRY(kiln_copy(scene->runtime, NULL, got, buffer.as.data, sizeof got));
    for (int i = 0; i < COUNT; i++)
        if (got[i] != wanted)
            fail_msg("after a failed %s, element %d is %g, not %g", struck, i, got[i], wanted);
    return KILN_OK;
}

static kiln_status register_increment(struct scene *scene, const char *space, uint32_t flags,
                                      kiln_kernel **kernel) {
    kiln_tune_options tuning = {
        .size = sizeof tuning, .flags = flags, .space = space, .measure_ms = 1};
    kiln_kernel_options options = {
        .size = sizeof options, .grid = "cdiv(n, BLOCK)", .key = "n", .tuning = &tuning};
    kiln_module *module;
    TRY(kiln_module_load(scene->runtime, "test/formats/kernels.py", &module));
    return kiln_kernel_register(module, "increment", &options, kernel);
}

/* In place, so that a trial which is not undone shows. */
static kiln_status increment(struct scene *scene, kiln_kernel *kernel) {
    TRY(kiln_fill(scene->runtime, NULL, scene->x.as.data, 0, COUNT * sizeof(float)));
    TRY(kiln_launch(kernel, NULL, ARGS(scene->x, kiln_int(COUNT))));
    return expect_all(scene, scene->x, 1);
}

static kiln_status launching(struct scene *scene) {
    kiln_kernel *kernel;
    TRY(register_increment(scene, "BLOCK=[64], debug=[True]", 0, &kernel));
    return increment(scene, kernel);
}

static kiln_status tuning(struct scene *scene) {
    kiln_kernel *kernel;
    TRY(register_increment(scene, "BLOCK=[32, 64]", KILN_TUNE_COMPARE, &kernel));
    TRY(increment(scene, kernel));
    TRY(kiln_kernel_export_winners(kernel, collect, &scene->exported));
    return kiln_kernel_import_winners(kernel, scene->exported.bytes);
}

static kiln_status serving(struct scene *scene) {
    kiln_kernel *kernel;
    TRY(register_increment(scene, "BLOCK=[32, 64]", KILN_TUNE_IN_BACKGROUND, &kernel));
    TRY(kiln_kernel_prepare(kernel, ARGS(scene->x, kiln_int(COUNT)), NULL));
    TRY(increment(scene, kernel));
    TRY(kiln_kernel_wait(kernel));
    return increment(scene, kernel);
}

static kiln_status bundling(struct scene *scene) {
    kiln_kernel *kernel;
    kiln_module *module;
    TRY(register_increment(scene, "BLOCK=[64]", 0, &kernel));
    TRY(increment(scene, kernel));
    TRY(kiln_bundle_export(&kernel, NULL, 1, collect, &scene->exported));
    kiln_module_options bundle = {.size = sizeof bundle,
                                  .source = scene->exported.bytes,
                                  .source_size = scene->exported.length,
                                  .language = KILN_LANGUAGE_BUNDLE};
    TRY(kiln_module_create(scene->runtime, &bundle, &module));
    TRY(kiln_kernel_register(module, "increment", NULL, &kernel));
    return increment(scene, kernel);
}

/* Run often enough to record a graph, and to replay it. */
static kiln_status planning(struct scene *scene) {
    kiln_plan *plan;
    kiln_instance *instance;
    kiln_plan_options options = {
        .size = sizeof options, .flags = KILN_PLAN_NO_TUNING, .path = "test/formats/wrapper.py"};
    kiln_arg input = kiln_tensor(scene->x.as.data, KILN_F32, 1, (int64_t[]){COUNT}, NULL);
    TRY(kiln_plan_create(scene->runtime, &options, &plan));
    TRY(kiln_instance_create(plan, NULL, &instance));
    TRY(kiln_fill(scene->runtime, NULL, scene->x.as.data, 0, COUNT * sizeof(float)));
    for (int run = 0; run < 3; run++) {
        TRY(kiln_fill(scene->runtime, NULL, scene->y.as.data, 0, COUNT * sizeof(float)));
        TRY(kiln_instance_run(instance, NULL, &input, 1, &scene->y, 1));
        TRY(expect_all(scene, scene->y, 2));
    }
    return KILN_OK;
}

static kiln_status weighing(struct scene *scene) {
    kiln_weights *weights;
    TRY(kiln_weights_load(scene->runtime, "test/fuzz/seeds/weights/three.safetensors", &weights));
    assert_int_equal(kiln_weights_describe(weights)->tensor_count, 3);
    kiln_weights_destroy(weights);
    return KILN_OK;
}

static const struct story {
    const char *name;
    kiln_status (*tell)(struct scene *scene);
    const char *forgets; /* the ending of the cache's files that each telling starts without */
} stories[] = {
    {"a cold launch", launching, ".kiln"},
    {"a launch from the cache", launching, NULL},
    {"tuning", tuning, ".json"},
    {"a stored winner", tuning, NULL},
    {"tuning in the background", serving, ".json"},
    {"a bundle", bundling, NULL},
    {"a plan", planning, NULL},
    {"weights", weighing, NULL},
};

/* ---- Sweeps ---- */

struct sweep {
    struct scene scene;
    const struct story *story;
    enum fault fault;
    const char *driver_function;
    int strikes;
};

static const char *forgotten;

static int forget_file(const char *path, const struct stat *facts, int kind) {
    (void)facts;
    return kind == FTW_F && forgotten && ends_with(path, forgotten) ? remove(path) : 0;
}

struct holdings {
    int blocks, files;
    struct sim_counters device;
};

static struct holdings count_holdings(void) {
    const struct sim_control *sim = host_simulator();
    struct holdings holdings = {.blocks = held.count};
    DIR *files = opendir("/proc/self/fd");
    while (readdir(files))
        holdings.files++;
    closedir(files);
    if (sim)
        holdings.device = sim->counters();
    return holdings;
}

/* Giving something back to the driver takes calls too. If one of those fails, that is no leak. */
static bool gives_back(const char *function) {
    return strstr(function, "Free") || strstr(function, "Destroy") || strstr(function, "Unload") ||
           starts_with(function, "cuCtx") || strstr(function, "CaptureMode");
}

static bool has_leaked(struct holdings now, struct holdings before) {
    bool on_device = now.device.live_allocations > before.device.live_allocations ||
                     now.device.live_modules > before.device.live_modules ||
                     now.device.live_streams > before.device.live_streams ||
                     now.device.live_events > before.device.live_events;
    return now.blocks > before.blocks || now.files > before.files ||
           (on_device && !gives_back(struck));
}

static void arm(const struct sweep *sweep, long nth) {
    struck = NULL;
    countdown = nth;
    armed = sweep->fault;
    if (sweep->fault == DRIVER_CALL)
        host_simulator()->fail_call(sweep->driver_function, (uint64_t)nth, 999);
}

static void disarm(const struct sweep *sweep) {
    armed = NO_FAULT;
    if (sweep->fault == DRIVER_CALL && !host_simulator()->fail_call(NULL, 0, 0))
        struck = sweep->driver_function;
}

static bool suits(enum fault fault, kiln_status status) {
    if (fault == ALLOCATION)
        return status == KILN_ERROR_MEMORY;
    if (fault == DRIVER_CALL)
        return status == KILN_ERROR_DRIVER;
    return status == KILN_ERROR_IO || status == KILN_ERROR_NOT_FOUND;
}

/* False once the story has no nth such call. */
static bool tell_with_fault(struct sweep *sweep, long nth) {
    struct scene *scene = &sweep->scene;
    forgotten = sweep->story->forgets;
    ftw(scene->host->cache, forget_file, 8);
    struct holdings before = count_holdings();

    arm(sweep, nth);
    kiln_status status = kiln_runtime_create(&scene->host->options, &scene->runtime);
    if (status == KILN_OK)
        status = sweep->story->tell(scene);
    if (status == KILN_OK)
        kiln_runtime_destroy(scene->runtime);
    disarm(sweep);

    if (status != KILN_OK) {
        if (!struck || !suits(sweep->fault, status))
            fail_msg("%s, %s %ld: %s: %s", sweep->story->name, struck, nth,
                     kiln_status_name(status), kiln_last_error());
        if (scene->runtime)
            assert_ok(sweep->story->tell(scene));
        kiln_runtime_destroy(scene->runtime);
    }
    text_free(&scene->exported);
    if (struck && has_leaked(count_holdings(), before))
        fail_msg("%s, %s %ld: something is leaked", sweep->story->name, struck, nth);
    sweep->strikes += struck != NULL;
    return struck;
}

static void sweep_story(struct sweep *sweep) {
#define AS_NAME(name, ...) #name,
    static const char *const functions[] = {DRIVER_FUNCTIONS(AS_NAME)};
    /* Timing repeats a few calls of the driver hundreds of times, which is left to `make soak`. */
    long most = sweep->fault == DRIVER_CALL && !getenv("SOAK") ? 12 : LONG_MAX;
    for (uint32_t i = 0; i < (sweep->fault == DRIVER_CALL ? LENGTH(functions) : 1); i++) {
        sweep->driver_function = functions[i];
        for (long nth = 1; nth <= most && tell_with_fault(sweep, nth);)
            nth++;
    }
}

static void sweep_stories(void **state, enum fault fault) {
    struct host *host = host_of(state);
    SKIP_UNLESS(fault != DRIVER_CALL || host_simulator(), "only the simulator fails on request");
    struct scene scene = {.host = host,
                          .x = host_buffer(host, KILN_F32, COUNT, NULL),
                          .y = host_buffer(host, KILN_F32, COUNT, NULL)};
    for (uint32_t i = 0; i < LENGTH(stories); i++) {
        /* The first telling fills the cache, and opens what a process opens only once. */
        tell_with_fault(&(struct sweep){.scene = scene, .story = &stories[i]}, -1);
        struct sweep sweep = {.scene = scene, .story = &stories[i], .fault = fault};
        sweep_story(&sweep);
        print_message("%s: %d faults\n", stories[i].name, sweep.strikes);
        assert_true(sweep.strikes >= 5);
    }
}

static void any_allocation_may_fail(void **state) {
    sweep_stories(state, ALLOCATION);
}

static void any_file_operation_may_fail(void **state) {
    sweep_stories(state, FILE_OPERATION);
}

static void any_driver_call_may_fail(void **state) {
    sweep_stories(state, DRIVER_CALL);
}

int main(int count, char **arguments) {
    if (count == 2)
        cmocka_set_test_filter(arguments[1]);
    const struct CMUnitTest tests[] = {
        ON_BOTH(any_allocation_may_fail),
        ON_GPU(any_file_operation_may_fail),
        ON_GPU(any_driver_call_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
