/* Small questions about a kiln_arg, and copies of one. It must be sound: a host's has been checked.
 */
#ifndef AUTOTUNE_ARGUMENT_H
#define AUTOTUNE_ARGUMENT_H

#include "base/hash.h"
#include "base/text.h"

/* A buffer, a tensor or a descriptor. */
static inline bool arg_is_memory(const kiln_arg *arg) {
    return arg->kind >= KILN_ARG_BUFFER && arg->kind <= KILN_ARG_DESCRIPTOR;
}

/* These treat a buffer as a tensor of one axis. */
static inline int arg_rank(const kiln_arg *memory) {
    return memory->kind == KILN_ARG_BUFFER ? 1 : memory->rank;
}

static inline int64_t arg_size(const kiln_arg *memory, int axis) {
    return memory->kind == KILN_ARG_BUFFER ? memory->count : memory->shape[axis];
}

int64_t arg_stride(const kiln_arg *memory, int axis);
int64_t arg_elements(const kiln_arg *memory);
bool arg_is_contiguous(const kiln_arg *memory);
/* Whether it is contiguous with its axes in some order. */
bool arg_is_dense(const kiln_arg *memory);

/* The elements from its address to the end of its last element; and their bytes, or 0 if it is
 * NULL. */
int64_t arg_extent(const kiln_arg *memory);
uint64_t arg_bytes(const kiln_arg *memory);

/* A copy that owns its strings, items and shapes, but not a buffer's memory. */
kiln_arg arg_copy(struct arena *arena, const kiln_arg *arg);

/* Adds all but the addresses of buffers. */
void arg_hash(struct hasher *hasher, const kiln_arg *arg);
struct digest arg_digest(const kiln_arg *arg);

/* As Python would write it. Memory is written as its type: "*fp16". */
void arg_describe(struct text *out, const kiln_arg *arg);

/* Writes one element of type `dtype` that holds the number, in little-endian order. */
void arg_encode(const kiln_arg *number, kiln_dtype dtype, unsigned char bytes[8]);
/* Reads one. */
double element_decode(kiln_dtype dtype, const unsigned char *bytes);

#endif
