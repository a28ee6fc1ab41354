/* Casts between numbers. A narrow float comes from, and goes to, fp32; what the target has no
 * instruction for is done on the bits. Where a wider number must pass through fp32, it is rounded
 * to odd there, which keeps the second rounding from going wrong on a tie that the first made. */
#include "codegen/llvm/elementwise.h"

#include <math.h>

enum {
    F32_MANTISSA_BITS = 23,
    F32_BIAS = 127,
    F32_INFINITY = 0x7f800000,
    F32_MAGNITUDE = 0x7fffffff
};

static bool is_native_half(const struct llvm *llvm, enum ir_elem elem) {
    return ir_width(elem) == 16 && !llvm->target->halves_as_bits;
}

static LLVMValueRef choose(struct llvm *llvm, LLVMValueRef condition, int64_t constant,
                           LLVMValueRef otherwise) {
    return BUILD(llvm, Select, condition, llvm_integer(LLVMTypeOf(otherwise), constant), otherwise);
}

static LLVMValueRef scale(struct llvm *llvm, LLVMValueRef x, int exponent) {
    return BUILD(llvm, FMul, x, llvm_real(LLVMTypeOf(x), ldexp(1, exponent)));
}

static LLVMValueRef magnitude_of(struct llvm *llvm, LLVMValueRef x) {
    return llvm_intrinsic(llvm, "llvm.fabs", &x, 1);
}

/* How many of the format's least subnormals are in `magnitude`, the bits of a small fp32. */
static LLVMValueRef count_subnormal(struct llvm *llvm, LLVMValueRef magnitude,
                                    const struct minifloat *format, bool toward_zero) {
    int exponent = format->bias - 1 + format->mantissa_bits;
    LLVMValueRef x = llvm_from_bits(llvm, magnitude, llvm->f32);
    if (toward_zero)
        return BUILD(llvm, FPToSI, scale(llvm, x, exponent), LLVMTypeOf(magnitude));
    /* The last digit of this sum is worth one of them, so the adder does the rounding. */
    LLVMValueRef large = llvm_real(LLVMTypeOf(x), ldexp(1, F32_MANTISSA_BITS - exponent));
    return BUILD(llvm, Sub, llvm_to_bits(llvm, BUILD(llvm, FAdd, x, large)),
                 llvm_to_bits(llvm, large));
}

/* The format's bits for a magnitude, as if its exponent had no upper bound. */
static LLVMValueRef round_magnitude(struct llvm *llvm, LLVMValueRef magnitude,
                                    const struct minifloat *format, bool toward_zero) {
    int dropped = F32_MANTISSA_BITS - format->mantissa_bits;
    int64_t rebias = (int64_t)(F32_BIAS - format->bias) << F32_MANTISSA_BITS;
    int64_t nearly_half = toward_zero ? 0 : (int64_t)low_bits(dropped - 1);
    LLVMValueRef normal = llvm_with(llvm, LLVMAdd, magnitude, nearly_half - rebias);
    if (!toward_zero) {
        LLVMValueRef kept = llvm_with(llvm, LLVMLShr, magnitude, dropped);
        normal = BUILD(llvm, Add, normal, llvm_with(llvm, LLVMAnd, kept, 1));
    }
    normal = llvm_with(llvm, LLVMLShr, normal, dropped);
    if (!rebias)
        return normal;
    LLVMValueRef small = llvm_test(llvm, LLVMIntULT, magnitude, rebias + (1 << F32_MANTISSA_BITS));
    return BUILD(llvm, Select, small, count_subnormal(llvm, magnitude, format, toward_zero),
                 normal);
}

