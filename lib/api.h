/* What every public function does at its door. */
#ifndef LIB_API_H
#define LIB_API_H

#include "base/error.h"

/* Returns KILN_ERROR_ARGUMENT from the calling function if the pointer is NULL. */
#define REQUIRE(pointer)                               \
    do {                                               \
        if (!(pointer))                                \
            return api_null_error(__func__, #pointer); \
    } while (0)

kiln_status api_null_error(const char *function, const char *name);

/* Copies a struct that begins with its size, or zeroes `to` if `from` is NULL. An older caller's
 * missing fields become zero; a newer caller's are refused unless they are zero. */
kiln_status api_read_sized(void *to, size_t size, const void *from, const char *type);
#define READ_SIZED(type, to, from) api_read_sized(to, sizeof(type), from, #type)

/* A variable of the environment; NULL if it is unset or empty, or the process is setuid. */
const char *api_environment(const char *name);

#endif
