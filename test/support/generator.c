#include "test/support/generator_state.h"

#include <assert.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

const kiln_dtype generator_inputs[GENERATOR_INPUTS] = {
    KILN_BOOL, KILN_I8,     KILN_I16,    KILN_I32, KILN_I64,  KILN_U8,  KILN_U16, KILN_U32,
    KILN_U64,  KILN_F8E4M3, KILN_F8E5M2, KILN_F16, KILN_BF16, KILN_F32, KILN_F64};

static const struct {
    const char *type, *input;
} spellings[] = {
    [KILN_BOOL] = {"tl.int1", "i1"},         [KILN_I8] = {"tl.int8", "i8"},
    [KILN_I16] = {"tl.int16", "i16"},        [KILN_I32] = {"tl.int32", "i32"},
    [KILN_I64] = {"tl.int64", "i64"},        [KILN_U8] = {"tl.uint8", "u8"},
    [KILN_U16] = {"tl.uint16", "u16"},       [KILN_U32] = {"tl.uint32", "u32"},
    [KILN_U64] = {"tl.uint64", "u64"},       [KILN_F8E4M3] = {"tl.float8e4nv", "e4m3"},
    [KILN_F8E5M2] = {"tl.float8e5", "e5m2"}, [KILN_F16] = {"tl.float16", "f16"},
    [KILN_BF16] = {"tl.bfloat16", "bf16"},   [KILN_F32] = {"tl.float32", "f32"},
    [KILN_F64] = {"tl.float64", "f64"},
};

static const char preamble[] = "import triton\n"
                               "import triton.language as tl\n\n"
                               "@triton.jit\n"
                               "def sum_and_least(a, b, c, d):\n"
                               "    return a + c, tl.minimum(b, d)\n\n"
                               "@triton.jit\n"
                               "def compose(a, b, c, d):\n"
                               "    return a * c, b * c + d\n\n";

uint64_t next_random(uint64_t *state) {
    uint64_t z = *state += 0x9e3779b97f4a7c15U;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9U;
    z = (z ^ z >> 27) * 0x94d049bb133111ebU;
    return z ^ z >> 31;
}

int below(struct generator *g, int limit) {
    return (int)(next_random(&g->random) % (uint64_t)limit);
}

bool one_in(struct generator *g, int odds) {
    return below(g, odds) == 0;
}

const char *text(struct generator *g, const char *format, ...) {
    assert(g->string_count < MAX_STRINGS);
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&g->strings[g->string_count], format, arguments) < 0)
        abort();
    va_end(arguments);
    return g->strings[g->string_count++];
}

void line(struct generator *g, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fprintf(g->body, "%*s", 4 * g->depth, "");
    vfprintf(g->body, format, arguments);
    fputc('\n', g->body);
    va_end(arguments);
}

const char *type_text(kiln_dtype dtype) {
    return spellings[dtype].type;
}

const char *input_name(kiln_dtype dtype) {
    return spellings[dtype].input;
}

kiln_dtype any_integer_type(struct generator *g) {
    return ONE_OF(g, kiln_dtype, KILN_I8, KILN_I16, KILN_I32, KILN_I32, KILN_I32, KILN_I64, KILN_U8,
                  KILN_U16, KILN_U32, KILN_U64);
}

kiln_dtype any_type(struct generator *g) {
    if (one_in(g, 2))
        return any_integer_type(g);
    return ONE_OF(g, kiln_dtype, KILN_BOOL, KILN_F16, KILN_BF16, KILN_F32, KILN_F32, KILN_F64);
}

int element_count(struct shape shape) {
    int count = 1;
    for (int axis = 0; axis < shape.rank; axis++)
        count *= shape.sizes[axis];
    return count;
}

struct shape shape_of_bits(struct generator *g, int bits) {
    struct shape shape = {ONE_OF(g, int, 1, 1, 2, 2, 2, 2, 3, 3, 4), {1, 1, 1, 1}};
    while (bits) {
        int taken = 1 + below(g, bits < 3 ? bits : 3);
        shape.sizes[below(g, shape.rank)] <<= taken;
        bits -= taken;
    }
    return shape;
}

struct shape any_shape(struct generator *g) {
    return shape_of_bits(g, one_in(g, 8) ? below(g, MAX_TILE_BITS) : 3 + below(g, 7));
}

const char *shape_text(struct generator *g, struct shape shape) {
    const char *sizes = "";
    for (int axis = 0; axis < shape.rank; axis++)
        sizes = text(g, "%s%s%d", sizes, axis ? ", " : "", shape.sizes[axis]);
    return text(g, "[%s]", sizes);
}

const char *axis_range(struct generator *g, struct shape shape, int axis) {
    const char *range = text(g, "tl.arange(0, %d)", shape.sizes[axis]);
    if (shape.rank == 1)
        return range;
    for (int i = 0; i < shape.rank; i++)
        range = text(g, "%s%s%s", range, i ? ", " : "[", i == axis ? ":" : "None");
    return text(g, "%s]", range);
}

const char *new_name(struct generator *g) {
    return text(g, "v%d", g->name_count++);
}

struct value *declare(struct generator *g, const char *name, kiln_dtype dtype, struct shape shape) {
    assert(g->value_count < MAX_VALUES);
    g->values[g->value_count] = (struct value){name, dtype, shape, false};
    return &g->values[g->value_count++];
}

struct value *define(struct generator *g, kiln_dtype dtype, struct shape shape,
                     const char *expression) {
    const char *name = new_name(g);
    line(g, "%s = (%s).to(%s)", name, expression, type_text(dtype));
    return declare(g, name, dtype, shape);
}

