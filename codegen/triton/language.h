/* triton.language, as the rest of the library sees it: its modules, and those of its values that
 * also live outside kernels. signature.h turns a kernel into IR. */
#ifndef CODEGEN_TRITON_LANGUAGE_H
#define CODEGEN_TRITON_LANGUAGE_H

#include "codegen/python/eval.h"

/* Defines triton.language with all that is below it, and Inductor's triton_helpers. Their code
 * needs triton.jit, triton.constexpr_function and triton.next_power_of_2. */
void tl_install(struct py *py);

/* ---- Jit functions ---- */

struct tl_jit {
    struct py_value *function; /* a PY_FUNCTION */
    struct py_value *options;  /* a dict of the decorator's keywords, or NULL */
};

/* What @triton.jit makes of a function. Raises TypeError for anything else. */
struct py_value *tl_jit_value(struct py *py, struct py_value *function, struct py_value *options);
/* NULL if the value is no jit function. */
const struct tl_jit *tl_as_jit(const struct py_value *value);
/* What @triton.constexpr_function makes of a callable: kernels may call it, as plain Python. */
struct py_value *tl_constexpr_function(struct py *py, struct py_value *function);

/* ---- Element types ---- */

/* tl.float32 for KILN_F32. The value is static. */
struct py_value *tl_dtype_value(kiln_dtype dtype);
/* 0 if the value is no dtype, or is a pointer or block type. */
kiln_dtype tl_as_dtype(const struct py_value *value);
/* What a pointer type points to; 0 if the value is no pointer type. */
kiln_dtype tl_as_pointee(const struct py_value *value);
/* From its name in a Triton signature ("fp32", "i1", "u8", "fp8e4nv"); 0 for no such name. */
kiln_dtype tl_dtype_parse(const char *spelling);

/* ---- Constants ----
 *
 * py_unwrap gives the v of tl.constexpr(v). */

/* Whether the value is the class tl.constexpr itself, as in an annotation. */
bool tl_is_constexpr_class(const struct py_value *value);
/* Whether it is tl.const, the annotation of a pointer that is only read. */
bool tl_is_const_class(const struct py_value *value);

#endif
