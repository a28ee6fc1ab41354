/* Kiln as a guest: in a host that forks, has its own LLVM or locale, a small stack, or is ending.
 */
#include "test/support/shell.h"
#include "test/support/tuned.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <glob.h>
#include <locale.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static const char scale_source[] = "@triton.jit\n"
                                   "def scale(out, FACTOR: tl.constexpr):\n"
                                   "    tl.store(out + tl.program_id(0), FACTOR * 0.25)\n";

/* Each factor needs a compile of its own. */
static void compile_and_run(struct host *host, const char *factor, float expected) {
    char config[64];
    snprintf(config, sizeof config, "FACTOR=%s", factor);
    kiln_kernel *kernel = host_kernel(host_module(host, scale_source), "scale", "64", config);
    kiln_arg out = host_buffer(host, KILN_F32, 64, NULL);
    assert_ok(kiln_launch(kernel, NULL, &out, 1));
    assert_true(host_read_float(host, out, 63) == expected);
}

static void a_child_can_compile_after_a_fork(void **state) {
#ifdef __SANITIZE_THREAD__
    SKIP_UNLESS(false, "ThreadSanitizer cannot start threads after a fork");
#endif
    struct host *host = host_of(state);
    compile_and_run(host, "4", 1);
    pid_t child = fork();
    if (child == 0) {
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        alarm(60);
        compile_and_run(host, "4", 1);
        compile_and_run(host, "8", 2);
        host_restart(host);
        compile_and_run(host, "12", 3);
        _exit(0);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    compile_and_run(host, "16", 4);
}

static void a_child_is_told_why_it_has_no_gpu(void **state) {
    struct host *host = host_of(state);
    pid_t child = fork();
    if (child == 0) {
        kiln_runtime *runtime;
        kiln_status status = kiln_runtime_create(&host->options, &runtime);
        _exit(status != KILN_ERROR_DRIVER || !strstr(kiln_last_error(), "forked"));
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

struct compiler {
    kiln_kernel *kernel;
    atomic_int factor; /* the one being compiled, or 0 to stop */
};

static kiln_status compile_factor(kiln_kernel *kernel, int factor) {
    const kiln_binary *binary;
    return kiln_kernel_compile(kernel, ARGS(kiln_buffer(NULL, KILN_F32, 1), kiln_int(factor)), NULL,
                               &binary);
}

static void *keep_compiling(void *data) {
    struct compiler *compiler = data;
    for (int factor = compiler->factor; factor; factor = compiler->factor) {
        compile_factor(compiler->kernel, factor);
        atomic_compare_exchange_strong(&compiler->factor, &factor, factor + 1);
    }
    return NULL;
}

static void a_child_waits_for_no_lost_thread(void **state) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    SKIP_UNLESS(false, "a sanitizer's own locks do not survive such a fork");
#endif
    struct host *host = host_of(state);
    struct compiler compiler = {host_kernel(host_module(host, scale_source), "scale", "1", NULL),
                                1};
    assert_ok(compile_factor(compiler.kernel, -1));
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, keep_compiling, &compiler), 0);
    int status = 0;
    for (int round = 0; round < 20 && status == 0; round++) {
        usleep(137 * round);
        pid_t child = fork();
        if (child == 0) {
            alarm(20);
            _exit(compile_factor(compiler.kernel, compiler.factor));
        }
        waitpid(child, &status, 0);
    }
    compiler.factor = 0;
    pthread_join(thread, NULL);
    assert_int_equal(status, 0);
}

/* A kernel whose tuning, in the parent, stops halfway until it is let go. */
struct stalled {
    kiln_kernel *kernel;
    kiln_arg x;
    atomic_bool has_stopped, may_go;
};

static void stall(void *user, const kiln_trial *trial, uint32_t settled, uint32_t known) {
    (void)trial, (void)settled, (void)known;
    struct stalled *stalled = user;
    stalled->has_stopped = true;
    while (!stalled->may_go)
        usleep(100);
}

static void *launch_stalled(void *data) {
    struct stalled *stalled = data;
    kiln_launch(stalled->kernel, NULL, ARGS(stalled->x, kiln_int(stalled->x.count)));
    return NULL;
}

