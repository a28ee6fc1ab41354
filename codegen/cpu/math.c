/* Expands the math table's last column: see math_list.h. */
#include "codegen/cpu/math.h"

#include "codegen/cpu/emit.h"
#include "codegen/cpu/special.h"
#include "codegen/ir/math_list.h"

#include <math.h>

/* One use of a row. */
struct use {
    struct llvm *llvm;
    const struct math_function *function;
    LLVMValueRef *x;
    enum ir_elem from, to; /* the first operand's type, and the result's */
};

static LLVMValueRef as_result(const struct use *use, LLVMValueRef integer) {
    return llvm_resize(use->llvm, integer, llvm_type_of(use->llvm, use->to), false);
}

static LLVMValueRef count_zeros(const struct use *use, const char *intrinsic) {
    LLVMValueRef zero_is_poison = LLVMConstNull(use->llvm->i1);
    return llvm_intrinsic(use->llvm, intrinsic, VALUES(use->x[0], zero_is_poison));
}

static LLVMValueRef build_leading_zeros(const struct use *use) {
    return as_result(use, count_zeros(use, "llvm.ctlz"));
}

static LLVMValueRef build_count_ones(const struct use *use) {
    return as_result(use, llvm_intrinsic(use->llvm, "llvm.ctpop", use->x, 1));
}

static LLVMValueRef build_first_one(const struct use *use) {
    struct llvm *llvm = use->llvm;
    LLVMValueRef place = llvm_with(llvm, LLVMAdd, count_zeros(use, "llvm.cttz"), 1);
    LLVMValueRef is_zero = llvm_test(llvm, LLVMIntEQ, use->x[0], 0);
    return as_result(use, BUILD(llvm, Select, is_zero, use->x[0], place));
}

static LLVMValueRef build_multiply_high(const struct use *use) {
    return llvm_multiply_high(use->llvm, use->x[0], use->x[1], ir_is_signed(use->from));
}

static LLVMValueRef build_multiply_24(const struct use *use) {
    return llvm_multiply_24(use->llvm, use->x[0], use->x[1], ir_is_signed(use->from));
}

static LLVMValueRef build_add_distance(const struct use *use) {
    struct llvm *llvm = use->llvm;
    bool is_signed = ir_is_signed(use->from);
    LLVMValueRef most = llvm_intrinsic(llvm, is_signed ? "llvm.smax" : "llvm.umax", use->x, 2);
    LLVMValueRef least = llvm_intrinsic(llvm, is_signed ? "llvm.smin" : "llvm.umin", use->x, 2);
    return BUILD(llvm, Add, BUILD(llvm, Sub, most, least), use->x[2]);
}

static LLVMValueRef mean(const struct use *use, int bias) {
    struct llvm *llvm = use->llvm;
    LLVMValueRef a = llvm_cast(llvm, use->x[0], use->from, IR_I64, false);
    LLVMValueRef b = llvm_cast(llvm, use->x[1], use->from, IR_I64, false);
    LLVMValueRef sum = llvm_with(llvm, LLVMAdd, BUILD(llvm, Add, a, b), bias);
    return as_result(use, llvm_with(llvm, LLVMAShr, sum, 1));
}

static LLVMValueRef build_mean_down(const struct use *use) {
    return mean(use, 0);
}

static LLVMValueRef build_mean_up(const struct use *use) {
    return mean(use, 1);
}

static LLVMValueRef build_magnitude(const struct use *use) {
    return llvm_intrinsic(use->llvm, "llvm.abs", VALUES(use->x[0], LLVMConstNull(use->llvm->i1)));
}

static LLVMValueRef compare_with_infinity(const struct use *use, LLVMRealPredicate predicate) {
    struct llvm *llvm = use->llvm;
    LLVMValueRef size = llvm_intrinsic(llvm, "llvm.fabs", use->x, 1);
    return as_result(use,
                     BUILD(llvm, FCmp, predicate, size, llvm_real(LLVMTypeOf(size), INFINITY)));
}

static LLVMValueRef build_is_nan(const struct use *use) {
    return compare_with_infinity(use, LLVMRealUNO);
}

