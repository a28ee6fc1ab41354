/* Results: a key's winner and how it was found, as plain data and as JSON. */
#ifndef AUTOTUNE_RESULT_H
#define AUTOTUNE_RESULT_H

#include "base/text.h"

enum {
    RESULT_FORMAT_VERSION = 1,
    RESULT_MAX_BYTES = 64 << 20 /* of one document */
};

struct key {
    const char *text;   /* "n=4096, CAUSAL=True; x=*fp16" */
    const char *family; /* the same without its integers: "n=?, CAUSAL=True; x=*fp16" */
    const int64_t *integers;
    int count;
};

struct result {
    struct key key;
    const char *winner; /* a config's text */
    const kiln_trial *const *trials;
    int trial_count;
};

/* Whose results they are. */
struct result_heading {
    const char *kernel, *device, *compiler;
};

/* How far apart two keys are, in doublings of their integers; negative if they differ in more. */
double key_distance(const struct key *a, const struct key *b);

struct result *result_copy(struct arena *arena, const struct result *result);

/* Appends a document to a heap text. */
kiln_status results_write(const struct result_heading *heading, const struct result *const *results,
                          int count, struct text *out);

struct results {
    const char *kernel;
    struct result *items;
    int count;
};

/* A malformed document is KILN_ERROR_ARGUMENT, and one of a later version KILN_ERROR_UNSUPPORTED.
 * Bundles and hosts keep these, so every earlier version must go on being read. */
struct results results_read(struct arena *arena, const char *json, size_t size);

#endif
