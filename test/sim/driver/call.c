/* The lock, the checks that every call makes, and the controls that tests reach into them with. */
#include "test/sim/driver/driver.h"

#include <pthread.h>
#include <stdio.h>

struct driver driver;
atomic_bool execution_off;
_Thread_local struct thread this_thread;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static struct {
    char function[64]; /* empty for any */
    uint64_t countdown;
    CUresult status;
} planned_failure;

static void lock(void) {
    pthread_mutex_lock(&mutex);
}

static void unlock(void) {
    pthread_mutex_unlock(&mutex);
}

static void after_fork_in_child(void) {
    driver.forked = driver.initialized;
    unlock();
}

/* Kiln would otherwise assemble with nvJitLink, and the simulator cannot run a real cubin. */
__attribute__((constructor)) static void on_load(void) {
    setenv("KILN_ASSEMBLER", "driver", 0);
    pthread_atfork(lock, unlock, after_fork_in_child);
}

bool is_symbol_of(const char *symbol, const char *name) {
    size_t length = strcspn(symbol, "_");
    return strncmp(symbol, name, length) == 0 && name[length] == '\0';
}

CUresult refuse(CUresult status, const char *format, ...) {
    struct message *message = &this_thread.message;
    message->length = 0;
    message_add(message, "%s: ", this_thread.function);
    va_list arguments;
    va_start(arguments, format);
    message_vadd(message, format, arguments);
    va_end(arguments);
    if (driver.verbose)
        fprintf(stderr, "simulator: error %d from %s\n", status, message->text);
    return status;
}

static bool is_due_to_fail(const char *function) {
    if (!planned_failure.countdown)
        return false;
    if (*planned_failure.function && !is_symbol_of(function, planned_failure.function))
        return false;
    return --planned_failure.countdown == 0;
}

CUresult call_enter(const char *function, unsigned needs) {
    if (this_thread.call_depth++ == 0) {
        lock();
        this_thread.function = function;
        driver.counters.calls++;
        if (is_due_to_fail(function))
            return refuse(planned_failure.status, "failed at a test's request");
    }
    if (this_thread.in_host_function)
        return refuse(CUDA_ERROR_NOT_PERMITTED, "a host function must not call the driver");
    if (needs & NEEDS_INIT && (!driver.initialized || driver.forked))
        return refuse(CUDA_ERROR_NOT_INITIALIZED, "%s",
                      driver.forked ? "this process was forked after cuInit"
                                    : "no cuInit came first");
    if ((needs & NEEDS_CONTEXT) == NEEDS_CONTEXT)
        TRY(check_context(current_context()));
    return needs & UNSAFE_IN_CAPTURE ? check_unsafe_call() : CUDA_SUCCESS;
}

void call_leave(const CUresult *entered) {
    (void)entered;
    if (--this_thread.call_depth == 0)
        unlock();
}

void call_host(void (*function)(void *), void *data) {
    unsigned depth = this_thread.call_depth;
    this_thread.call_depth = 0;
    this_thread.in_host_function = true;
    unlock();
    function(data);
    lock();
    this_thread.in_host_function = false;
    this_thread.call_depth = depth;
}

static struct sim_counters counters(void) {
    lock();
    struct sim_counters now = driver.counters;
    struct heap_usage usage = heap_usage(ANY_DEVICE);
    now.live_allocations = usage.allocations;
    now.live_bytes = usage.bytes;
    EACH (entry, driver.objects) {
        enum object_kind kind = (*entry)->kind;
        now.live_contexts += kind == OBJECT_CONTEXT && ((struct context *)*entry)->alive;
        now.live_modules += kind == OBJECT_MODULE;
        now.live_streams += kind == OBJECT_STREAM && !((struct stream *)*entry)->owner;
        now.live_events += kind == OBJECT_EVENT;
    }
    unlock();
    return now;
}

static struct sim_launch last_launch(void) {
    lock();
    struct sim_launch launch = driver.last_launch;
    unlock();
    return launch;
}

static const char *last_message(void) {
    return this_thread.message.text;
}

static bool fail_call(const char *function, uint64_t nth, int status) {
    lock();
    bool was_waiting = planned_failure.countdown > 0;
    snprintf(planned_failure.function, sizeof planned_failure.function, "%s",
             function ? function : "");
    planned_failure.countdown = nth;
    planned_failure.status = status;
    unlock();
    return was_waiting;
}

static void set_execution(bool on) {
    execution_off = !on;
}

static void set_memory(uint64_t bytes) {
    lock();
    driver.memory_bytes = bytes;
    unlock();
}

static void recover(void) {
    lock();
    for (int i = 0; i < MAX_DEVICES; i++)
        driver.devices[i].fault = CUDA_SUCCESS;
    unlock();
}

SIM_EXPORT const struct sim_control sim_control = {
    .counters = counters,
    .last_launch = last_launch,
    .last_message = last_message,
    .fail_call = fail_call,
    .set_execution = set_execution,
    .set_memory = set_memory,
    .recover = recover,
};