static _Noreturn void tune_in_child(struct stalled *stalled) {
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    signal(SIGSEGV, SIG_DFL);
    alarm(60);
    stalled->may_go = true;
    launch_stalled(stalled);
    assert_ok(kiln_kernel_wait(stalled->kernel));
    assert_int_equal(
        tuned_resolve(stalled->kernel, ARGS(stalled->x, kiln_int(stalled->x.count))).origin,
        KILN_ORIGIN_MEASURED);
    _exit(0);
}

/* A child has no use for another thread's stack, so this one takes it away. */
static void fork_while_tuning(struct host *host, uint32_t flags) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    SKIP_UNLESS(false, "a sanitizer's own locks do not survive such a fork");
#endif
    struct stalled stalled = {.x = host_buffer(host, KILN_F32, 64, NULL)};
    stalled.kernel = tuned_increment(
        host, (kiln_tune_options){.flags = flags, .progress = stall, .user = &stalled});
    size_t size = 1 << 20;
    void *stack = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, size);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, &attributes, launch_stalled, &stalled), 0);
    while (!stalled.has_stopped)
        usleep(100);
    pid_t child = fork();
    if (child == 0) {
        memset(stack, 'x', size);
        tune_in_child(&stalled);
    }
    int status;
    waitpid(child, &status, 0);
    stalled.may_go = true;
    pthread_join(thread, NULL);
    assert_ok(kiln_kernel_wait(stalled.kernel));
    pthread_attr_destroy(&attributes);
    munmap(stack, size);
    assert_int_equal(status, 0);
}

static void a_child_tunes_a_key_that_another_thread_was_tuning(void **state) {
    fork_while_tuning(host_of(state), 0);
}

static void a_child_tunes_a_key_that_the_background_was_tuning(void **state) {
    fork_while_tuning(host_of(state), KILN_TUNE_IN_BACKGROUND);
}

static void *run_tuned(void *data) {
    struct host *host = data;
    kiln_kernel_options options = {
        .size = sizeof options,
        .configs = (kiln_config[]){{.text = "FACTOR=8, num_warps=1"}, {.text = "FACTOR=8"}},
        .config_count = 2,
        .grid = "1",
    };
    kiln_module_options source = {
        .size = sizeof source,
        .path = host_write_file(host, "small.py",
                                "import triton, triton.language as tl\n"
                                "@triton.jit\n"
                                "def scale(out, FACTOR: tl.constexpr):\n"
                                "    tl.store(out, tl.sqrt(FACTOR * 0.5))\n")};
    kiln_runtime *runtime = NULL;
    kiln_module *module;
    kiln_kernel *kernel;
    void *out = NULL;
    float result = 0;
    if (kiln_runtime_create(&host->options, &runtime) == KILN_OK &&
        kiln_module_create(runtime, &source, &module) == KILN_OK &&
        kiln_kernel_register(module, "scale", &options, &kernel) == KILN_OK &&
        kiln_allocate(runtime, sizeof result, &out) == KILN_OK &&
        kiln_launch(kernel, NULL, ARGS(kiln_buffer(out, KILN_F32, 1))) == KILN_OK)
        kiln_copy(runtime, NULL, &result, out, sizeof result);
    char *problem = result > 1.99F && result < 2.01F ? NULL : strdup(kiln_last_error());
    kiln_free(runtime, out);
    kiln_runtime_destroy(runtime);
    return problem;
}

static void *import_deep_json(void *kernel) {
    enum {
        DEPTH = 2000
    };
    static char json[2 * DEPTH + 1];
    memset(memset(json, ']', 2 * DEPTH), '[', DEPTH);
    return kiln_kernel_import_winners(kernel, json) == KILN_ERROR_LIMIT ? NULL
                                                                        : "it was not refused";
}

enum {
    WIDTH = 1000
};

static void *launch_wide(void *kernel) {
    static kiln_arg args[WIDTH];
    for (int i = 0; i < WIDTH; i++)
        args[i] = kiln_int(i);
    return kiln_launch(kernel, NULL, args, WIDTH) == KILN_OK ? NULL : strdup(kiln_last_error());
}

