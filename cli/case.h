/* Case files: one call of a kernel, with its inputs and the results that it must give.
 * docs/cases.md describes the format. */
#ifndef CLI_CASE_H
#define CLI_CASE_H

#include "cli/elements.h"

#include <jansson.h>

/* What a buffer holds before the call: `values` repeated, the `bytes` of a file, or else a hash of
 * each index scaled from `low` to `high`. */
struct contents {
    const struct element_type *type;
    int64_t count;
    uint32_t position; /* among the case's arguments, which seeds the hash */
    const union number *values;
    size_t value_count;
    const char *bytes;
    union number low, high;
};

/* What a buffer holds afterwards. The samples are read once the buffer's type is known. */
struct expectation {
    const char *name;
    const json_t *samples;
    double rtol, atol, sum_abs, sum_rtol;
    int64_t nonfinite;
};

struct case_arg {
    const char *name;
    kiln_arg value;           /* a buffer's has no address yet */
    struct contents contents; /* its type is NULL unless this is a buffer */
    int64_t offset;           /* in elements, from the start of the allocation */
    const struct case_arg
        *owner; /* of that allocation: this very buffer, unless it is `beside` one */
    const struct case_arg **items; /* a tuple's */
    bool is_item;                  /* of a tuple, and so no argument itself */
    bool unchecked;                /* the case calls it scratch */
};

struct test_case {
    const char *source, *kernel; /* `source` is a path from the current folder */
    struct case_arg *args;
    size_t arg_count;
    struct expectation *expectations;
    size_t expectation_count;

    bool is_graph; /* then there is nothing below */
    kiln_config config;
    int64_t grid[3];
    uint32_t launch_flags;
    int64_t cluster[3];
    const char *block, *shared; /* as a kernel's options have them */
    const char *tunable_grid;   /* NULL unless the case is tunable */
    kiln_config *tunable_configs;
    uint32_t tunable_config_count;
    const kiln_tune_options *tuning; /* not from the file: a command may set it */

    json_t *document;
    struct case_memory *memory;
};

/* False, with problem() set, if the file is not a sound case. Close it either way. */
bool case_read(struct test_case *c, const char *path);
void case_close(struct test_case *c);

/* Zeroed memory that lasts until the case is closed. */
void *case_allocate(struct test_case *c, size_t count, size_t size);

const struct case_arg *case_find_arg(const struct test_case *c, const char *name);
const struct expectation *case_find_expectation(const struct test_case *c, const char *name);

/* False if `json` is not a number that a case may give for this type. */
bool case_number(const json_t *json, const struct element_type *type, union number *number);

#endif