static LLVMValueRef build_is_infinite(const struct use *use) {
    return compare_with_infinity(use, LLVMRealOEQ);
}

static LLVMValueRef build_is_finite(const struct use *use) {
    return compare_with_infinity(use, LLVMRealOLT);
}

static LLVMValueRef bits_from(const struct use *use, int lowest) {
    return as_result(use,
                     llvm_with(use->llvm, LLVMLShr, llvm_to_bits(use->llvm, use->x[0]), lowest));
}

static LLVMValueRef build_sign_bit(const struct use *use) {
    return bits_from(use, ir_width(use->from) - 1);
}

static LLVMValueRef build_high_half(const struct use *use) {
    return bits_from(use, 32);
}

static LLVMValueRef build_low_half(const struct use *use) {
    return bits_from(use, 0);
}

static LLVMValueRef build_same_bits(const struct use *use) {
    return llvm_bitcast(use->llvm, use->x[0], use->to);
}

static LLVMValueRef build_from_halves(const struct use *use) {
    struct llvm *llvm = use->llvm;
    LLVMValueRef high = llvm_resize(llvm, use->x[0], llvm->i64, false);
    LLVMValueRef low = llvm_resize(llvm, use->x[1], llvm->i64, false);
    return llvm_bitcast(llvm, BUILD(llvm, Or, llvm_with(llvm, LLVMShl, high, 32), low), IR_F64);
}

static LLVMValueRef round_to(const struct use *use, const char *intrinsic, bool is_signed) {
    LLVMValueRef whole = llvm_intrinsic(use->llvm, intrinsic, use->x, 1);
    return llvm_cast(use->llvm, whole, use->from, ir_integer(ir_width(use->to), is_signed), false);
}

static const char *const roundings[] = {[MATH_NEAREST] = "llvm.rint",
                                        [MATH_TOWARD_ZERO] = "llvm.trunc",
                                        [MATH_DOWN] = "llvm.floor",
                                        [MATH_UP] = "llvm.ceil"};

static LLVMValueRef build_to_integer(const struct use *use) {
    return round_to(use, roundings[use->function->rounding], true);
}

static LLVMValueRef build_to_unsigned(const struct use *use) {
    return round_to(use, roundings[use->function->rounding], false);
}

static LLVMValueRef build_to_integer_away(const struct use *use) {
    return round_to(use, "llvm.round", true);
}

static LLVMValueRef build_to_float(const struct use *use) {
    return llvm_cast(use->llvm, use->x[0], use->from, use->to, false);
}

static LLVMValueRef build_saturate(const struct use *use) {
    struct llvm *llvm = use->llvm;
    LLVMValueRef x = use->x[0];
    LLVMValueRef zero = llvm_real(LLVMTypeOf(x), 0);
    x = BUILD(llvm, Select, BUILD(llvm, FCmp, LLVMRealOGT, x, zero), x, zero);
    return llvm_intrinsic(llvm, "llvm.minnum", VALUES(x, llvm_real(LLVMTypeOf(x), 1)));
}

/* With no flags, these never fuse. */
static LLVMValueRef build_add(const struct use *use) {
    return BUILD(use->llvm, FAdd, use->x[0], use->x[1]);
}

static LLVMValueRef build_subtract(const struct use *use) {
    return BUILD(use->llvm, FSub, use->x[0], use->x[1]);
}

static LLVMValueRef build_multiply(const struct use *use) {
    return BUILD(use->llvm, FMul, use->x[0], use->x[1]);
}

static LLVMValueRef build_divide(const struct use *use) {
    return BUILD(use->llvm, FDiv, use->x[0], use->x[1]);
}

static LLVMValueRef one_over(struct llvm *llvm, LLVMValueRef x) {
    return BUILD(llvm, FDiv, llvm_real(LLVMTypeOf(x), 1), x);
}

static LLVMValueRef build_reciprocal(const struct use *use) {
    return one_over(use->llvm, use->x[0]);
}

static LLVMValueRef build_reciprocal_root(const struct use *use) {
    return one_over(use->llvm, llvm_intrinsic(use->llvm, "llvm.sqrt", use->x, 1));
}

