/* The public structs that begin with their own size, so that they can grow. */
#ifndef BASE_SIZED_H
#define BASE_SIZED_H

#include "base/error.h"

/* Copies a caller's struct into one of this build's size. Fields that an older caller lacks become
 * zero, as all do if `from` is NULL. A newer caller is refused if it sets a field unknown here. */
kiln_status sized_read(void *to, size_t size, const void *from, const char *type_name);

#define SIZED_READ(to, from, type) \
    sized_read((type *){to}, sizeof(type), (const type *){from}, #type)

/* The other way: fills as much of a caller's struct as it says it has, all but its size. */
kiln_status sized_write(void *to, const void *from, size_t size, const char *type_name);

#define SIZED_WRITE(to, from, type) \
    sized_write((type *){to}, (const type *){from}, sizeof(type), #type)

/* A flag that is ignored today could never be given a meaning. `known` has all those there are. */
kiln_status sized_check_flags(uint64_t flags, uint64_t known, const char *type_name);

#endif
