/* What libkiln asks of the C library and the driver in a warm launch: nothing but the launch.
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

#if CAN_WATCH
#define FROM_KILN() ((uintptr_t)__builtin_return_address(0) - kiln_start < kiln_end - kiln_start)
#define EXPORTED __attribute__((visibility("default")))

void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t size);

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved */
EXPORTED void *calloc(size_t count, size_t size) {
    allocations += FROM_KILN();
    return __libc_calloc(count, size);
}

EXPORTED void *realloc(void *old, size_t size) {
    allocations += FROM_KILN();
    return __libc_realloc(old, size);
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

int main(void) {
    dl_iterate_phdr(find_kiln, NULL);
    const struct CMUnitTest tests[] = {
        ON_GPU(a_warm_launch_takes_nothing),
        ON_GPU(new_lengths_and_addresses_take_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