static LLVMValueRef narrow_bits(struct llvm *llvm, LLVMValueRef x, enum ir_elem to,
                                bool toward_zero) {
    const struct minifloat *format = dtype_format((kiln_dtype)to);
    int width = ir_width(to);
    int64_t nan = (int64_t)low_bits(width - 1);
    int64_t infinity = nan & ~(int64_t)low_bits(format->mantissa_bits);
    int64_t largest = format->has_infinity ? infinity - 1 : nan - 1;
    int64_t limit = format->saturates || toward_zero ? largest : infinity;

    LLVMValueRef bits = llvm_to_bits(llvm, x);
    LLVMValueRef magnitude = llvm_with(llvm, LLVMAnd, bits, F32_MAGNITUDE);
    LLVMValueRef result = round_magnitude(llvm, magnitude, format, toward_zero);
    if (format->bias != F32_BIAS) {
        result = choose(llvm, llvm_test(llvm, LLVMIntUGT, result, limit), limit, result);
        if (toward_zero && format->has_infinity)
            result =
                choose(llvm, llvm_test(llvm, LLVMIntEQ, magnitude, F32_INFINITY), infinity, result);
    }
    LLVMValueRef top = llvm_with(llvm, LLVMLShr, bits, 32 - width);
    result = BUILD(llvm, Or, result, llvm_with(llvm, LLVMAnd, top, nan + 1));
    result = choose(llvm, llvm_test(llvm, LLVMIntUGT, magnitude, F32_INFINITY), nan, result);
    return llvm_bitcast(llvm, llvm_resize(llvm, result, width == 8 ? llvm->i8 : llvm->i16, false),
                        to);
}

static LLVMValueRef widen_half_bits(struct llvm *llvm, LLVMValueRef x, enum ir_elem from) {
    LLVMValueRef bits = llvm_resize(llvm, llvm_to_bits(llvm, x), llvm->i32, false);
    LLVMValueRef top = llvm_with(llvm, LLVMShl, bits, 16);
    if (from == IR_BF16)
        return llvm_from_bits(llvm, top, llvm->f32);
    LLVMValueRef magnitude = llvm_with(llvm, LLVMAnd, bits, 0x7fff);
    LLVMValueRef placed = llvm_with(llvm, LLVMShl, magnitude, 13);
    LLVMValueRef finite = scale(llvm, llvm_from_bits(llvm, placed, llvm->f32), F32_BIAS - 15);
    LLVMValueRef result =
        BUILD(llvm, Select, llvm_test(llvm, LLVMIntUGE, magnitude, 0x7c00),
              llvm_with(llvm, LLVMOr, placed, F32_INFINITY), llvm_to_bits(llvm, finite));
    result = BUILD(llvm, Or, result, llvm_with(llvm, LLVMAnd, top, ~F32_MAGNITUDE));
    return llvm_from_bits(llvm, result, llvm->f32);
}

/* An fp8's fields, moved to where an fp16 has them. That keeps its value, except for fp8e4nv, whose
 * bias is less by 8. */
static LLVMValueRef fp8_as_half(struct llvm *llvm, LLVMValueRef x, enum ir_elem from) {
    LLVMValueRef bits = llvm_with(llvm, LLVMShl, llvm_resize(llvm, x, llvm->i16, false), 8);
    if (from != IR_F8E5M2)
        bits = llvm_with(llvm, LLVMAnd, llvm_with(llvm, LLVMAShr, bits, 1), 0xbf80);
    if (from == IR_F8E4M3) {
        LLVMValueRef magnitude = llvm_with(llvm, LLVMAnd, bits, 0x3f80);
        bits = choose(llvm, llvm_test(llvm, LLVMIntEQ, magnitude, 0x3f80), 0x7fff, bits);
    }
    return llvm_bitcast(llvm, bits, IR_F16);
}

/* fp8e4b15 has no NaN and stops at 1.75. As in Triton, it rounds ties away from zero. */
static LLVMValueRef half_to_e4b15(struct llvm *llvm, LLVMValueRef x, bool toward_zero) {
    LLVMValueRef bits = llvm_to_bits(llvm, x);
    LLVMValueRef magnitude = llvm_with(llvm, LLVMAnd, bits, 0x7fff);
    magnitude = choose(llvm, llvm_test(llvm, LLVMIntUGT, magnitude, 0x3f00), 0x3f00, magnitude);
    LLVMValueRef rounded = llvm_with(llvm, LLVMAdd, magnitude, toward_zero ? 0 : 0x40);
    LLVMValueRef result = BUILD(llvm, Or, llvm_with(llvm, LLVMShl, rounded, 1),
                                llvm_with(llvm, LLVMAnd, bits, 0x8000));
    return llvm_resize(llvm, llvm_with(llvm, LLVMLShr, result, 8), llvm->i8, false);
}

