/* The math functions: all of libdevice, one row for each overload. The rows are in math_list.h.
 *
 * Both libraries hold a copy of the table, so compare rows by `index`, never by address. */
#ifndef CODEGEN_IR_MATH_H
#define CODEGEN_IR_MATH_H

#include "kiln.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    MATH_MAX_OPERANDS = 4
};

enum math_rounding {
    MATH_NEAREST,
    MATH_TOWARD_ZERO,
    MATH_DOWN,
    MATH_UP
};

/* Names are arrays, not pointers, so that the table needs no relocation. */
struct math_function {
    char name[20];   /* in triton.language.extra.libdevice: "exp" */
    char symbol[24]; /* in libdevice: "__nv_expf" */
    uint16_t index;  /* in the table */
    uint8_t result;  /* a kiln_dtype, as the symbol returns it */
    bool is_test;    /* the language compares the result with zero, and gives int1 */
    uint8_t rounding;
    uint8_t operand_count;
    uint8_t operands[MATH_MAX_OPERANDS]; /* kiln_dtypes */
};

extern const struct math_function math_functions[];
extern const int math_function_count;

/* The overload that takes exactly these types, or NULL. */
const struct math_function *math_find(const char *name, const kiln_dtype *operands, int count);

/* The first overload of `name`, or NULL; and the one after `function`, or NULL. */
const struct math_function *math_first_overload(const char *name);
const struct math_function *math_next_overload(const struct math_function *function);

/* The row of a libdevice symbol, or NULL. */
const struct math_function *math_find_symbol(const char *symbol);

#endif
