/* The types of a kernel's parameters: how C++ spells them, and what the compiler says they are. */
#ifndef CODEGEN_NVRTC_TYPES_H
#define CODEGEN_NVRTC_TYPES_H

#include "base/text.h"

#include <stdint.h>

struct cu_type {
    enum cu_form {
        CU_UNKNOWN, /* until it is compiled */
        CU_SCALAR,
        CU_POINTER,
        CU_RECORD,  /* a struct, by value */
        CU_INTEGER, /* PTX's .u32 or .s32: of either sign, and if 64 bits wide, perhaps an address
                     */
        CU_BITS     /* PTX's .b32: that, or a float */
    } form;
    kiln_dtype dtype; /* a scalar's, or what a pointer points to; 0 for anything else */
    uint32_t size;
    bool is_const;       /* what a pointer points to */
    bool hides_pointers; /* it, or what it points to, may hold addresses */
};

/* From words with one space between them, such as "unsigned int"; 0 if it is not built in. */
kiln_dtype cu_dtype_named(const char *spelling);
/* NULL if C++ has no such type. */
const char *cu_dtype_spelling(kiln_dtype dtype);

/* Typedefs, macros and templates hide types from all but a compiler. So the source gains a template
 * whose instance for a kernel has the facts in its mangled name. */
void cu_probe_append(struct text *source);
const char *cu_probe_expression(struct arena *arena, const char *kernel);

struct cu_types {
    VECTOR(struct cu_type) list;
};

struct cu_types cu_probe_read(struct arena *arena, const char *mangled);

#endif
