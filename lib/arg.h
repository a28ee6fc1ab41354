/* Checking a host's arguments, one at a time. */
#ifndef LIB_ARG_H
#define LIB_ARG_H

#include "autotune/argument.h"

enum {
    ARG_MAX_DEPTH = 16,  /* of tuples in tuples */
    ARG_MAX_ITEMS = 1024 /* in one argument's tuples, all together */
};

/* So that a length in bytes always fits 64 bits. */
#define ARG_MAX_ELEMENTS (INT64_MAX / 16)

/* Refuses an argument that is malformed, whatever it is for. The rest take only sound ones. */
kiln_status arg_check(const kiln_arg *arg);

/* Such as "a buffer", for messages. */
const char *arg_kind_name(const kiln_arg *arg);

/* A copy that owns its names and values. Under protect. */
kiln_named *named_copy(struct arena *arena, const kiln_named *values, uint64_t count);

#endif
