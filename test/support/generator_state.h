/* What the generator's files share: generator.c keeps the values and writes the kernel around
 * them, and the others have one function for each kind of statement. */
#ifndef TEST_SUPPORT_GENERATOR_STATE_H
#define TEST_SUPPORT_GENERATOR_STATE_H

#include "base/dtype.h"
#include "test/support/generator.h"

#include <stdio.h>

enum {
    MAX_AXES = 4,
    MAX_TILE_BITS = 12,
    MAX_VALUES = 512,
    MAX_STRINGS = 8192
};

struct shape {
    int rank;
    int sizes[MAX_AXES];
};

struct value {
    const char *name;
    kiln_dtype dtype; /* never an fp8 */
    struct shape shape;
    bool used;
};

struct generator {
    uint64_t random;
    struct generated kernel;
    FILE *body;
    int depth; /* of indentation */
    int name_count;
    const char *counter; /* a scalar that changes from trip to trip, or program to program */
    struct value values[MAX_VALUES]; /* those in scope */
    int value_count;
    char *strings[MAX_STRINGS];
    int string_count;
};

/* Calls that draw random numbers are never two arguments of one call, whose order C leaves open. */
int below(struct generator *g, int limit);
bool one_in(struct generator *g, int odds);
#define ONE_OF(g, type, ...) \
    ((type[]){__VA_ARGS__})[below(g, (int)(sizeof((type[]){__VA_ARGS__}) / sizeof(type)))]
#define WORD(g, ...) ONE_OF(g, const char *, __VA_ARGS__)

const char *text(struct generator *g, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void line(struct generator *g, const char *format, ...) __attribute__((format(printf, 2, 3)));

const char *type_text(kiln_dtype dtype);
const char *input_name(kiln_dtype dtype);
kiln_dtype any_integer_type(struct generator *g);
kiln_dtype any_type(struct generator *g);

int element_count(struct shape shape);
struct shape shape_of_bits(struct generator *g, int bits);
struct shape any_shape(struct generator *g);
const char *shape_text(struct generator *g, struct shape shape);
/* 0, 1, 2... along one axis of the shape. */
const char *axis_range(struct generator *g, struct shape shape, int axis);

const char *new_name(struct generator *g);
struct value *declare(struct generator *g, const char *name, kiln_dtype dtype, struct shape shape);
/* Writes `name = (expression).to(dtype)`. */
struct value *define(struct generator *g, kiln_dtype dtype, struct shape shape,
                     const char *expression);
/* A value in scope, most often one that nothing has used yet. */
struct value *any_value(struct generator *g);
struct value *any_tile(struct generator *g);
/* An expression for the value in another type, defined for all that it may hold. */
const char *as_type(struct generator *g, struct value *value, kiln_dtype dtype);
/* An expression of exactly this type and shape, made from what is in scope where that can be. */
const char *operand(struct generator *g, kiln_dtype dtype, struct shape shape);
const char *new_output(struct generator *g, kiln_dtype dtype, int count);

struct value *load_tile(struct generator *g, kiln_dtype dtype, struct shape shape);
void store_value(struct generator *g, struct value *value);
struct shape with_axis(struct shape shape, int axis, int size);
/* An expression, from -3 to 4, made from one of integers. */
const char *small_whole(struct generator *g, const char *integers, kiln_dtype dtype);
void step_dot(struct generator *g);
void step_dot_loop(struct generator *g);
void random_step(struct generator *g);

#endif
