/* Kiln: an embedded JIT runtime for Triton and CUDA C++ kernels. */
#ifndef KILN_H
#define KILN_H

typedef enum kiln_status {
    KILN_OK = 0,
    KILN_ERROR_ARGUMENT = 1,      /* The caller passed something that the call cannot accept. */
    KILN_ERROR_MEMORY = 2,        /* Host or device memory ran out. */
    KILN_ERROR_NOT_FOUND = 3,     /* No such file, kernel, parameter or device. */
    KILN_ERROR_SYNTAX = 4,        /* The source does not parse. */
    KILN_ERROR_COMPILE = 5,       /* The source parses, but breaks a rule of its language. */
    KILN_ERROR_UNSUPPORTED = 6,   /* Valid, but not on this target or in this version. */
    KILN_ERROR_RESOURCES = 7,     /* A config needs more than the device has. */
    KILN_ERROR_LIMIT = 8,         /* The input is past one of Kiln's stated limits. */
    KILN_ERROR_DRIVER = 9,        /* The CUDA driver, or another library, failed or is missing. */
    KILN_ERROR_ASSERT = 10,       /* A kernel's device_assert failed. */
    KILN_ERROR_IO = 11,           /* A file could not be read or written. */
    KILN_ERROR_INTERNAL = 12,     /* A fault in Kiln: please report it. */
    KILN_ERROR_STATIC_ASSERT = 13 /* A kernel's static_assert failed for this config. */
} kiln_status;

typedef enum kiln_dtype {
    KILN_BOOL = 1, /* Triton's int1: one byte in memory */
    KILN_I8 = 2,
    KILN_I16 = 3,
    KILN_I32 = 4,
    KILN_I64 = 5,
    KILN_U8 = 6,
    KILN_U16 = 7,
    KILN_U32 = 8,
    KILN_U64 = 9,
    KILN_F8E4M3 = 10, /* float8e4nv */
    KILN_F8E5M2 = 11, /* float8e5 */
    KILN_F8E4B15 = 12,
    KILN_F16 = 13,
    KILN_BF16 = 14,
    KILN_F32 = 15,
    KILN_F64 = 16
} kiln_dtype;

#endif
