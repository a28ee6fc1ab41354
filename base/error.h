/* Errors: a status, and a message that belongs to the thread.
 *
 * There are two ways to report one. Code that holds locks, files or heap memory returns a status
 * from error_set. Code whose memory is all in arenas (the parser, the evaluator, the passes) calls
 * fail, which jumps to the nearest protect; the catcher owns the arenas, so clean-up is written
 * once. Never fail across a held lock or a frame of another library. */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include "kiln.h"

#include <stdarg.h>

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

enum {
    ERROR_MESSAGE_SIZE = 8192
};

/* Sets this thread's message and returns `status`. The arguments may include error_message(). */
kiln_status error_set(kiln_status status, const char *format, ...) PRINTF_LIKE(2);
kiln_status error_set_list(kiln_status status, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));
/* Unless `status` is KILN_OK, says where it happened: puts this and ": " before the message. */
kiln_status error_within(kiln_status status, const char *format, ...) PRINTF_LIKE(2);
kiln_status error_no_memory(void);
const char *error_message(void);

/* Runs `body` in the standard floating-point mode, and returns the status that it failed with, or
 * KILN_OK. Calls nest. */
kiln_status protect(void (*body)(void *data), void *data);

_Noreturn void fail(kiln_status status, const char *format, ...) PRINTF_LIKE(2);
/* Fails with the message that is already set. */
_Noreturn void fail_with(kiln_status status);
_Noreturn void fail_invariant(const char *condition, const char *file, int line);

/* Under protect: passes on the failure of a function that returns its status. */
static inline void or_fail(kiln_status status) {
    if (status != KILN_OK)
        fail_with(status);
}

/* An assertion that a guest can afford: under protect, it gives KILN_ERROR_INTERNAL. */
#define INVARIANT(condition) \
    ((condition) ? (void)0 : fail_invariant(#condition, __FILE__, __LINE__))

/* Returns from the calling function unless `call` gives KILN_OK. */
#define TRY(call)                        \
    do {                                 \
        kiln_status try_status = (call); \
        if (try_status != KILN_OK)       \
            return try_status;           \
    } while (0)

#endif
