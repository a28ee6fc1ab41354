/* Lowering the steps that are Kiln's own, and what their lowerings share. All of it runs under
 * protect, and knows every size. */
#ifndef LIB_PLAN_ROUTINES_H
#define LIB_PLAN_ROUTINES_H

#include "base/bits.h"
#include "lib/plan/schedule.h"

void lower_routine(struct lowering *lowering, const struct argument *operands);
void lower_convolution(struct lowering *lowering, const struct argument *operands);
void lower_attention(struct lowering *lowering, const struct argument *operands);
void lower_sort(struct lowering *lowering, const struct argument *operands);

#define ARGUMENTS(...) \
    (struct argument[]){__VA_ARGS__}, COUNT_OF(((struct argument[]){__VA_ARGS__}))

static inline struct argument plain(kiln_arg value) {
    return (struct argument){.value = value};
}

static inline struct argument integer(int64_t value) {
    return plain(kiln_int(value));
}

static inline bool is_tensor(const struct argument *argument) {
    return argument->value.kind == KILN_ARG_TENSOR;
}

static inline double real_of(const kiln_arg *number) {
    return number->kind == KILN_ARG_FLOAT ? number->as.f : (double)number->as.i;
}

static inline int64_t blocks(int64_t count, int64_t block) {
    return round_up(count, block) / block;
}

/* The least power of two that covers `count`, kept within bounds. */
static inline int64_t tile_for(int64_t count, int64_t least, int64_t most) {
    return INT64_C(1) << ceil_log2((uint64_t)MAX(MIN(count, most), least));
}

/* What products of this type are added up in. */
static inline kiln_dtype sum_type(kiln_dtype dtype) {
    return dtype == KILN_F64 ? KILN_F64 : dtype < KILN_F8E4M3 ? KILN_I32 : KILN_F32;
}

/* An empty tuple gets one axis, of one element. */
struct argument routine_tuple(struct lowering *lowering, const int64_t *axes, int count);
/* `from`, with the shape of `to`, which it points to. */
struct argument routine_broadcast(struct lowering *lowering, struct argument from,
                                  const kiln_arg *to);
struct action *routine_launch(struct lowering *lowering, enum routine routine, int64_t programs,
                              const struct argument *arguments, int count);

/* These refuse a tensor of another shape or type, and let None pass. */
void routine_expect(const char *what, const kiln_arg *tensor, int rank, const int64_t *shape);
void routine_expect_type(const char *what, const kiln_arg *tensor, kiln_dtype dtype);

#endif
