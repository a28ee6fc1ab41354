#include "codegen/llvm/elementwise.h"

LLVMTypeRef llvm_type_of(const struct llvm *llvm, enum ir_elem elem) {
    switch (elem) {
    case IR_PTR:
        return LLVMPointerTypeInContext(llvm->context, llvm->target->pointer_space);
    case IR_F64:
        return llvm->f64;
    case IR_F32:
        return llvm->f32;
    case IR_F16:
        return llvm->target->halves_as_bits ? llvm->i16 : llvm->f16;
    case IR_BF16:
        return llvm->target->halves_as_bits ? llvm->i16 : llvm->bf16;
    default:
        return LLVMIntTypeInContext(llvm->context, (unsigned)ir_width(elem));
    }
}

LLVMValueRef llvm_bitcast(struct llvm *llvm, LLVMValueRef value, enum ir_elem to) {
    LLVMTypeRef type = llvm_type_like(llvm_type_of(llvm, to), value);
    if (LLVMTypeOf(value) == type)
        return value;
    if (LLVMGetTypeKind(llvm_element_type(LLVMTypeOf(value))) == LLVMPointerTypeKind)
        value = BUILD(llvm, PtrToInt, value, llvm_type_like(llvm->i64, value));
    if (to == IR_PTR)
        return BUILD(llvm, IntToPtr, llvm_to_bits(llvm, value), type);
    return BUILD(llvm, BitCast, value, type);
}

LLVMValueRef llvm_constant(struct llvm *llvm, enum ir_elem elem, uint64_t bits, int lanes) {
    LLVMTypeRef integer = LLVMIntTypeInContext(llvm->context, (unsigned)ir_width(elem));
    return llvm_splat(llvm, llvm_bitcast(llvm, llvm_integer(integer, (int64_t)bits), elem), lanes);
}

LLVMValueRef llvm_multiply_high(struct llvm *llvm, LLVMValueRef a, LLVMValueRef b, bool is_signed) {
    LLVMTypeRef element = llvm_element_type(LLVMTypeOf(a));
    int width = llvm_element_bits(element);
    LLVMTypeRef wide = LLVMIntTypeInContext(llvm->context, 2 * (unsigned)width);
    a = llvm_resize(llvm, a, wide, is_signed);
    b = llvm_resize(llvm, b, wide, is_signed);
    LLVMValueRef product = BUILD(llvm, Mul, a, b);
    return llvm_resize(llvm, llvm_with(llvm, LLVMLShr, product, width), element, false);
}

LLVMValueRef llvm_multiply_24(struct llvm *llvm, LLVMValueRef a, LLVMValueRef b, bool is_signed) {
    LLVMOpcode extend = is_signed ? LLVMAShr : LLVMLShr;
    a = llvm_with(llvm, extend, llvm_with(llvm, LLVMShl, a, 8), 8);
    b = llvm_with(llvm, extend, llvm_with(llvm, LLVMShl, b, 8), 8);
    return BUILD(llvm, Mul, a, b);
}

/* LLVM takes a division as proof that the divisor is not 0, and would drop the very test that
 * discards such lanes. So every target divides by 1 there. */
static LLVMValueRef divide_integers(struct llvm *llvm, enum ir_opcode opcode, bool is_signed,
                                    LLVMValueRef a, LLVMValueRef b) {
    LLVMValueRef one = llvm_integer(LLVMTypeOf(b), 1);
    b = BUILD(llvm, Select, llvm_test(llvm, LLVMIntEQ, b, 0), one, b);
    if (!is_signed)
        return BUILD(llvm, BinOp, opcode == IR_DIV ? LLVMUDiv : LLVMURem, a, b);
    if (llvm->target->division_traps || LLVMIsConstant(b)) {
        LLVMValueRef negates = llvm_test(llvm, LLVMIntEQ, b, -1);
        if (!LLVMIsNull(negates)) {
            a = BUILD(llvm, Select, negates, BUILD(llvm, Neg, a), a);
            b = BUILD(llvm, Select, negates, one, b);
        }
    }
    return BUILD(llvm, BinOp, opcode == IR_DIV ? LLVMSDiv : LLVMSRem, a, b);
}