/* `body` gives a problem, or NULL. */
static void run_on_stack(size_t bytes, void *(*body)(void *data), void *data) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    SKIP_UNLESS(false, "a sanitizer needs a larger stack itself");
#endif
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, bytes);
    pthread_t thread;
    void *problem;
    assert_int_equal(pthread_create(&thread, &attributes, body, data), 0);
    pthread_join(thread, &problem);
    pthread_attr_destroy(&attributes);
    if (problem)
        fail_msg("%s", (const char *)problem);
}

static void the_stated_stack_is_enough(void **state) {
    struct host *host = host_of(state);
    run_on_stack(64 << 10, run_tuned, host);

    static char source[8 * WIDTH];
    char *end = stpcpy(source, "@triton.jit\ndef wide(");
    for (int i = 0; i < WIDTH; i++)
        end += sprintf(end, "a%d, ", i);
    strcpy(end, "): pass");
    kiln_kernel *kernel = host_kernel(host_module(host, source), "wide", "1", NULL);
    run_on_stack(64 << 10, import_deep_json, kernel);
    run_on_stack((64 << 10) + 128 * (WIDTH - 128), launch_wide, kernel);
}

/* The rest each need a process of their own. */

static struct host *child_host(kiln_device_kind device) {
    void *state;
    host_on_cpu(&state);
    struct host *host = state;
    host->options.device = device;
    host_restart(host);
    return host;
}

static int finish(struct host *host) {
    return host_tear_down(&(void *){host});
}

static void use_own_llvm(const char *path) {
    void *llvm = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
    assert_non_null(llvm);
    void *(*create)(void) = dlsym(RTLD_DEFAULT, "LLVMContextCreate");
    void (*dispose)(void *) = dlsym(RTLD_DEFAULT, "LLVMContextDispose");
    assert_ptr_equal(create, dlsym(llvm, "LLVMContextCreate"));
    dispose(create());
}

static int with_llvm_first(const char *path) {
    use_own_llvm(path);
    struct host *host = child_host(KILN_DEVICE_CPU);
    compile_and_run(host, "4", 1);
    return finish(host);
}

