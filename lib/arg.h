/* Arguments, one at a time: checking, and crossing to and from Python. */
#ifndef LIB_ARG_H
#define LIB_ARG_H

#include "autotune/argument.h"

struct py_value;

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

/* These two run inside module_run. */

/* Python's value for any argument but memory or raw bytes, for which it raises TypeError. */
struct py_value *arg_to_python(kiln_module *module, const kiln_arg *arg);
/* The reverse, copied into `arena`. A value of no other kind becomes a KILN_ARG_OBJECT if it
 * lasts, and raises TypeError if it is in scratch. */
kiln_arg arg_from_python(kiln_module *module, struct arena *arena, struct py_value *value);

#endif
