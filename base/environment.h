/* The process's environment, as far as a guest may trust it. */
#ifndef BASE_ENVIRONMENT_H
#define BASE_ENVIRONMENT_H

#include <stdlib.h>

/* NULL if the variable is unset or empty, or the process is setuid. */
static inline const char *environment_value(const char *name) {
    const char *value = secure_getenv(name);
    return value && *value ? value : NULL;
}

#endif