static int with_llvm_second(const char *path) {
    struct host *host = child_host(KILN_DEVICE_CPU);
    compile_and_run(host, "4", 1);
    char own[512];
    snprintf(own, sizeof own, "%s/lib/libkiln-llvm.so", getenv("KILN_TEST_BUILD"));
    void *compiler = dlopen(own, RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
    assert_non_null(compiler);
    assert_null(dlsym(compiler, "LLVMContextCreate"));
    use_own_llvm(path);
    compile_and_run(host, "8", 2);
    return finish(host);
}

static void a_hosts_own_llvm_meets_no_clash(void **state) {
    (void)state;
    glob_t found;
    SKIP_UNLESS(glob("/usr/lib/*/libLLVM*.so*", 0, NULL, &found) == 0, "there is no shared LLVM");
    assert_int_equal(host_run_self("llvm-first", found.gl_pathv[0], NULL), 0);
    assert_int_equal(host_run_self("llvm-second", found.gl_pathv[found.gl_pathc - 1], NULL), 0);
    globfree(&found);
}

static int with_decimal_comma(const char *device) {
    assert_non_null(setlocale(LC_NUMERIC, "comma"));
    assert_string_equal(localeconv()->decimal_point, ",");
    struct host *host = child_host(strcmp(device, "cpu") == 0 ? KILN_DEVICE_CPU : KILN_DEVICE_CUDA);
    compile_and_run(host, "1.5", 0.375F);
    compile_and_run(host, "float('1.25')", 0.3125F);
    assert_string_equal(localeconv()->decimal_point, ",");
    return finish(host);
}

/* Few machines have such a locale installed, so the test makes one. */
static bool make_comma_locale(struct host *host) {
    char source[512], output[320];
    snprintf(output, sizeof output, "%s/comma", host->folder);
    snprintf(source, sizeof source, "%s",
             host_write_file(host, "comma.def",
                             "LC_NUMERIC\ndecimal_point \",\"\nthousands_sep \"\"\n"
                             "grouping -1\nEND LC_NUMERIC\n"));
    const char *map = host_write_file(host, "comma.map",
                                      "<code_set_name> ANSI_X3.4-1968\n<escape_char> /\nCHARMAP\n"
                                      "<U0000>..<U007F> /x00\nEND CHARMAP\n");
    const char *arguments[] = {"localedef", "--quiet", "-c", "-i", source, "-f", map, output, NULL};
    pid_t child;
    if (posix_spawnp(&child, "localedef", NULL, NULL, (char *const *)arguments, environ) != 0)
        return false;
    waitpid(child, NULL, 0);
    snprintf(output, sizeof output, "%s/comma/LC_NUMERIC", host->folder);
    return access(output, R_OK) == 0;
}

static void a_decimal_comma_changes_nothing(void **state) {
    struct host *host = host_of(state);
    SKIP_UNLESS(make_comma_locale(host), "localedef cannot make a locale here");
    char path[320];
    snprintf(path, sizeof path, "LOCPATH=%s", host->folder);
    assert_int_equal(host_run_self("comma",
                                   host->options.device == KILN_DEVICE_CPU ? "cpu" : "cuda",
                                   (const char *[]){path, NULL}),
                     0);
}

static void a_locale_that_nvrtc_changes_is_put_back(void **state) {
    struct host *host = host_of(state);
    SKIP_UNLESS(setlocale(LC_ALL, "C.UTF-8"), "there is no C.UTF-8 locale");
    char stand_in[512];
    snprintf(stand_in, sizeof stand_in, "%s/test/plugins/rude_nvrtc.so", getenv("KILN_TEST_BUILD"));
    setenv("KILN_NVRTC", stand_in, 1);
    host_restart(host);
    kiln_module *module;
    kiln_kernel *kernel;
    kiln_kernel_options options = {.size = sizeof options, .grid = "1", .block = "1"};
    assert_ok(kiln_module_load(host->runtime,
                               host_write_file(host, "k.cu", "__global__ void k() {}\n"), &module));
    assert_ok(kiln_kernel_register(module, "k", &options, &kernel));
    kiln_status status = kiln_launch(kernel, NULL, NULL, 0);
    unsetenv("KILN_NVRTC");
    bool is_kept = strcmp(setlocale(LC_ALL, NULL), "C.UTF-8") == 0;
    setlocale(LC_ALL, "C");
    assert_int_not_equal(status, KILN_OK);
    assert_non_null(getenv("RUDE_NVRTC_RAN"));
    assert_true(is_kept);
}

static struct host *late_host;

static void destroy_late(void) {
    finish(late_host);
}

/* Registered before the driver is opened, the handler runs after the driver's own. */
static int ending_before_destroy(const char *unused) {
    (void)unused;
    atexit(destroy_late);
    late_host = child_host(KILN_DEVICE_CUDA);
    compile_and_run(late_host, "4", 1);
    return 0;
}

static void a_late_destroy_is_quiet(void **state) {
    struct host *host = host_of(state);
    assert_int_equal(host_run_self("late", "", NULL), 0);

    /* Whichever call first finds the driver gone, nothing is used after it is freed. */
    const struct sim_control *sim = host_simulator();
    for (uint64_t nth = 1; sim && nth <= 8; nth++) {
        kiln_runtime *runtime;
        kiln_module *module;
        const kiln_binary *binary;
        assert_ok(kiln_runtime_create(&host->options, &runtime));
        assert_ok(kiln_module_load(runtime, "test/kernels/arguments.py", &module));
        assert_ok(kiln_kernel_compile(host_kernel(module, "guarded", "1", NULL),
                                      ARGS(kiln_buffer(NULL, KILN_I64, 1), kiln_int(5)), NULL,
                                      &binary));
        sim->fail_call(NULL, nth, 4);
        kiln_runtime_destroy(runtime);
        assert_false(sim->fail_call(NULL, 0, 0));
    }
}

static int reporting_the_device(const char *unused) {
    (void)unused;
    kiln_runtime *runtime;
    if (kiln_runtime_create(NULL, &runtime) != KILN_OK)
        return 0;
    const kiln_runtime_info *info = kiln_runtime_describe(runtime);
    int result = (int)(10 * info->ordinal + info->device);
    kiln_runtime_destroy(runtime);
    return result;
}

static int default_device_with(const char *variable) {
    return host_run_self("device", "", (const char *[]){variable, "KILN_DEVICE=", NULL});
}

static void the_default_is_the_gpu_if_there_is_one(void **state) {
    host_of(state);
    assert_int_equal(default_device_with("KILN_DEVICE="), KILN_DEVICE_CUDA);
    assert_int_equal(default_device_with("KILN_DEVICE=cpu"), KILN_DEVICE_CPU);
    assert_int_equal(default_device_with("KILN_DEVICE=tpu"), 0);
    assert_int_equal(default_device_with("KILN_DEVICE=cuda:99"), 0);
    if (host_simulator()) {
        assert_int_equal(default_device_with("KILN_DEVICE=cuda:1"), 10 + KILN_DEVICE_CUDA);
        assert_int_equal(default_device_with("KILN_SIM_DEVICES=0"), KILN_DEVICE_CPU);
    } else {
        assert_int_equal(default_device_with("CUDA_VISIBLE_DEVICES="), KILN_DEVICE_CPU);
    }
}

/* A real driver has two assemblers, and both must work. */
static int with_assembler(const char *unused) {
    (void)unused;
    struct host *host = child_host(KILN_DEVICE_CUDA);
    compile_and_run(host, "4", 1);
    return finish(host);
}

static void the_driver_can_assemble(void **state) {
    host_of(state);
    assert_int_equal(host_run_self("assemble", "", (const char *[]){"KILN_ASSEMBLER=driver", NULL}),
                     0);
}

/* The CPU goes first, so that the driver's handler for a fork runs before Kiln's. */
static int forking_while_the_driver_assembles(const char *unused) {
    (void)unused;
    struct host *host = child_host(KILN_DEVICE_CPU);
    host_module(host, scale_source);
    host->options.device = KILN_DEVICE_CUDA;
    host_restart(host);
    struct compiler compiler = {host_kernel(host_module(host, scale_source), "scale", "1", NULL),
                                1};
    pthread_t thread;
    alarm(60);
    assert_int_equal(pthread_create(&thread, NULL, keep_compiling, &compiler), 0);
    while (compiler.factor < 40) {
        pid_t child = fork();
        if (child == 0)
            _exit(0);
        waitpid(child, NULL, 0);
    }
    compiler.factor = 0;
    pthread_join(thread, NULL);
    return finish(host);
}

static void a_fork_never_waits_for_the_driver(void **state) {
    host_of(state);
    assert_int_equal(host_run_self("fork", "", (const char *[]){"KILN_ASSEMBLER=driver", NULL}), 0);
}

/* The process ends with its last thread. Kiln's block every signal, so only SIGKILL would do. */
static int leaving_by_pthread_exit(const char *unused) {
    (void)unused;
    timer_t timer;
    timer_create(CLOCK_MONOTONIC,
                 &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL}, &timer);
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_sec = 20}, NULL);
    struct host *host = child_host(KILN_DEVICE_CPU);
    compile_and_run(host, "4", 1);
    finish(host);
    pthread_exit(NULL);
}

