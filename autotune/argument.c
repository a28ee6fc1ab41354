#include "autotune/argument.h"

#include "base/bits.h"
#include "base/dtype.h"

#include <inttypes.h>
#include <string.h>

int64_t arg_stride(const kiln_arg *memory, int axis) {
    if (memory->kind != KILN_ARG_BUFFER && memory->strides)
        return memory->strides[axis];
    int64_t stride = 1;
    for (int i = axis + 1; i < arg_rank(memory); i++)
        stride *= MAX(memory->shape[i], 1);
    return stride;
}

int64_t arg_elements(const kiln_arg *memory) {
    int64_t count = 1;
    for (int i = 0; i < arg_rank(memory); i++)
        count *= arg_size(memory, i);
    return count;
}

bool arg_is_contiguous(const kiln_arg *memory) {
    int64_t expected = 1;
    for (int i = arg_rank(memory) - 1; i >= 0; i--) {
        if (arg_size(memory, i) != 1 && arg_stride(memory, i) != expected)
            return arg_elements(memory) == 0;
        expected *= arg_size(memory, i);
    }
    return true;
}

bool arg_is_dense(const kiln_arg *memory) {
    int64_t covered = 1;
    for (int step = 0; step < arg_rank(memory); step++) {
        for (int i = 0; i < arg_rank(memory); i++) {
            if (arg_size(memory, i) > 1 && arg_stride(memory, i) == covered)
                covered *= arg_size(memory, i);
        }
    }
    return covered >= arg_elements(memory);
}

int64_t arg_extent(const kiln_arg *memory) {
    int64_t extent = 1;
    for (int i = 0; i < arg_rank(memory); i++) {
        if (arg_size(memory, i) == 0)
            return 0;
        extent += (arg_size(memory, i) - 1) * arg_stride(memory, i);
    }
    return extent;
}

uint64_t arg_bytes(const kiln_arg *memory) {
    return memory->as.data ? (uint64_t)arg_extent(memory) * kiln_dtype_size(memory->dtype) : 0;
}

static const int64_t *copy_axes(struct arena *arena, const int64_t *axes, int rank) {
    return axes ? arena_copy(arena, axes, (size_t)rank, sizeof *axes) : NULL;
}

kiln_arg arg_copy(struct arena *arena, const kiln_arg *arg) {
    kiln_arg copy = *arg;
    switch (arg->kind) {
    case KILN_ARG_STRING:
    case KILN_ARG_FUNCTION:
    case KILN_ARG_OBJECT:
        copy.as.string = arena_string(arena, arg->as.string);
        break;
    case KILN_ARG_BYTES:
        copy.as.bytes = arena_copy(arena, arg->as.bytes, (size_t)arg->count, 1);
        break;
    case KILN_ARG_TUPLE: {
        kiln_arg *items = NEW_ARRAY(arena, kiln_arg, arg->count);
        for (int i = 0; i < arg->count; i++)
            items[i] = arg_copy(arena, &arg->as.items[i]);
        copy.as.items = items;
        break;
    }
    case KILN_ARG_DESCRIPTOR:
        copy.block_shape = copy_axes(arena, arg->block_shape, arg->rank);
        /* fall through */
    case KILN_ARG_TENSOR:
        copy.shape = copy_axes(arena, arg->shape, arg->rank);
        copy.strides = copy_axes(arena, arg->strides, arg->rank);
        break;
    default:
        break;
    }
    return copy;
}

void arg_hash(struct hasher *hasher, const kiln_arg *arg) {
    hasher_add_int(hasher, arg->kind | arg->dtype << 8 | arg->rank << 16 | arg->flags << 24);
    if (arg_is_memory(arg)) {
        for (int i = 0; i < arg_rank(arg); i++) {
            bool has_block = arg->kind == KILN_ARG_DESCRIPTOR && arg->block_shape;
            int64_t axis[] = {arg_size(arg, i), arg_stride(arg, i),
                              has_block ? arg->block_shape[i] : 0};
            hasher_add(hasher, axis, sizeof axis);
        }
    } else if (arg->kind == KILN_ARG_STRING || arg->kind == KILN_ARG_FUNCTION ||
               arg->kind == KILN_ARG_OBJECT) {
        hasher_add_string(hasher, arg->as.string);
    } else if (arg->kind == KILN_ARG_BYTES) {
        hasher_add_int(hasher, arg->count);
        hasher_add(hasher, arg->as.bytes, (size_t)arg->count);
    } else if (arg->kind == KILN_ARG_TUPLE) {
        hasher_add_int(hasher, arg->count);
        for (int64_t i = 0; i < arg->count; i++)
            arg_hash(hasher, &arg->as.items[i]);
    } else if (arg->kind >= KILN_ARG_BOOL && arg->kind <= KILN_ARG_FLOAT) {
        hasher_add_int(hasher, arg->as.i);
    }
}

