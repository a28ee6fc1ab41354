/* Where the GPU's arithmetic is not LLVM's default: approximate division and roots, libdevice,
 * addresses beside wgmma, and the conversions that newer chips have instructions for. */
#include "codegen/nvptx/emit/ptx.h"

#include <math.h>
#include <string.h>

enum {
    LAST_KNOWN_ROOT = 120 /* up to this chip, the assembler makes the same steps of sqrt.rn */
};

static struct lowering *lowering_of(const struct llvm *llvm) {
    return llvm->target->data;
}

/* Addresses in a kernel that uses wgmma. IMAD.WIDE stalls while the tensor cores work, and so holds
 * up the next trip's loads. So the widening of an index is spelt in a way that the assembler does
 * not fold into that instruction, and LLVM is kept from rewriting what a loop adds to its pointers.
 * Each address then costs the loop one plain addition. */
static LLVMValueRef hide_index(struct lowering *l, LLVMValueRef index, enum ir_elem elem) {
    struct llvm *llvm = l->llvm;
    if (LLVMIsConstant(index) || (elem != IR_I32 && elem != IR_I64) ||
        llvm_lanes(LLVMTypeOf(index)) > 1)
        return NULL;
    if (elem == IR_I64)
        return ptx_compute(l, "mov.b64", llvm->i64, &index, 1);
    return ptx_value(l, PTX_WIDEN, "", llvm->i64, VALUES(index, index));
}

static LLVMValueRef lower_address(struct lowering *l, const struct ir_op *op,
                                  LLVMValueRef *operands) {
    if (op->opcode == IR_CAST && op->operands[0]->type.elem == IR_I32 &&
        op->results[0]->type.elem == IR_I64)
        return hide_index(l, operands[0], IR_I32);
    if (op->opcode != IR_OFFSET)
        return NULL;
    LLVMValueRef count = hide_index(l, operands[1], op->operands[1]->type.elem);
    LLVMTypeRef unit = LLVMArrayType2(l->llvm->i8, op->attr.number);
    return count ? BUILD(l->llvm, GEP2, unit, operands[0], &count, 1) : NULL;
}

static LLVMValueRef lower_apart(struct llvm *llvm, const struct ir_op *op, LLVMValueRef *operands) {
    struct lowering *l = lowering_of(llvm);
    if (op->opcode == IR_DIV && op->results[0]->type.elem == IR_F32 && !(op->attr.flags & IR_EXACT))
        return ptx_compute(l, "div.full.f32", llvm->f32, operands, 2);
    return l->gpu->has_wgmma ? lower_address(l, op, operands) : NULL;
}

/* Rows that are one instruction, and need no libdevice. An approximate one flushes as that does. */
static const struct {
    const char *symbol, *intrinsic, *approximation;
} direct[] = {
    {"__nv_exp2f", NULL, "ex2"},        {"__nv_sqrtf", NULL, "sqrt"},
    {"__nv_rsqrtf", NULL, "rsqrt"},     {"__nv_fmaf", "llvm.fma", NULL},
    {"__nv_fma", "llvm.fma", NULL},     {"__nv_floorf", "llvm.floor", NULL},
    {"__nv_floor", "llvm.floor", NULL}, {"__nv_ceilf", "llvm.ceil", NULL},
    {"__nv_ceil", "llvm.ceil", NULL},   {"__nv_sqrt", "llvm.sqrt", NULL},
};

/* The steps that the assembler makes of sqrt.rn, so the result is the same. But it calls a function
 * for tiny and special operands, and inside the process each call costs registers and a branch. */
static LLVMValueRef exact_root(struct lowering *l, LLVMValueRef value) {
    const char *flush = l->gpu->job->options.flush_to_zero ? ".ftz" : "";
    return ptx_value(l, PTX_ROOT, flush, l->llvm->f32, &value, 1);
}

