#include "base/api.h"

#include "base/bits.h"

#include <inttypes.h>
#include <string.h>

enum {
    SIZED_UNIT = 8, /* every release's size is a multiple: any other would cut a field in two */
    SIZED_LARGEST = 4096
};

kiln_status api_null_error(const char *function, const char *name) {
    return error_set(KILN_ERROR_ARGUMENT, "%s: '%s' is NULL", function, name);
}

static kiln_status read_size(const void *callers, const char *type_name, uint32_t *given) {
    memcpy(given, callers, sizeof *given);
    if (!*given || *given > SIZED_LARGEST || *given % SIZED_UNIT != 0)
        return error_set(KILN_ERROR_ARGUMENT,
                         "%s.size is %u: set it to sizeof(%s), or to a smaller multiple of %d",
                         type_name, *given, type_name, SIZED_UNIT);
    return KILN_OK;
}

static void set_size(void *object, size_t size) {
    memcpy(object, &(uint32_t){(uint32_t)size}, sizeof(uint32_t));
}

kiln_status sized_read(void *to, size_t size, const void *from, const char *type_name) {
    memset(to, 0, size);
    uint32_t given = 0;
    if (from)
        TRY(read_size(from, type_name, &given));
    for (size_t i = size; i < given; i++)
        if (((const unsigned char *)from)[i])
            return error_set(KILN_ERROR_UNSUPPORTED,
                             "%s sets a field that this version of Kiln does not have", type_name);
    if (from)
        memcpy(to, from, MIN(size, given));
    set_size(to, size);
    return KILN_OK;
}

kiln_status sized_write(void *to, const void *from, size_t size, const char *type_name) {
    uint32_t given;
    TRY(read_size(to, type_name, &given));
    memset(to, 0, given);
    memcpy(to, from, MIN(size, given));
    set_size(to, MIN(size, given));
    return KILN_OK;
}

kiln_status sized_check_flags(uint64_t flags, uint64_t known, const char *type_name) {
    if (flags & ~known)
        return error_set(KILN_ERROR_ARGUMENT, "%s has unknown flags: %#" PRIx64, type_name,
                         flags & ~known);
    return KILN_OK;
}
