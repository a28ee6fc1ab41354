/* What every public function does at its door. */
#ifndef LIB_API_H
#define LIB_API_H

#include "base/sized.h"

/* Returns KILN_ERROR_ARGUMENT from the calling function if the pointer is NULL. */
#define REQUIRE(pointer)                               \
    do {                                               \
        if (!(pointer))                                \
            return api_null_error(__func__, #pointer); \
    } while (0)

kiln_status api_null_error(const char *function, const char *name);

#endif
