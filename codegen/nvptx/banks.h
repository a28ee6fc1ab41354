/* Moving a tile between registers and shared memory: which instruction does it, and how to lay out
 * scratch memory so that a conversion meets no bank conflict, unless wider vectors pay for one. */
#ifndef CODEGEN_NVPTX_BANKS_H
#define CODEGEN_NVPTX_BANKS_H

#include "codegen/nvptx/arrange.h"

enum transfer_kind {
    TRANSFER_VECTOR,
    TRANSFER_MATRIX,     /* ldmatrix or stmatrix */
    TRANSFER_TRANSPOSED, /* the same with .trans */
};

struct transfer {
    enum transfer_kind kind;
    struct bit_list covered; /* the registers of one instruction, in the order they are packed */
    uint32_t others;         /* the registers that tell instructions apart */
    /* The index whose address each bit of a thread's number contributes. */
    uint32_t threads[LANE_BITS + MAX_WARP_BITS];
    uint32_t offsets[IR_MAX_INDEX_BITS]; /* in bytes, of each index bit */
};

/* Index bits that `shared` lacks are left to the caller. */
struct transfer transfer_plan(const struct gpu *gpu, const struct layout *registers,
                              const struct layout *shared, int bytes, bool stores);

/* The byte offset of each index bit in a shared layout. */
void shared_offsets(const struct layout *shared, int bytes, uint32_t offsets[IR_MAX_INDEX_BITS]);

/* The scratch layout for a conversion. It lacks `rounds`, registers of both sides that take turns.
 */
struct layout scratch_layout(const struct gpu *gpu, const struct layout *from,
                             const struct layout *to, int bytes, uint32_t rounds);

#endif
