/* The public functions that need no handle. */
#include "base/bits.h"
#include "base/error.h"
#include "codegen/triton/language.h"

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
    return kiln_dtype_size(dtype) ? tl_dtype_spelling(dtype) : NULL;
}

uint32_t kiln_dtype_size(kiln_dtype dtype) {
    static const uint8_t sizes[] = {
        [KILN_BOOL] = 1, [KILN_I8] = 1,     [KILN_I16] = 2,    [KILN_I32] = 4,
        [KILN_I64] = 8,  [KILN_U8] = 1,     [KILN_U16] = 2,    [KILN_U32] = 4,
        [KILN_U64] = 8,  [KILN_F8E4M3] = 1, [KILN_F8E5M2] = 1, [KILN_F8E4B15] = 1,
        [KILN_F16] = 2,  [KILN_BF16] = 2,   [KILN_F32] = 4,    [KILN_F64] = 8,
    };
    return (unsigned)dtype < COUNT_OF(sizes) ? sizes[dtype] : 0;
}
