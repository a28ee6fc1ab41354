/* What libkiln asks of the C library and the driver: nothing in a warm launch, and nothing that it
 * fails to give back, whichever request is refused.
 *
 * This program defines the C library's functions itself, and watches the calls from libkiln. */
#include "test/support/host.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define CAN_WATCH false
#else
#define CAN_WATCH true
#endif

static uintptr_t kiln_start, kiln_end;
static atomic_long allocations, locks, comparisons;
static atomic_long doomed_allocation; /* the value of `allocations` that fails */
static void *_Atomic held[4096];      /* what libkiln has allocated and not freed */

#if CAN_WATCH
#define FROM_KILN() ((uintptr_t)__builtin_return_address(0) - kiln_start < kiln_end - kiln_start)
#define EXPORTED __attribute__((visibility("default")))

void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t size);
void __libc_free(void *memory);

static atomic_int held_end;

static void hold(void *memory) {
    for (int i = 0; memory && i < (int)LENGTH(held); i++) {
        if (atomic_compare_exchange_strong(&held[i], &(void *){NULL}, memory)) {
            for (int end = held_end; end <= i;)
                atomic_compare_exchange_strong(&held_end, &end, i + 1);
            return;
        }
    }
}

static void let_go(void *memory) {
    for (int i = 0; memory && i < held_end; i++)
        if (held[i] == memory)
            held[i] = NULL;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved */
EXPORTED void *calloc(size_t count, size_t size) {
    if (!FROM_KILN())
        return __libc_calloc(count, size);
    void *memory = ++allocations == doomed_allocation ? NULL : __libc_calloc(count, size);
    hold(memory);
    return memory;
}

EXPORTED void *realloc(void *old, size_t size) {
    if (!FROM_KILN())
        return __libc_realloc(old, size);
    if (++allocations == doomed_allocation)
        return NULL;
    let_go(old);
    void *memory = __libc_realloc(old, size);
    hold(memory);
    return memory;
}

EXPORTED void free(void *memory) {
    let_go(memory);
    __libc_free(memory);
}

EXPORTED int pthread_mutex_lock(pthread_mutex_t *mutex) {
    static int (*_Atomic real)(pthread_mutex_t *);
    if (!real)
        real = dlsym(RTLD_NEXT, "pthread_mutex_lock");
    locks += FROM_KILN();
    return real(mutex);
}

EXPORTED int strcmp(const char *a, const char *b) {
    comparisons += FROM_KILN();
    while (*a && *a == *b)
        a++, b++;
    return (unsigned char)*a - (unsigned char)*b;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
#endif

static int find_kiln(struct dl_phdr_info *object, size_t size, void *data) {
    (void)size, (void)data;
    for (int i = 0; strstr(object->dlpi_name, "libkiln.so") && i < object->dlpi_phnum; i++) {
        if (object->dlpi_phdr[i].p_flags & PF_X) {
            kiln_start = object->dlpi_addr + object->dlpi_phdr[i].p_vaddr;
            kiln_end = kiln_start + object->dlpi_phdr[i].p_memsz;
        }
    }
    return 0;
}

static const char tuned_source[] =
    "@triton.autotune([triton.Config({'BLOCK': 32}), triton.Config({'BLOCK': 64})], key=['n'])\n"
    "@triton.heuristics({'EVEN': lambda args: args['n'] % args['BLOCK'] == 0})\n"
    "@triton.jit(debug=True)\n"
    "def mark(out, n, pair, MODE: tl.constexpr, BLOCK: tl.constexpr, EVEN: tl.constexpr):\n"
    "    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)\n"
    "    assert n > 0\n"
    "    tl.store(out + i, pair[0] + pair[1], mask=None if EVEN else i < n)\n";

static void a_warm_launch_takes_nothing(void **state) {
    SKIP_UNLESS(CAN_WATCH, "a sanitizer owns the allocator");
    struct host *host = host_of(state);
    kiln_kernel *mark =
        host_kernel(host_module(host, tuned_source), "mark", "cdiv(n, BLOCK)", NULL);
    kiln_arg pair[] = {kiln_int(3), kiln_float(4)};
    kiln_arg args[] = {host_buffer(host, KILN_F32, 96, NULL), kiln_int(96), kiln_tuple(pair, 2),
                       kiln_string("fast")};
    kiln_launch_options options = {.size = sizeof options, .config = kiln_kernel_config(mark, 1)};
    assert_ok(kiln_launch(mark, NULL, args, 4));
    assert_ok(kiln_launch_with(mark, NULL, args, 4, &options));
    assert_true(allocations && locks && comparisons);

    const struct sim_control *sim = host_simulator();
    uint64_t driver_calls = sim ? sim->counters().calls : 0;
    allocations = locks = comparisons = 0;
    assert_ok(kiln_launch(mark, NULL, args, 4));
    assert_ok(kiln_launch_with(mark, NULL, args, 4, &options));
    assert_int_equal(allocations, 0);
    assert_int_equal(locks, 0);
    assert_int_equal(comparisons, 0);
    /* With no context current: get, push, launch and pop. */
    assert_true(!sim || sim->counters().calls - driver_calls == 2 * 4);
    assert_true(host_read_float(host, args[0], 95) == 7);
}

static void new_lengths_and_addresses_take_nothing(void **state) {
    SKIP_UNLESS(CAN_WATCH, "a sanitizer owns the allocator");
    struct host *host = host_of(state);
    kiln_kernel *add =
        host_kernel(host_load(host, "arguments.py"), "add", "cdiv(n, BLOCK)", "BLOCK=32");
    kiln_arg x = host_buffer(host, KILN_F32, 512, NULL);
    assert_ok(kiln_launch(add, NULL, ARGS(x, x, x, kiln_int(3))));
    allocations = locks = comparisons = 0;
    for (int n = 5; n < 100; n += 2) {
        kiln_arg y = kiln_buffer((float *)x.as.data + 4 * n, KILN_F32, n);
        assert_ok(kiln_launch(add, NULL, ARGS(x, x, y, kiln_int(n))));
    }
    assert_int_equal(allocations + locks + comparisons, 0);
}

/* Sweeps. */

static kiln_status run_guarded(kiln_runtime *runtime, void *out, int64_t *result) {
    kiln_kernel_options options = {.size = sizeof options, .grid = "1"};
    kiln_module *module;
    kiln_kernel *kernel;
    kiln_status status = kiln_module_load(runtime, "test/kernels/arguments.py", &module);
    if (status == KILN_OK)
        status = kiln_kernel_register(module, "guarded", &options, &kernel);
    if (status == KILN_OK)
        status = kiln_fill(runtime, NULL, out, 0, sizeof *result);
    if (status == KILN_OK)
        status = kiln_launch(kernel, NULL, ARGS(kiln_buffer(out, KILN_I64, 1), kiln_int(42)));
    return status == KILN_OK ? kiln_copy(runtime, NULL, result, out, sizeof *result) : status;
}

/* From a new runtime to a result, which must be right if there is one. The caller destroys. */
static kiln_status attempt(struct host *host, void *out, kiln_runtime **runtime) {
    int64_t result = 0;
    kiln_status status = kiln_runtime_create(&host->options, runtime);
    if (status == KILN_OK)
        status = run_guarded(*runtime, out, &result);
    assert_true(status == KILN_OK ? result == 42 : *kiln_last_error() != '\0');
    return status;
}

static int held_count(void) {
    int count = 0;
    for (uint32_t i = 0; i < LENGTH(held); i++)
        count += held[i] != NULL;
    return count;
}

static void any_allocation_may_fail(void **state) {
    SKIP_UNLESS(CAN_WATCH, "a sanitizer owns the allocator");
    struct host *host = host_of(state);
    void *out = host_buffer(host, KILN_I64, 1, NULL).as.data;
    kiln_runtime *runtime;
    assert_ok(attempt(host, out, &runtime));
    kiln_runtime_destroy(runtime);
    int baseline = held_count();

    for (int cold = 0; cold < 2; cold++) {
        for (long nth = 1, reached = 1; reached; nth++) {
            if (cold)
                assert_ok(kiln_cache_prune(host->runtime, 0));
            allocations = 0;
            doomed_allocation = nth;
            kiln_status status = attempt(host, out, &runtime);
            doomed_allocation = 0;
            reached = allocations >= nth;
            if (status != KILN_OK)
                assert_refused(status, KILN_ERROR_MEMORY, NULL);
            int64_t result = 0;
            if (status != KILN_OK && runtime)
                assert_true(run_guarded(runtime, out, &result) == KILN_OK && result == 42);
            kiln_runtime_destroy(runtime);
            assert_int_equal(held_count(), baseline);
        }
    }
}

static void any_driver_call_may_fail(void **state) {
    struct host *host = host_of(state);
    const struct sim_control *sim = host_simulator();
    SKIP_UNLESS(sim, "only the simulator fails on request");
    void *out = host_buffer(host, KILN_I64, 1, NULL).as.data;
    int (*set_context)(void *) = host_driver_function("cuCtxSetCurrent");
    assert_int_equal(set_context(kiln_runtime_describe(host->runtime)->context), 0);
    struct sim_counters before = sim->counters();
    int failures = 0;
    for (uint64_t nth = 1, waiting = false; !waiting; nth++) {
        assert_ok(kiln_cache_prune(host->runtime, 0));
        kiln_runtime *runtime;
        sim->fail_call(NULL, nth, 999);
        kiln_status status = attempt(host, out, &runtime);
        waiting = sim->fail_call(NULL, 0, 0);
        if (status != KILN_OK)
            assert_refused(status, KILN_ERROR_DRIVER, "(999)");
        failures += status != KILN_OK;
        kiln_runtime_destroy(runtime);
        assert_int_equal(sim->counters().live_modules, before.live_modules);
        assert_int_equal(sim->counters().live_allocations, before.live_allocations);
    }
    assert_int_equal(set_context(NULL), 0);
    assert_true(failures > 30);
}

int main(void) {
    dl_iterate_phdr(find_kiln, NULL);
    const struct CMUnitTest tests[] = {
        ON_GPU(a_warm_launch_takes_nothing),
        ON_GPU(new_lengths_and_addresses_take_nothing),
        ON_BOTH(any_allocation_may_fail),
        ON_GPU(any_driver_call_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
