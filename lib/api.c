/* The public functions that need no handle. */
#include "base/error.h"
#include "codegen/ir/type.h"

const char *kiln_last_error(void) {
    return error_message();
}

const char *kiln_status_name(kiln_status status) {
#define NAME(status) \
    case status:     \
        return #status
    switch (status) {
        NAME(KILN_OK);
        NAME(KILN_ERROR_ARGUMENT);
        NAME(KILN_ERROR_MEMORY);
        NAME(KILN_ERROR_NOT_FOUND);
        NAME(KILN_ERROR_SYNTAX);
        NAME(KILN_ERROR_COMPILE);
        NAME(KILN_ERROR_UNSUPPORTED);
        NAME(KILN_ERROR_RESOURCES);
        NAME(KILN_ERROR_LIMIT);
        NAME(KILN_ERROR_DRIVER);
        NAME(KILN_ERROR_ASSERT);
        NAME(KILN_ERROR_IO);
        NAME(KILN_ERROR_INTERNAL);
        NAME(KILN_ERROR_STATIC_ASSERT);
        NAME(KILN_ERROR_DEVICE_LOST);
        NAME(KILN_ERROR_FROZEN);
    case KILN_STATUS_MAX:
        break;
    }
#undef NAME
    return "an unknown status";
}

const char *kiln_version(void) {
    return KILN_VERSION;
}

const char *kiln_dtype_name(kiln_dtype dtype) {
    return kiln_dtype_size(dtype) ? ir_elems[dtype].name : NULL;
}

uint32_t kiln_dtype_size(kiln_dtype dtype) {
    return (unsigned)dtype <= KILN_F64 ? (uint32_t)ir_bytes((enum ir_elem)dtype) : 0;
}
