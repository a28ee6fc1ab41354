/* What every public function does at its door: it checks pointers and flags, and copies the structs
 * that begin with their own size, so that they can grow. */
#ifndef BASE_API_H
#define BASE_API_H

#include "base/error.h"

/* Returns KILN_ERROR_ARGUMENT from the calling function if the pointer is NULL. */
#define REQUIRE(pointer)                               \
    do {                                               \
        if (!(pointer))                                \
            return api_null_error(__func__, #pointer); \
    } while (0)

kiln_status api_null_error(const char *function, const char *name);

/* Copies a caller's struct into one of this build's size. Fields that an older caller lacks become
 * zero, as all do if `from` is NULL. A newer caller is refused if it sets a field unknown here. */
kiln_status sized_read(void *to, size_t size, const void *from, const char *type_name);

#define SIZED_READ(to, from, type) \
    sized_read((type *){to}, sizeof(type), (const type *){from}, #type)

/* The other way: fills as much of a caller's struct as it says it has. A newer caller finds
 * zeros in the fields unknown here, and a size that leaves them out. */
kiln_status sized_write(void *to, const void *from, size_t size, const char *type_name);

#define SIZED_WRITE(to, from, type) \
    sized_write((type *){to}, (const type *){from}, sizeof(type), #type)

/* A flag that is ignored today could never be given a meaning. `known` has all those there are. */
kiln_status sized_check_flags(uint64_t flags, uint64_t known, const char *type_name);

#endif