struct digest arg_digest(const kiln_arg *arg) {
    struct hasher hasher;
    hasher_start(&hasher);
    arg_hash(&hasher, arg);
    return hasher_finish(&hasher);
}

static void describe_string(struct text *out, const char *string) {
    text_add(out, "'");
    for (const unsigned char *c = (const unsigned char *)string; *c; c++) {
        if (*c < ' ' || *c == 0x7f)
            text_format(out, "\\x%02x", *c);
        else
            text_format(out, *c == '\'' || *c == '\\' ? "\\%c" : "%c", *c);
    }
    text_add(out, "'");
}

static const char *type_name(const kiln_arg *arg) {
    const char *name = kiln_dtype_name(arg->dtype);
    return name ? name : "?";
}

void arg_describe(struct text *out, const kiln_arg *arg) {
    switch (arg->kind) {
    case KILN_ARG_BOOL:
        text_add(out, arg->as.i ? "True" : "False");
        break;
    case KILN_ARG_INT:
        text_format(out, "%" PRId64, arg->as.i);
        break;
    case KILN_ARG_UINT:
        text_format(out, "%" PRIu64, arg->as.u);
        break;
    case KILN_ARG_FLOAT:
        text_add_double(out, arg->as.f);
        break;
    case KILN_ARG_STRING:
        describe_string(out, arg->as.string);
        break;
    case KILN_ARG_FUNCTION:
    case KILN_ARG_OBJECT:
        text_add(out, arg->as.string);
        break;
    case KILN_ARG_DTYPE:
        text_format(out, "tl.dtype('%s')", type_name(arg));
        break;
    case KILN_ARG_TUPLE:
        text_add(out, "(");
        for (int64_t i = 0; i < arg->count; i++) {
            text_add(out, i ? ", " : "");
            arg_describe(out, &arg->as.items[i]);
        }
        text_add(out, arg->count == 1 ? ",)" : ")");
        break;
    case KILN_ARG_BYTES:
        text_add(out, "b'");
        for (int64_t i = 0; i < arg->count; i++)
            text_format(out, "\\x%02x", ((const unsigned char *)arg->as.bytes)[i]);
        text_add(out, "'");
        break;
    default:
        if (arg_is_memory(arg))
            text_format(out, "*%s", type_name(arg));
        else
            text_add(out, "None");
    }
}

void arg_encode(const kiln_arg *number, kiln_dtype dtype, unsigned char bytes[8]) {
    double real = number->kind == KILN_ARG_FLOAT  ? number->as.f
                  : number->kind == KILN_ARG_UINT ? (double)number->as.u
                                                  : (double)number->as.i;
    uint64_t bits = number->as.u;
    if (dtype_is_float(dtype))
        bits = dtype_float_bits(dtype, real);
    else if (dtype == KILN_BOOL)
        bits = real != 0;
    else if (number->kind == KILN_ARG_FLOAT)
        bits = real > -0x1p63 && real < 0x1p63 ? (uint64_t)(int64_t)real : 0;
    memcpy(bytes, &bits, sizeof bits);
}

double element_decode(kiln_dtype dtype, const unsigned char *bytes) {
    uint64_t bits = 0;
    memcpy(&bits, bytes, kiln_dtype_size(dtype));
    if (dtype_is_float(dtype))
        return dtype_float_value(dtype, bits);
    if (dtype_is_signed(dtype))
        return (double)sign_extend(bits, 8 * (int)kiln_dtype_size(dtype));
    return (double)bits;
}
