/* The types of the tile IR: an element type and a shape.
 *
 * Every size is a power of two, so a tile's row-major index is a string of bits, the last axis
 * owning the lowest. Analyses and layouts speak of these index bits rather than of axes, which
 * makes a reshape no change at all. */
#ifndef CODEGEN_IR_TYPE_H
#define CODEGEN_IR_TYPE_H

#include "base/dtype.h"
#include "base/text.h"

#include <stdint.h>

enum {
    IR_MAX_RANK = 22,
    IR_MAX_INDEX_BITS = 20
};

enum ir_elem_kind {
    IR_SIGNED,
    IR_UNSIGNED,
    IR_FLOAT,
    IR_ADDRESS
};

/* Numbered as kiln_dtype is, so a cast goes between the two. A pointer has no pointee: each
 * access says what it reads. */
#define IR_ELEMS(X) /* id, number, spelling in a signature, width, kind */ \
    X(I1, KILN_BOOL, "i1", 1, IR_UNSIGNED)                                 \
    X(I8, KILN_I8, "i8", 8, IR_SIGNED)                                     \
    X(I16, KILN_I16, "i16", 16, IR_SIGNED)                                 \
    X(I32, KILN_I32, "i32", 32, IR_SIGNED)                                 \
    X(I64, KILN_I64, "i64", 64, IR_SIGNED)                                 \
    X(U8, KILN_U8, "u8", 8, IR_UNSIGNED)                                   \
    X(U16, KILN_U16, "u16", 16, IR_UNSIGNED)                               \
    X(U32, KILN_U32, "u32", 32, IR_UNSIGNED)                               \
    X(U64, KILN_U64, "u64", 64, IR_UNSIGNED)                               \
    X(F8E4M3, KILN_F8E4M3, "fp8e4nv", 8, IR_FLOAT)                         \
    X(F8E5M2, KILN_F8E5M2, "fp8e5", 8, IR_FLOAT)                           \
    X(F8E4B15, KILN_F8E4B15, "fp8e4b15", 8, IR_FLOAT)                      \
    X(F16, KILN_F16, "fp16", 16, IR_FLOAT)                                 \
    X(BF16, KILN_BF16, "bf16", 16, IR_FLOAT)                               \
    X(F32, KILN_F32, "fp32", 32, IR_FLOAT)                                 \
    X(F64, KILN_F64, "fp64", 64, IR_FLOAT)                                 \
    X(PTR, KILN_F64 + 1, "ptr", 64, IR_ADDRESS)

#define IR_ELEM_ENUM(id, number, name, width, kind) IR_##id = (number),
enum ir_elem {
    IR_ELEMS(IR_ELEM_ENUM) IR_ELEM_COUNT
};

struct ir_elem_info {
    const char *name;
    int width;
    enum ir_elem_kind kind;
};
extern const struct ir_elem_info ir_elems[IR_ELEM_COUNT];

static inline int ir_width(enum ir_elem elem) {
    return ir_elems[elem].width;
}

static inline int ir_bytes(enum ir_elem elem) {
    return (ir_elems[elem].width + 7) / 8;
}

static inline bool ir_is_float(enum ir_elem elem) {
    return ir_elems[elem].kind == IR_FLOAT;
}

static inline bool ir_is_signed(enum ir_elem elem) {
    return ir_elems[elem].kind == IR_SIGNED;
}

static inline bool ir_is_integer(enum ir_elem elem) {
    return ir_elems[elem].kind == IR_SIGNED || ir_elems[elem].kind == IR_UNSIGNED;
}

static inline bool ir_is_fp8(enum ir_elem elem) {
    return ir_is_float(elem) && ir_width(elem) == 8;
}

/* The integer type of that width, which is 1, 8, 16, 32 or 64. */
enum ir_elem ir_integer(int width, bool is_signed);

static inline uint64_t ir_float_bits(enum ir_elem elem, double value) {
    return dtype_float_bits((kiln_dtype)elem, value);
}

static inline double ir_float_value(enum ir_elem elem, uint64_t bits) {
    return dtype_float_value((kiln_dtype)elem, bits);
}

/* Rank 0 is a scalar. Entries past the rank are 0, so that types compare as bytes. */
struct ir_type {
    uint8_t elem; /* enum ir_elem */
    uint8_t rank;
    uint8_t axis_bits[IR_MAX_RANK]; /* log2 of each size */
};

static inline struct ir_type ir_scalar(enum ir_elem elem) {
    return (struct ir_type){.elem = (uint8_t)elem};
}

static inline struct ir_type ir_with_elem(struct ir_type type, enum ir_elem elem) {
    type.elem = (uint8_t)elem;
    return type;
}

static inline int ir_size(struct ir_type type, int axis) {
    return 1 << type.axis_bits[axis];
}

/* Each size is a power of two, and together they fit the limits above. */
struct ir_type ir_tile(enum ir_elem elem, int rank, const int *sizes);
struct ir_type ir_without_axis(struct ir_type type, int axis);
struct ir_type ir_with_axis(struct ir_type type, int axis, int size);

int ir_index_bits(struct ir_type type);
uint32_t ir_index_mask(struct ir_type type);
int ir_element_count(struct ir_type type);
int ir_type_bytes(struct ir_type type);
/* The lowest index bit that `axis` owns, and all of them as a mask. */
int ir_axis_shift(struct ir_type type, int axis);
uint32_t ir_axis_mask(struct ir_type type, int axis);

bool ir_same_shape(struct ir_type a, struct ir_type b);
bool ir_same_type(struct ir_type a, struct ir_type b);

/* As in `fp32[16, 64]`. */
void ir_print_type(struct text *out, struct ir_type type);

#endif