/* Rounds toward zero, and then to odd if asked. */
static LLVMValueRef truncate_double(struct llvm *llvm, LLVMValueRef x, bool to_odd) {
    LLVMValueRef nearest = BUILD(llvm, FPTrunc, x, llvm_type_like(llvm->f32, x));
    LLVMValueRef back = BUILD(llvm, FPExt, nearest, LLVMTypeOf(x));
    LLVMValueRef grew =
        BUILD(llvm, FCmp, LLVMRealOGT, magnitude_of(llvm, back), magnitude_of(llvm, x));
    LLVMValueRef bits =
        BUILD(llvm, Sub, llvm_to_bits(llvm, nearest), llvm_resize(llvm, grew, llvm->i32, false));
    if (to_odd) {
        LLVMValueRef inexact = BUILD(llvm, FCmp, LLVMRealONE, back, x);
        bits = BUILD(llvm, Or, bits, llvm_resize(llvm, inexact, llvm->i32, false));
    }
    return llvm_from_bits(llvm, bits, llvm->f32);
}

static LLVMValueRef to_single(struct llvm *llvm, LLVMValueRef x, enum ir_elem from,
                              bool toward_zero) {
    LLVMTypeRef type = llvm_type_like(llvm->f32, x);
    if (from == IR_F64)
        return toward_zero ? truncate_double(llvm, x, false) : BUILD(llvm, FPTrunc, x, type);
    if (!ir_is_fp8(from))
        return is_native_half(llvm, from) ? BUILD(llvm, FPExt, x, type)
                                          : widen_half_bits(llvm, x, from);
    LLVMValueRef single = llvm_cast(llvm, fp8_as_half(llvm, x, from), IR_F16, IR_F32, false);
    return from == IR_F8E4M3 ? scale(llvm, single, 8) : single;
}

static LLVMValueRef from_single(struct llvm *llvm, LLVMValueRef x, enum ir_elem to,
                                bool toward_zero) {
    LLVMTypeRef type = llvm_type_like(llvm_type_of(llvm, to), x);
    if (to == IR_F64)
        return BUILD(llvm, FPExt, x, type);
    if (to == IR_F8E4B15)
        return half_to_e4b15(llvm, llvm_cast(llvm, x, IR_F32, IR_F16, true), toward_zero);
    if (is_native_half(llvm, to) && !toward_zero)
        return BUILD(llvm, FPTrunc, x, type);
    return narrow_bits(llvm, x, to, toward_zero);
}

static LLVMValueRef float_to_float(struct llvm *llvm, LLVMValueRef x, enum ir_elem from,
                                   enum ir_elem to, bool toward_zero) {
    const struct llvm_target *target = llvm->target;
    LLVMValueRef special = target->convert ? target->convert(llvm, x, from, to, toward_zero) : NULL;
    if (special)
        return special;
    if (to == IR_F32)
        return to_single(llvm, x, from, toward_zero);
    if (from == IR_F32)
        return from_single(llvm, x, to, toward_zero);
    if (to == IR_F16 && (from == IR_F8E5M2 || from == IR_F8E4B15))
        return fp8_as_half(llvm, x, from);
    if (from == IR_F16 && to == IR_F8E4B15)
        return half_to_e4b15(llvm, x, toward_zero);
    x = from == IR_F64 ? truncate_double(llvm, x, true) : llvm_cast(llvm, x, from, IR_F32, false);
    return llvm_cast(llvm, x, IR_F32, to, toward_zero);
}