static void a_profiler_keeps_no_process_alive(void **state) {
    (void)state;
#ifdef __SANITIZE_THREAD__
    SKIP_UNLESS(false, "ThreadSanitizer has a thread of its own that never ends");
#endif
    char trace[512], summary[512];
    snprintf(trace, sizeof trace, "KILN_TRACE=%s", shell_path("trace"));
    snprintf(summary, sizeof summary, "KILN_SUMMARY=%s", shell_path("%p.summary"));
    assert_int_equal(host_run_self("last-thread", "", (const char *[]){trace, summary, NULL}), 0);
    shell(0, "tail -n 1 $TMPDIR/trace | grep -x ']' && grep scale $TMPDIR/*.summary");
}

static void *keep_launching(void *kernel) {
    for (;;)
        assert_ok(kiln_launch(kernel, NULL, NULL, 0));
    return NULL;
}

/* No one reads the trace's pipe, so a thread is sure to be found at an observer's lock. */
static int exiting_in_a_handler(const char *pipe) {
    assert_int_equal(mkfifo(pipe, 0600), 0);
    struct pollfd room = {open(pipe, O_RDWR), POLLOUT, 0};
    setenv("KILN_TRACE", pipe, true);
    struct host *host = child_host(KILN_DEVICE_CPU);
    kiln_module *module = host_module(host, "@triton.jit\ndef idle(): pass\n");
    pthread_t thread;
    alarm(30);
    signal(SIGUSR1, exit); /* NOLINT(bugprone-signal-handler): hosts do this */
    assert_int_equal(
        pthread_create(&thread, NULL, keep_launching, host_kernel(module, "idle", "1", NULL)), 0);
    while (poll(&room, 1, 0))
        usleep(1000);
    usleep(300000);
    pthread_kill(thread, SIGUSR1);
    return pause();
}

