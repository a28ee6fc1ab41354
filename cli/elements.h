/* The element types of a case's buffers, and their values in memory. The command converts floats
 * by itself, so that a check does not share a mistake with the library that it checks. */
#ifndef CLI_ELEMENTS_H
#define CLI_ELEMENTS_H

#include <kiln.h>

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct element_type {
    const char *name; /* as in a Triton signature */
    kiln_dtype dtype;
    int size;
    enum {
        ELEMENT_BOOL,
        ELEMENT_SIGNED,
        ELEMENT_UNSIGNED,
        ELEMENT_FLOAT
    } kind;
    int mantissa_bits; /* of a float narrower than fp32 */
    bool lacks_infinity;
};

/* A value in the widest type of its kind. A u64 is held as the i64 of the same bits. */
union number {
    int64_t integer;
    double real;
};

/* NULL if there is no such type. */
const struct element_type *element_type_named(const char *name);
/* The same, or by its name in triton.language. */
const struct element_type *element_type_spelled(const char *name);
const struct element_type *element_type_of(kiln_dtype dtype);

/* Integers wrap. Floats round to nearest even: first to fp32, unless the type is fp64. */
void elements_store(const struct element_type *type, void *elements, const union number *values,
                    size_t count);
void elements_load(const struct element_type *type, const void *elements, union number *values,
                   size_t count);

#endif
