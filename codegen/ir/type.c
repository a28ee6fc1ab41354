#include "codegen/ir/type.h"

#include "base/bits.h"

#include <string.h>

#define AS_INFO(id, number, name, width, kind) [IR_##id] = {name, width, kind},
const struct ir_elem_info ir_elems[IR_ELEM_COUNT] = {IR_ELEMS(AS_INFO)};

enum ir_elem ir_integer(int width, bool is_signed) {
    _Static_assert(IR_I64 == IR_I8 + 3 && IR_U64 == IR_U8 + 3, "integers are in order of width");
    if (width == 1)
        return IR_I1;
    return (enum ir_elem)((is_signed ? IR_I8 : IR_U8) + floor_log2((uint64_t)width / 8));
}

struct ir_type ir_tile(enum ir_elem elem, int rank, const int *sizes) {
    struct ir_type type = ir_scalar(elem);
    for (int axis = 0; axis < rank; axis++)
        type = ir_with_axis(type, axis, sizes[axis]);
    return type;
}

struct ir_type ir_without_axis(struct ir_type type, int axis) {
    type.rank--;
    memmove(type.axis_bits + axis, type.axis_bits + axis + 1, (size_t)(type.rank - axis));
    type.axis_bits[type.rank] = 0;
    return type;
}

struct ir_type ir_with_axis(struct ir_type type, int axis, int size) {
    INVARIANT(type.rank < IR_MAX_RANK && size > 0 && is_power_of_two((uint64_t)size));
    memmove(type.axis_bits + axis + 1, type.axis_bits + axis, (size_t)(type.rank - axis));
    type.axis_bits[axis] = (uint8_t)floor_log2((uint64_t)size);
    type.rank++;
    return type;
}

int ir_type_bytes(struct ir_type type) {
    return ir_bytes(type.elem) * ir_element_count(type);
}

int ir_axis_shift(struct ir_type type, int axis) {
    int shift = 0;
    for (int later = axis + 1; later < type.rank; later++)
        shift += type.axis_bits[later];
    return shift;
}

int ir_index_bits(struct ir_type type) {
    return ir_axis_shift(type, -1);
}

uint32_t ir_index_mask(struct ir_type type) {
    return (uint32_t)low_bits(ir_index_bits(type));
}

int ir_element_count(struct ir_type type) {
    return 1 << ir_index_bits(type);
}

uint32_t ir_axis_mask(struct ir_type type, int axis) {
    return (uint32_t)low_bits(type.axis_bits[axis]) << ir_axis_shift(type, axis);
}

bool ir_same_shape(struct ir_type a, struct ir_type b) {
    return a.rank == b.rank && memcmp(a.axis_bits, b.axis_bits, a.rank) == 0;
}

bool ir_same_type(struct ir_type a, struct ir_type b) {
    return a.elem == b.elem && ir_same_shape(a, b);
}

void ir_print_type(struct text *out, struct ir_type type) {
    text_add(out, ir_elems[type.elem].name);
    for (int axis = 0; axis < type.rank; axis++)
        text_format(out, "%s%d", axis ? ", " : "[", ir_size(type, axis));
    if (type.rank)
        text_add(out, "]");
}