/* Rounds a 64-bit integer that fp64 cannot hold to an odd multiple of 2^11, which it can. */
static LLVMValueRef fit_double(struct llvm *llvm, LLVMValueRef x, bool is_signed) {
    int64_t exact = INT64_C(1) << 52;
    LLVMValueRef shifted = llvm_with(llvm, LLVMAdd, x, is_signed ? exact : 0);
    LLVMValueRef sticky = llvm_with(llvm, LLVMAdd, llvm_with(llvm, LLVMAnd, x, 0x7ff), 0x7ff);
    LLVMValueRef odd = llvm_with(llvm, LLVMAnd, BUILD(llvm, Or, x, sticky), ~INT64_C(0x7ff));
    return BUILD(llvm, Select, llvm_test(llvm, LLVMIntULT, shifted, 2 * exact), x, odd);
}

static LLVMValueRef integer_to_float(struct llvm *llvm, LLVMValueRef x, enum ir_elem from,
                                     enum ir_elem to) {
    bool is_signed = ir_is_signed(from);
    if (ir_width(to) >= 32 || (to == IR_F16 && is_native_half(llvm, to)))
        return BUILD(llvm, Cast, is_signed ? LLVMSIToFP : LLVMUIToFP, x,
                     llvm_type_like(llvm_type_of(llvm, to), x));
    /* Only bf16 reaches the integers that fp32 must round. */
    enum ir_elem middle = to == IR_BF16 && ir_width(from) >= 32 ? IR_F64 : IR_F32;
    if (middle == IR_F64 && ir_width(from) == 64)
        x = fit_double(llvm, x, is_signed);
    return llvm_cast(llvm, integer_to_float(llvm, x, from, middle), middle, to, false);
}

/* What the GPU's instruction gives: the nearest integer in range; and for NaN, zero, or the top
 * bit alone if either type has 64 bits. */
static LLVMValueRef saturate(struct llvm *llvm, LLVMValueRef x, LLVMValueRef converted,
                             bool is_signed) {
    LLVMTypeRef type = LLVMTypeOf(x);
    int width = llvm_element_bits(LLVMTypeOf(converted));
    int64_t top_bit = (int64_t)(UINT64_C(1) << (width - 1));
    double above = ldexp(1, width - is_signed);
    LLVMValueRef high = BUILD(llvm, FCmp, LLVMRealOGE, x, llvm_real(type, above));
    LLVMValueRef low = BUILD(llvm, FCmp, LLVMRealOLE, x, llvm_real(type, is_signed ? -above : 0));
    converted = choose(llvm, high, (int64_t)low_bits(width - is_signed), converted);
    converted = choose(llvm, low, is_signed ? top_bit : 0, converted);
    bool wide = width == 64 || llvm_element_bits(type) == 64;
    return choose(llvm, BUILD(llvm, FCmp, LLVMRealUNO, x, x), wide ? top_bit : 0, converted);
}

static LLVMValueRef float_to_integer(struct llvm *llvm, LLVMValueRef x, enum ir_elem from,
                                     enum ir_elem to) {
    if (ir_width(from) < 32)
        x = llvm_cast(llvm, x, from, IR_F32, false);
    bool is_signed = ir_is_signed(to);
    /* The GPU has no narrower register, so a byte saturates at 16 bits and then wraps. */
    LLVMTypeRef element = ir_width(to) < 16 ? llvm->i16 : llvm_type_of(llvm, to);
    LLVMValueRef converted =
        BUILD(llvm, Cast, is_signed ? LLVMFPToSI : LLVMFPToUI, x, llvm_type_like(element, x));
    if (llvm->target->casts_saturate && !LLVMIsConstant(x))
        converted = BUILD(llvm, Freeze, converted);
    else
        converted = saturate(llvm, x, converted, is_signed);
    return llvm_resize(llvm, converted, llvm_type_of(llvm, to), false);
}

LLVMValueRef llvm_cast(struct llvm *llvm, LLVMValueRef value, enum ir_elem from, enum ir_elem to,
                       bool toward_zero) {
    if (from == to)
        return value;
    if (ir_is_float(from))
        return ir_is_float(to) ? float_to_float(llvm, value, from, to, toward_zero)
                               : float_to_integer(llvm, value, from, to);
    if (ir_is_float(to))
        return integer_to_float(llvm, value, from, to);
    return llvm_resize(llvm, value, llvm_type_of(llvm, to), ir_is_signed(from));
}