struct form {
    const char *intrinsic;
    LLVMValueRef (*build)(const struct use *use);
    LLVMValueRef (*series)(struct llvm *llvm, LLVMValueRef x);
    any_function *address;
    bool widens, directs;
};

#define FORM_INTRINSIC(name) .intrinsic = "llvm." #name
#define FORM_INLINE(name) .build = build_##name
#define FORM_SERIES(name) .series = cpu_build_##name
#define FORM_EXACT(function) .address = (any_function *)(function)
#define FORM_CALL(function) FORM_EXACT(function), .widens = true
#define FORM_DIRECTED(function) FORM_CALL(function), .directs = true
#define AS_FORM(name, symbol, result, operands, rounding, form) {FORM_##form},

static const struct form forms[] = {MATH_FUNCTIONS(AS_FORM)};

any_function *cpu_math_address(const struct math_function *function) {
    return forms[function->index].address;
}

static LLVMValueRef call_once(const struct use *use, const struct form *form, LLVMValueRef *x) {
    struct llvm *llvm = use->llvm;
    const struct math_function *function = use->function;
    int count = function->operand_count;
    for (int i = 0; i < count; i++)
        if (form->widens && function->operands[i] == KILN_F32)
            x[i] = llvm_cast(llvm, x[i], IR_F32, IR_F64, false);
    LLVMValueRef rounding = llvm_i32(llvm, function->rounding);
    if (form->directs)
        x[count++] = rounding;
    bool narrows = form->widens && use->to == IR_F32;
    LLVMValueRef result = llvm_call(llvm, function->symbol,
                                    narrows ? llvm->f64 : llvm_type_of(llvm, use->to), x, count);
    /* Rounding twice in one direction is the same as rounding once. */
    if (narrows && form->directs)
        return llvm_call(llvm, "cpu_to_float", llvm->f32, VALUES(result, rounding));
    return narrows ? llvm_cast(llvm, result, IR_F64, IR_F32, false) : result;
}

static LLVMValueRef lane_address(struct llvm *llvm, LLVMValueRef variable, LLVMValueRef lane) {
    LLVMTypeRef element = llvm_element_type(LLVMGetAllocatedType(variable));
    return BUILD(llvm, InBoundsGEP2, element, variable, &lane, 1);
}

static LLVMValueRef call_for_each_lane(const struct use *use, const struct form *form) {
    struct llvm *llvm = use->llvm;
    int count = use->function->operand_count;
    LLVMValueRef spilled[MATH_MAX_OPERANDS] = {0};
    for (int i = 0; i < count; i++) {
        spilled[i] = llvm_variable(llvm, LLVMTypeOf(use->x[i]));
        LLVMBuildStore(llvm->builder, use->x[i], spilled[i]);
    }
    LLVMTypeRef type = llvm_type_like(llvm_type_of(llvm, use->to), use->x[0]);
    LLVMValueRef results = llvm_variable(llvm, type);
    struct loop lanes = cpu_loop_begin(llvm->target->data, 0, llvm_lanes(type), 1);
    LLVMValueRef arguments[MATH_MAX_OPERANDS + 1] = {0};
    for (int i = 0; i < count; i++)
        arguments[i] = BUILD(llvm, Load2, llvm_element_type(LLVMTypeOf(use->x[i])),
                             lane_address(llvm, spilled[i], lanes.counter));
    LLVMValueRef result = call_once(use, form, arguments);
    LLVMBuildStore(llvm->builder, result, lane_address(llvm, results, lanes.counter));
    cpu_loop_end(llvm->target->data, &lanes);
    return BUILD(llvm, Load2, type, results);
}

LLVMValueRef cpu_math(struct llvm *llvm, const struct math_function *function,
                      LLVMValueRef *operands) {
    const struct form *form = &forms[function->index];
    struct use use = {llvm, function, operands, function->operands[0], function->result};
    if (form->intrinsic)
        return llvm_intrinsic(llvm, form->intrinsic, operands, function->operand_count);
    if (form->series)
        return form->series(llvm, operands[0]);
    return form->build ? form->build(&use) : call_for_each_lane(&use, form);
}
