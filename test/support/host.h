/* What every API test needs of a host: a runtime on each device, memory, and plain assertions. */
#ifndef TEST_SUPPORT_HOST_H
#define TEST_SUPPORT_HOST_H

#include "kiln.h"
#include "test/sim/control.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>

#include <cmocka.h>

#define LENGTH(array) ((uint32_t)(sizeof(array) / sizeof((array)[0])))

/* Both show Kiln's message when they fail. `words` must be part of that message. */
#define assert_ok(call) host_expect(call, KILN_OK, NULL, __FILE__, __LINE__)
#define assert_refused(call, status, words) host_expect(call, status, words, __FILE__, __LINE__)
void host_expect(kiln_status got, kiln_status wanted, const char *words, const char *file,
                 int line);

#define SKIP_UNLESS(condition, reason)  \
    do {                                \
        if (!(condition)) {             \
            print_message(reason "\n"); \
            skip();                     \
        }                               \
    } while (0)

/* A test's state: a fresh runtime with an empty disk cache of its own. */
struct host {
    kiln_runtime_options options;
    kiln_runtime *runtime;
    char folder[256]; /* for the test's files */
    char cache[288];
    void *allocations[64];
    int allocation_count;
};

int host_on_cpu(void **state);
int host_on_gpu(void **state);
int host_tear_down(void **state);

#define ON_CPU(test) \
    { #test " on the CPU", test, host_on_cpu, host_tear_down, NULL }
#define ON_GPU(test) \
    { #test " on the GPU", test, host_on_gpu, host_tear_down, NULL }
#define ON_BOTH(test) ON_CPU(test), ON_GPU(test)

/* The host that a test starts with. It skips the test if the machine lacks the device. */
struct host *host_of(void **state);
/* The same, but it also skips the test if NVRTC is missing. */
struct host *host_with_nvrtc(void **state);
/* Frees the host's memory and makes its runtime anew from `options`, as a new process would. */
void host_restart(struct host *host);

/* The simulator's controls, or NULL if the driver is a real one or there is none. */
const struct sim_control *host_simulator(void);
/* A function of the CUDA driver's, by its symbol. */
void *host_driver_function(const char *symbol);
/* Calls a function of the driver's, which must succeed. */
#define CALL_DRIVER(symbol, parameters, ...) \
    assert_int_equal(((int(*) parameters)host_driver_function(symbol))(__VA_ARGS__), 0)

/* Loads Triton source, after the usual imports, which take its first two lines. */
kiln_module *host_module(struct host *host, const char *source);
/* Loads a file from test/kernels. */
kiln_module *host_load(struct host *host, const char *file);
/* Registers a kernel with a grid and, unless it is NULL, one config. */
kiln_kernel *host_kernel(kiln_module *module, const char *name, const char *grid,
                         const char *config);

/* A buffer on the device that lasts as long as the runtime; zeroed if `contents` is NULL. */
kiln_arg host_buffer(struct host *host, kiln_dtype dtype, int64_t count, const void *contents);
void host_read(struct host *host, kiln_arg buffer, void *contents);
/* One element of a buffer of KILN_I64 or KILN_F32. */
int64_t host_read_int(struct host *host, kiln_arg buffer, int64_t index);
float host_read_float(struct host *host, kiln_arg buffer, int64_t index);

/* Writes a file in the host's folder, and gives its path, which lasts until the next call. */
const char *host_write_file(struct host *host, const char *name, const char *text);

/* A kiln_writer. `text` points to a string on the heap, or to NULL, which this replaces. */
void host_keep_text(void *text, const void *bytes, uint64_t size);

/* Whether this process has mapped a file whose path holds `name`. */
bool host_has_mapped(const char *name);

/* How many events of a kind there have been in this process since the test began. */
int host_event_count(kiln_event_kind kind);

/* Runs this program again with `mode` and `argument` as its arguments, and gives its exit status.
 * `variables` is "NAME=value" strings to add to its environment, ending with NULL, or is NULL. */
int host_run_self(const char *mode, const char *argument, const char *const *variables);

#define ARGS(...) (const kiln_arg[]){__VA_ARGS__}, LENGTH(((const kiln_arg[]){__VA_ARGS__}))

#endif