static LLVMValueRef call_math(struct llvm *llvm, const struct math_function *function,
                              LLVMValueRef *operands) {
    struct lowering *l = lowering_of(llvm);
    if (strcmp(function->symbol, "__nv_fast_expf") == 0) {
        LLVMValueRef power = BUILD(llvm, FMul, operands[0], llvm_real(llvm->f32, M_LOG2E));
        return ptx_compute(l, "ex2.approx.f32", llvm->f32, &power, 1);
    }
    if (strcmp(function->symbol, "__nv_fsqrt_rn") == 0 && l->gpu->arch <= LAST_KNOWN_ROOT)
        return exact_root(l, operands[0]);
    /* Where PTX's own mul24 is widened, the assembler keeps the bits that it should drop. */
    if (strcmp(function->name, "mul24") == 0)
        return llvm_multiply_24(llvm, operands[0], operands[1], function->result == KILN_I32);
    for (int i = 0; i < COUNT_OF(direct); i++) {
        if (strcmp(function->symbol, direct[i].symbol) != 0)
            continue;
        if (direct[i].intrinsic)
            return llvm_intrinsic(llvm, direct[i].intrinsic, operands, function->operand_count);
        const char *flush = l->gpu->job->options.flush_to_zero ? ".ftz" : "";
        return ptx_compute(
            l, arena_format(llvm->arena, "%s.approx%s.f32", direct[i].approximation, flush),
            llvm->f32, operands, 1);
    }
    l->needs_libdevice = true;
    return llvm_call(llvm, function->symbol, llvm_type_of(llvm, (enum ir_elem)function->result),
                     operands, function->operand_count);
}

static const char *fp8_name(enum ir_elem elem) {
    return elem == IR_F8E4M3 ? "e4m3x2" : elem == IR_F8E5M2 ? "e5m2x2" : NULL;
}

/* The instructions convert pairs; a lone value is both of its pair. */
static LLVMValueRef convert_fp8(struct lowering *l, LLVMValueRef value, enum ir_elem from,
                                enum ir_elem to) {
    struct llvm *llvm = l->llvm;
    LLVMValueRef pair[] = {llvm_lane(llvm, value, 0), llvm_lane(llvm, value, 1)};
    const char *instruction = fp8_name(from)
                                  ? arena_format(llvm->arena, "cvt.rn.f16x2.%s", fp8_name(from))
                                  : arena_format(llvm->arena, "cvt.rn.satfinite.%s.%s",
                                                 fp8_name(to), from == IR_F32 ? "f32" : "f16x2");
    struct words result = words_for(l, to, 2);
    if (from == IR_F32)
        result.values[0] = ptx_compute(l, instruction, result.type, VALUES(pair[1], pair[0]));
    else
        result.values[0] =
            ptx_compute(l, instruction, result.type, pack(l, from, pair, 2).values, 1);
    unpack(l, &result, to, pair, 2);
    return llvm_pack(llvm, pair, llvm_lanes(LLVMTypeOf(value)));
}

static LLVMValueRef convert(struct llvm *llvm, LLVMValueRef value, enum ir_elem from,
                            enum ir_elem to, bool toward_zero) {
    struct lowering *l = lowering_of(llvm);
    if (toward_zero)
        return NULL;
    if (l->gpu->arch >= 89 && fp8_name(from))
        return llvm_cast(llvm, convert_fp8(l, value, from, IR_F16), IR_F16, to, false);
    if (l->gpu->arch >= 89 && fp8_name(to) && (from == IR_F32 || from == IR_F16))
        return convert_fp8(l, value, from, to);
    if (from == IR_F32 && (to == IR_F16 || to == IR_BF16))
        return BUILD(llvm, FPTrunc, value, llvm_type_like(llvm_type_of(llvm, to), value));
    return NULL;
}

struct llvm_target gpu_target(struct lowering *l) {
    return (struct llvm_target){.pointer_space = GLOBAL_SPACE,
                                .fp_fusion = l->gpu->job->options.fp_fusion,
                                .casts_saturate = true,
                                .lower = lower_apart,
                                .convert = convert,
                                .math = call_math,
                                .data = l};
}
