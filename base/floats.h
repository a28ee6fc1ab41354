/* The thread's floating-point mode. A host may round another way, flush subnormals or trap, but
 * what Kiln computes must not depend on that: some of it is stored, and shared with other hosts.
 *
 * Kiln's threads start in the standard mode, and protect() runs its body in it. Any other code that
 * computes with floats on a caller's thread asks for it here, except that a launch saves the time
 * when it narrows an argument. */
#ifndef BASE_FLOATS_H
#define BASE_FLOATS_H

#include <fenv.h>
#include <stdbool.h>

/* It is cheap enough for a launch. Where there is no cheap way to know, it says no. */
static inline bool floats_are_standard(void) {
#ifdef __x86_64__
    const unsigned flags = 0x3f;
    const unsigned standard = 0x1f80;
    return (__builtin_ia32_stmxcsr() & ~flags) == standard;
#else
    return false;
#endif
}

struct float_mode {
    bool was_standard;
    fenv_t hosts;
};

/* A compiler may move arithmetic past these two. So what lies between them must be a call that it
 * cannot see into, or work on volatile variables. */
static inline void floats_enter(struct float_mode *mode) {
    mode->was_standard = floats_are_standard();
    if (!mode->was_standard) {
        fegetenv(&mode->hosts);
        fesetenv(FE_DFL_ENV);
    }
}

static inline void floats_leave(const struct float_mode *mode) {
    if (!mode->was_standard)
        fesetenv(&mode->hosts);
}

#endif
