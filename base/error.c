#include "base/error.h"

#include "base/floats.h"

#include <setjmp.h>
#include <stdio.h>
#include <string.h>

struct catcher {
    jmp_buf landing;
    volatile kiln_status status;
};

/* Plain thread-local storage needs no destructor, which keeps dlclose safe. The spare half lets a
 * new message quote the current one. */
static _Thread_local char messages[2][ERROR_MESSAGE_SIZE];
static _Thread_local struct catcher *innermost;

kiln_status error_set_list(kiln_status status, const char *format, va_list arguments) {
    vsnprintf(messages[1], ERROR_MESSAGE_SIZE, format, arguments);
    memcpy(messages[0], messages[1], strlen(messages[1]) + 1);
    return status;
}

kiln_status error_set(kiln_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    error_set_list(status, format, arguments);
    va_end(arguments);
    return status;
}

kiln_status error_within(kiln_status status, const char *format, ...) {
    if (status == KILN_OK)
        return KILN_OK;
    char place[ERROR_MESSAGE_SIZE / 4]; /* which leaves room for the reason */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(place, sizeof place, format, arguments);
    va_end(arguments);
    return error_set(status, "%s: %s", place, error_message());
}

kiln_status error_no_memory(void) {
    return error_set(KILN_ERROR_MEMORY, "out of memory");
}

const char *error_message(void) {
    return messages[0];
}

kiln_status protect(void (*body)(void *data), void *data) {
    struct catcher catcher;
    struct catcher *outer = innermost;
    catcher.status = KILN_OK;
    innermost = &catcher;
    struct float_mode mode;
    floats_enter(&mode);
    if (!setjmp(catcher.landing))
        body(data);
    floats_leave(&mode);
    innermost = outer;
    return catcher.status;
}

void fail_with(kiln_status status) {
    innermost->status = status;
    longjmp(innermost->landing, 1);
}

void fail(kiln_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    error_set_list(status, format, arguments);
    va_end(arguments);
    fail_with(status);
}

void fail_invariant(const char *condition, const char *file, int line) {
    fail(KILN_ERROR_INTERNAL, "internal error: %s does not hold at %s:%d", condition, file, line);
}
