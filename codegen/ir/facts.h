/* What is known of each value's elements, whatever the kernel's arguments and memory hold.
 *
 * The model is affine in a tile's index bits. For some bits, setting the bit is known to add a
 * fixed stride to the element, modulo 2^width. A stride of 0 is constancy; strides of 1, 2, 4...
 * are contiguity. The elements whose known bits are all clear are the bases, and of these the
 * lowest bits may be known: that is divisibility. Integers also have a range.
 *
 * Pointers count in bytes. Floats have only strides of 0. Every fact holds for every element,
 * negative, wrapped or masked off; assumptions are believed. */
#ifndef CODEGEN_IR_FACTS_H
#define CODEGEN_IR_FACTS_H

#include "codegen/ir/ir.h"

__extension__ typedef __int128 wide_int;

struct facts {
    uint32_t known;                     /* the index bits that have a stride */
    int64_t strides[IR_MAX_INDEX_BITS]; /* sign-extended from the width; 0 where unknown */
    int low_bits;                       /* each base is `residue` modulo 2^low_bits */
    uint64_t residue;
    wide_int least, most; /* of the value as its type reads it */
};

struct facts_table {
    struct facts **of; /* by value id */
    int count;
    bool guesses;
};

/* Program ids are taken to be below `grid_limit`. The table knows nothing of newer values. */
struct facts_table facts_analyse(struct ir_function *function, const uint32_t grid_limit[3]);

/* The same, believing hints too. Real kernels overstate those where it does no harm to a
 * vector access, so these facts are for choosing accesses, never for computing a value. Returns
 * `proved` itself if there is no hint. */
struct facts_table facts_promised(struct ir_function *function, const uint32_t grid_limit[3],
                                  struct facts_table proved);

/* The same again, guessing that no index wraps before it is widened, and that a short step crosses
 * no multiple of a divisor. These serve only to tell which elements are likely to be neighbours in
 * memory. Returns `promised` itself if there is nothing to guess. */
struct facts_table facts_likely(struct ir_function *function, const uint32_t grid_limit[3],
                                struct facts_table promised);

static inline const struct facts *facts_of(const struct facts_table *table,
                                           const struct ir_value *value) {
    return table->of[value->id];
}

/* The index bits along which the value does not change. */
uint32_t facts_constant_bits(const struct facts *facts);

/* What setting the index bits `bits`, all of them known, adds to an element. */
int64_t facts_distance(const struct facts *facts, uint32_t bits);

/* log2 of a power of two that divides each element whose index has none of `bits`. */
int facts_alignment(const struct facts *facts, uint32_t bits);

/* The index bits whose strides are unit, 2 unit, 4 unit and so on, in that order, as far as the run
 * goes. Returns how many. */
int facts_run(const struct facts *facts, int64_t unit, int8_t bits[IR_MAX_INDEX_BITS]);

#endif