struct value *any_value(struct generator *g) {
    struct value *value = &g->values[g->value_count - 1];
    if (value->used || one_in(g, 3))
        for (int tries = 0; tries < 3 && (tries == 0 || value->used); tries++)
            value = &g->values[below(g, g->value_count)];
    value->used = true;
    return value;
}

struct value *any_tile(struct generator *g) {
    for (int tries = 0; tries < 4; tries++) {
        struct value *value = any_value(g);
        if (value->shape.rank)
            return value;
        value->used = false;
    }
    kiln_dtype dtype = any_type(g);
    return load_tile(g, dtype, any_shape(g));
}

const char *as_type(struct generator *g, struct value *value, kiln_dtype dtype) {
    value->used = true;
    if (value->dtype == dtype)
        return value->name;
    if (!dtype_is_float(value->dtype) || dtype_is_float(dtype) || dtype == KILN_BOOL)
        return text(g, "%s.to(%s)", value->name, type_text(dtype));
    return text(g, "tl.minimum(tl.maximum(%s, %s), 120.0).to(%s)", value->name,
                dtype_is_signed(dtype) ? "-120.0" : "0.0", type_text(dtype));
}

static bool broadcasts_to(struct shape from, struct shape to) {
    if (from.rank && from.rank != to.rank)
        return false;
    for (int axis = 0; axis < from.rank; axis++)
        if (from.sizes[axis] != 1 && from.sizes[axis] != to.sizes[axis])
            return false;
    return true;
}

static const char *stretched(struct generator *g, const char *expression, struct shape from,
                             struct shape to) {
    if (from.rank == to.rank && element_count(from) == element_count(to))
        return expression;
    return text(g, "tl.broadcast_to(%s, %s)", expression, shape_text(g, to));
}

const char *operand(struct generator *g, kiln_dtype dtype, struct shape shape) {
    for (int tries = 0; tries < 6; tries++) {
        struct value *value = &g->values[below(g, g->value_count)];
        if (broadcasts_to(value->shape, shape) && (value->shape.rank || one_in(g, 4)))
            return stretched(g, as_type(g, value, dtype), value->shape, shape);
        if (value->shape.rank && shape.rank && element_count(value->shape) == element_count(shape))
            return text(g, "tl.reshape(%s, %s)", as_type(g, value, dtype), shape_text(g, shape));
    }
    struct shape smaller = shape;
    for (int axis = 0; axis < shape.rank; axis++)
        if (one_in(g, 4))
            smaller.sizes[axis] = 1;
    return stretched(g, as_type(g, load_tile(g, dtype, smaller), dtype), smaller, shape);
}

const char *new_output(struct generator *g, kiln_dtype dtype, int count) {
    assert(g->kernel.output_count < GENERATOR_MAX_OUTPUTS);
    g->kernel.outputs[g->kernel.output_count].dtype = dtype;
    g->kernel.outputs[g->kernel.output_count].count = count;
    return text(g, "out%d", g->kernel.output_count++);
}

static void choose_launch(struct generator *g) {
    struct generated *kernel = &g->kernel;
    kernel->grid[0] = 1 + below(g, 3);
    kernel->grid[1] = one_in(g, 4) ? 2 : 1;
    kernel->num_warps = ONE_OF(g, int, 1, 2, 4, 4, 8);
    kernel->num_stages = 1 + below(g, 4);
    kernel->misaligned = one_in(g, 5);
    kernel->scalars[0] = ONE_OF(g, int, 1, 3, 16, 21, 48, 100, 256, 1000);
    kernel->scalars[1] = ONE_OF(g, int, -1000, -64, -7, 0, 5, 32);
    kernel->scalars[2] = ONE_OF(g, int, 1, 1, 2, 3);
    kernel->scalars[3] = ONE_OF(g, int, -1, 0, 2, 2, 3, 3, 5);
}

static char *whole_source(struct generator *g, const char *body) {
    const char *parameters = "";
    for (int i = 0; i < GENERATOR_INPUTS; i++)
        parameters = text(g, "%s%s, ", parameters, input_name(generator_inputs[i]));
    parameters = text(g, "%slength, shift, stride, trips", parameters);
    for (int i = 0; i < g->kernel.output_count; i++)
        parameters = text(g, "%s, out%d", parameters, i);
    return strdup(text(g, "%s@triton.jit\ndef generated(%s):\n%s", preamble, parameters, body));
}

struct generated generate_kernel(uint64_t seed, int steps) {
    struct generator *g = calloc(1, sizeof *g);
    char *body;
    size_t size;
    if (!g || !(g->body = open_memstream(&body, &size)))
        abort();
    g->random = seed;
    g->depth = 1;
    g->counter = "pid";
    choose_launch(g);
    line(g, "pid = tl.program_id(0) + tl.program_id(1) * tl.num_programs(0)");
    declare(g, "pid", KILN_I32, (struct shape){0})->used = true;
    kiln_dtype dtype = any_type(g);
    load_tile(g, dtype, any_shape(g));
    int length = 3 + below(g, GENERATOR_MAX_STEPS - 2);
    for (int i = 0; i < length && i < steps; i++)
        random_step(g);
    for (int i = g->value_count - 1; i >= 0; i--)
        if (!g->values[i].used && g->kernel.output_count < GENERATOR_MAX_OUTPUTS)
            store_value(g, &g->values[i]);
    fclose(g->body);

    struct generated kernel = g->kernel;
    kernel.source = whole_source(g, body);
    free(body);
    for (int i = 0; i < g->string_count; i++)
        free(g->strings[i]);
    free(g);
    return kernel;
}