/* As on the GPU, a count of the width or more shifts every bit out. */
static LLVMValueRef shift(struct llvm *llvm, LLVMOpcode opcode, LLVMValueRef a,
                          LLVMValueRef count) {
    LLVMTypeRef type = LLVMTypeOf(a);
    int last = llvm_element_bits(type) - 1;
    LLVMValueRef fits = llvm_test(llvm, LLVMIntULE, count, last);
    if (opcode == LLVMAShr)
        return BUILD(llvm, AShr, a, BUILD(llvm, Select, fits, count, llvm_integer(type, last)));
    LLVMValueRef shifted = BUILD(llvm, BinOp, opcode, a, count);
    if (fits == LLVMConstAllOnes(LLVMTypeOf(fits)))
        return shifted;
    return BUILD(llvm, Select, fits, shifted, LLVMConstNull(type));
}

static LLVMValueRef integer_op(struct llvm *llvm, const struct ir_op *op, LLVMValueRef *x) {
    bool is_signed = ir_is_signed(op->operands[0]->type.elem);
    switch (op->opcode) {
    case IR_ADD:
        return BUILD(llvm, Add, x[0], x[1]);
    case IR_SUB:
        return BUILD(llvm, Sub, x[0], x[1]);
    case IR_MUL:
        return BUILD(llvm, Mul, x[0], x[1]);
    case IR_FMA:
        return BUILD(llvm, Add, BUILD(llvm, Mul, x[0], x[1]), x[2]);
    case IR_DIV:
    case IR_REM:
        return divide_integers(llvm, op->opcode, is_signed, x[0], x[1]);
    case IR_MULHI:
        return llvm_multiply_high(llvm, x[0], x[1], false);
    case IR_AND:
        return BUILD(llvm, And, x[0], x[1]);
    case IR_OR:
        return BUILD(llvm, Or, x[0], x[1]);
    case IR_XOR:
        return BUILD(llvm, Xor, x[0], x[1]);
    case IR_SHL:
        return shift(llvm, LLVMShl, x[0], x[1]);
    case IR_SHR:
        return shift(llvm, is_signed ? LLVMAShr : LLVMLShr, x[0], x[1]);
    case IR_MIN:
        return llvm_intrinsic(llvm, is_signed ? "llvm.smin" : "llvm.umin", x, 2);
    case IR_MAX:
        return llvm_intrinsic(llvm, is_signed ? "llvm.smax" : "llvm.umax", x, 2);
    case IR_ABS:
        if (!is_signed)
            return x[0];
        return llvm_intrinsic(llvm, "llvm.abs", VALUES(x[0], LLVMConstNull(llvm->i1)));
    case IR_EQ:
        return BUILD(llvm, ICmp, LLVMIntEQ, x[0], x[1]);
    case IR_NE:
        return BUILD(llvm, ICmp, LLVMIntNE, x[0], x[1]);
    case IR_LT:
        return BUILD(llvm, ICmp, is_signed ? LLVMIntSLT : LLVMIntULT, x[0], x[1]);
    case IR_LE:
        return BUILD(llvm, ICmp, is_signed ? LLVMIntSLE : LLVMIntULE, x[0], x[1]);
    default:
        ir_fail(op, KILN_ERROR_INTERNAL, "%s does not take integers", ir_ops[op->opcode].name);
    }
}

static LLVMValueRef fusable(const struct llvm *llvm, LLVMValueRef value) {
    if (llvm->target->fp_fusion && LLVMIsAInstruction(value))
        LLVMSetFastMathFlags(value, LLVMFastMathAllowContract);
    return value;
}