static void a_profiled_host_may_exit_in_a_signal_handler(void **state) {
    (void)state;
#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
    SKIP_UNLESS(false, "a sanitizer objects to such an exit");
#endif
    assert_int_equal(host_run_self("handler", shell_path("pipe"), NULL), SIGUSR1);
}

static void note_component(void *user, const kiln_component *component) {
    assert_true(*component->purpose && *component->detail && *component->cure);
    if (strcmp(component->name, "compiler") == 0)
        *(int *)user += component->found && strstr(component->detail, "LLVM");
    if (strcmp(component->name, "libdevice") == 0)
        *(int *)user += !component->found && strstr(component->detail, "KILN_LIBDEVICE");
}

static void the_survey_says_what_is_missing(void **state) {
    (void)state;
    int as_expected = 0;
    setenv("KILN_LIBDEVICE", "/nowhere/libdevice.10.bc", 1);
    assert_ok(kiln_survey(note_component, &as_expected));
    unsetenv("KILN_LIBDEVICE");
    assert_int_equal(as_expected, 2);
}

static const struct {
    const char *mode;
    int (*run)(const char *argument);
} children[] = {
    {"llvm-first", with_llvm_first},
    {"llvm-second", with_llvm_second},
    {"comma", with_decimal_comma},
    {"late", ending_before_destroy},
    {"device", reporting_the_device},
    {"assemble", with_assembler},
    {"fork", forking_while_the_driver_assembles},
    {"handler", exiting_in_a_handler},
    {"last-thread", leaving_by_pthread_exit},
};

int main(int count, char **arguments) {
    for (uint32_t i = 0; count == 3 && i < LENGTH(children); i++)
        if (strcmp(arguments[1], children[i].mode) == 0)
            return children[i].run(arguments[2]);
    const struct CMUnitTest tests[] = {
        ON_CPU(a_child_can_compile_after_a_fork),
        ON_CPU(a_child_waits_for_no_lost_thread),
        ON_CPU(a_child_tunes_a_key_that_another_thread_was_tuning),
        ON_CPU(a_child_tunes_a_key_that_the_background_was_tuning),
        ON_BOTH(the_stated_stack_is_enough),
        cmocka_unit_test(a_hosts_own_llvm_meets_no_clash),
        ON_BOTH(a_decimal_comma_changes_nothing),
        ON_GPU(a_locale_that_nvrtc_changes_is_put_back),
        ON_GPU(a_late_destroy_is_quiet),
        ON_GPU(the_default_is_the_gpu_if_there_is_one),
        ON_GPU(a_child_is_told_why_it_has_no_gpu),
        ON_GPU(the_driver_can_assemble),
        ON_GPU(a_fork_never_waits_for_the_driver),
        cmocka_unit_test(a_profiler_keeps_no_process_alive),
        cmocka_unit_test(a_profiled_host_may_exit_in_a_signal_handler),
        cmocka_unit_test(the_survey_says_what_is_missing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