static LLVMValueRef float_op(struct llvm *llvm, const struct ir_op *op, enum ir_elem elem,
                             LLVMValueRef *x) {
    bool keeps_nan = op->attr.flags & IR_PROPAGATE_NAN;
    switch (op->opcode) {
    case IR_ADD:
        return fusable(llvm, BUILD(llvm, FAdd, x[0], x[1]));
    case IR_SUB:
        return fusable(llvm, BUILD(llvm, FSub, x[0], x[1]));
    case IR_MUL:
        return fusable(llvm, BUILD(llvm, FMul, x[0], x[1]));
    case IR_DIV:
        return BUILD(llvm, FDiv, x[0], x[1]);
    case IR_REM:
        return llvm->target->math(llvm,
                                  math_find_symbol(elem == IR_F64 ? "__nv_fmod" : "__nv_fmodf"), x);
    case IR_FMA:
        return llvm_intrinsic(llvm, "llvm.fma", x, 3);
    case IR_MIN:
        return llvm_intrinsic(llvm, keeps_nan ? "llvm.minimum" : "llvm.minnum", x, 2);
    case IR_MAX:
        return llvm_intrinsic(llvm, keeps_nan ? "llvm.maximum" : "llvm.maxnum", x, 2);
    case IR_ABS:
        return llvm_intrinsic(llvm, "llvm.fabs", x, 1);
    case IR_EQ:
        return BUILD(llvm, FCmp, LLVMRealOEQ, x[0], x[1]);
    case IR_NE:
        return BUILD(llvm, FCmp, LLVMRealUNE, x[0], x[1]);
    case IR_LT:
        return BUILD(llvm, FCmp, LLVMRealOLT, x[0], x[1]);
    case IR_LE:
        return BUILD(llvm, FCmp, LLVMRealOLE, x[0], x[1]);
    default:
        ir_fail(op, KILN_ERROR_INTERNAL, "%s does not take floats", ir_ops[op->opcode].name);
    }
}

/* The type that an op on `elem` is computed in. For a single operation on narrow floats, fp32 has
 * so many more digits that rounding twice changes nothing; a fused one needs fp64. */
static enum ir_elem working_elem(const struct llvm *llvm, enum ir_opcode opcode,
                                 enum ir_elem elem) {
    if (ir_width(elem) >= 32)
        return elem;
    if (ir_is_fp8(elem) || llvm->target->halves_as_bits)
        return opcode == IR_FMA ? IR_F64 : IR_F32;
    return opcode == IR_DIV || opcode == IR_REM ? IR_F32 : elem;
}

static LLVMValueRef arithmetic(struct llvm *llvm, const struct ir_op *op, LLVMValueRef *operands) {
    enum ir_elem elem = op->operands[0]->type.elem;
    if (!ir_is_float(elem))
        return integer_op(llvm, op, operands);
    enum ir_elem working = working_elem(llvm, op->opcode, elem);
    LLVMValueRef widened[3] = {0};
    for (int i = 0; i < op->operand_count; i++)
        widened[i] = llvm_cast(llvm, operands[i], elem, working, false);
    LLVMValueRef result = float_op(llvm, op, working, widened);
    if (op->results[0]->type.elem == IR_I1)
        return result;
    return llvm_cast(llvm, result, working, elem, false);
}

static LLVMValueRef offset(struct llvm *llvm, const struct ir_op *op, LLVMValueRef *operands) {
    bool is_signed = ir_is_signed(op->operands[1]->type.elem);
    LLVMValueRef count = llvm_resize(llvm, operands[1], llvm->i64, is_signed);
    LLVMTypeRef unit = LLVMArrayType2(llvm->i8, op->attr.number);
    return BUILD(llvm, GEP2, unit, operands[0], &count, 1);
}

LLVMValueRef llvm_elementwise(struct llvm *llvm, const struct ir_op *op, LLVMValueRef *operands,
                              int lanes) {
    LLVMValueRef special = llvm->target->lower ? llvm->target->lower(llvm, op, operands) : NULL;
    if (special)
        return special;
    enum ir_elem elem = op->results[0]->type.elem;
    switch (op->opcode) {
    case IR_CONST:
        return llvm_constant(llvm, elem, op->attr.number, lanes);
    case IR_HINT:
        return operands[0];
    case IR_SELECT:
        return BUILD(llvm, Select, operands[0], operands[1], operands[2]);
    case IR_CAST:
        return llvm_cast(llvm, operands[0], op->operands[0]->type.elem, elem,
                         op->attr.flags & IR_TOWARD_ZERO);
    case IR_BITCAST:
        return llvm_bitcast(llvm, operands[0], elem);
    case IR_OFFSET:
        return offset(llvm, op, operands);
    case IR_MATH:
        return llvm->target->math(llvm, op->attr.math, operands);
    default:
        return arithmetic(llvm, op, operands);
    }
}
