#include "codegen/llvm/build.h"

#include <string.h>

enum {
    MOST_LANES = 64
};

static bool is_vector(LLVMTypeRef type) {
    return LLVMGetTypeKind(type) == LLVMVectorTypeKind;
}

int llvm_lanes(LLVMTypeRef type) {
    return is_vector(type) ? (int)LLVMGetVectorSize(type) : 1;
}

LLVMTypeRef llvm_element_type(LLVMTypeRef type) {
    return is_vector(type) ? LLVMGetElementType(type) : type;
}

LLVMTypeRef llvm_vector_type(LLVMTypeRef element, int lanes) {
    return lanes == 1 ? element : LLVMVectorType(element, (unsigned)lanes);
}

LLVMTypeRef llvm_type_like(LLVMTypeRef element, LLVMValueRef value) {
    return llvm_vector_type(element, llvm_lanes(LLVMTypeOf(value)));
}

int llvm_element_bits(LLVMTypeRef type) {
    LLVMTypeRef element = llvm_element_type(type);
    switch (LLVMGetTypeKind(element)) {
    case LLVMHalfTypeKind:
    case LLVMBFloatTypeKind:
        return 16;
    case LLVMFloatTypeKind:
        return 32;
    case LLVMDoubleTypeKind:
        return 64;
    default:
        INVARIANT(LLVMGetTypeKind(element) == LLVMIntegerTypeKind);
        return (int)LLVMGetIntTypeWidth(element);
    }
}

static LLVMValueRef repeat_constant(LLVMValueRef scalar, int lanes) {
    if (lanes == 1)
        return scalar;
    INVARIANT(lanes <= MOST_LANES);
    LLVMValueRef copies[MOST_LANES];
    for (int i = 0; i < lanes; i++)
        copies[i] = scalar;
    return LLVMConstVector(copies, (unsigned)lanes);
}

LLVMValueRef llvm_integer(LLVMTypeRef type, int64_t value) {
    int bits = llvm_element_bits(type);
    LLVMValueRef scalar =
        LLVMConstInt(llvm_element_type(type), (uint64_t)value & low_bits(bits), bits > 64);
    return repeat_constant(scalar, llvm_lanes(type));
}

LLVMValueRef llvm_real(LLVMTypeRef type, double value) {
    return repeat_constant(LLVMConstReal(llvm_element_type(type), value), llvm_lanes(type));
}

LLVMValueRef llvm_i32(const struct llvm *llvm, int64_t value) {
    return llvm_integer(llvm->i32, value);
}

LLVMValueRef llvm_i64(const struct llvm *llvm, int64_t value) {
    return llvm_integer(llvm->i64, value);
}

LLVMValueRef llvm_splat(struct llvm *llvm, LLVMValueRef scalar, int lanes) {
    if (lanes == 1 || LLVMIsConstant(scalar))
        return repeat_constant(scalar, lanes);
    LLVMValueRef poison = LLVMGetPoison(llvm_vector_type(LLVMTypeOf(scalar), lanes));
    LLVMValueRef first = BUILD(llvm, InsertElement, poison, scalar, llvm_i32(llvm, 0));
    return BUILD(llvm, ShuffleVector, first, poison,
                 LLVMConstNull(llvm_vector_type(llvm->i32, lanes)));
}

LLVMValueRef llvm_lane(struct llvm *llvm, LLVMValueRef value, int lane) {
    if (!is_vector(LLVMTypeOf(value)))
        return value;
    return BUILD(llvm, ExtractElement, value, llvm_i32(llvm, lane));
}

LLVMValueRef llvm_pack(struct llvm *llvm, const LLVMValueRef *scalars, int count) {
    if (count == 1)
        return scalars[0];
    LLVMValueRef vector = LLVMGetPoison(llvm_vector_type(LLVMTypeOf(scalars[0]), count));
    for (int i = 0; i < count; i++)
        vector = BUILD(llvm, InsertElement, vector, scalars[i], llvm_i32(llvm, i));
    return vector;
}

LLVMValueRef llvm_to_bits(struct llvm *llvm, LLVMValueRef value) {
    unsigned bits = (unsigned)llvm_element_bits(LLVMTypeOf(value));
    return llvm_from_bits(llvm, value, LLVMIntTypeInContext(llvm->context, bits));
}

LLVMValueRef llvm_from_bits(struct llvm *llvm, LLVMValueRef bits, LLVMTypeRef element) {
    return BUILD(llvm, BitCast, bits, llvm_type_like(element, bits));
}

LLVMValueRef llvm_resize(struct llvm *llvm, LLVMValueRef value, LLVMTypeRef element,
                         bool is_signed) {
    return BUILD(llvm, IntCast2, value, llvm_type_like(element, value), is_signed);
}

LLVMValueRef llvm_with(struct llvm *llvm, LLVMOpcode opcode, LLVMValueRef left, int64_t right) {
    return BUILD(llvm, BinOp, opcode, left, llvm_integer(LLVMTypeOf(left), right));
}

LLVMValueRef llvm_test(struct llvm *llvm, LLVMIntPredicate predicate, LLVMValueRef left,
                       int64_t right) {
    return BUILD(llvm, ICmp, predicate, left, llvm_integer(LLVMTypeOf(left), right));
}

static LLVMValueRef call_function(struct llvm *llvm, LLVMValueRef function, LLVMValueRef *arguments,
                                  int count) {
    LLVMTypeRef type = LLVMGlobalGetValueType(function);
    return BUILD(llvm, Call2, type, function, arguments, (unsigned)count);
}

LLVMValueRef llvm_call(struct llvm *llvm, const char *name, LLVMTypeRef result,
                       LLVMValueRef *arguments, int count) {
    LLVMValueRef function = LLVMGetNamedFunction(llvm->module, name);
    if (!function) {
        LLVMTypeRef *types = NEW_ARRAY(llvm->arena, LLVMTypeRef, count);
        for (int i = 0; i < count; i++)
            types[i] = LLVMTypeOf(arguments[i]);
        LLVMTypeRef type = LLVMFunctionType(result, types, (unsigned)count, false);
        function = LLVMAddFunction(llvm->module, name, type);
    }
    return call_function(llvm, function, arguments, count);
}

LLVMValueRef llvm_overloaded(struct llvm *llvm, const char *name, LLVMTypeRef *types,
                             int type_count, LLVMValueRef *arguments, int count) {
    unsigned id = LLVMLookupIntrinsicID(name, strlen(name));
    if (!id)
        fail(KILN_ERROR_INTERNAL, "this LLVM has no intrinsic %s", name);
    size_t used = LLVMIntrinsicIsOverloaded(id) ? (size_t)type_count : 0;
    LLVMValueRef function = LLVMGetIntrinsicDeclaration(llvm->module, id, types, used);
    return call_function(llvm, function, arguments, count);
}

LLVMValueRef llvm_intrinsic(struct llvm *llvm, const char *name, LLVMValueRef *arguments,
                            int count) {
    LLVMTypeRef type = count ? LLVMTypeOf(arguments[0]) : NULL;
    return llvm_overloaded(llvm, name, &type, count > 0, arguments, count);
}

static void attach(LLVMValueRef function, int place, LLVMAttributeRef attribute) {
    if (LLVMIsACallInst(function))
        LLVMAddCallSiteAttribute(function, (LLVMAttributeIndex)place, attribute);
    else
        LLVMAddAttributeAtIndex(function, (LLVMAttributeIndex)place, attribute);
}

void llvm_add_attribute(struct llvm *llvm, LLVMValueRef function, int place, const char *name,
                        uint64_t value) {
    unsigned kind = LLVMGetEnumAttributeKindForName(name, strlen(name));
    INVARIANT(kind != 0);
    attach(function, place, LLVMCreateEnumAttribute(llvm->context, kind, value));
}

void llvm_add_text_attribute(struct llvm *llvm, LLVMValueRef function, const char *key,
                             const char *value) {
    attach(function, LLVMAttributeFunctionIndex,
           LLVMCreateStringAttribute(llvm->context, key, (unsigned)strlen(key), value,
                                     (unsigned)strlen(value)));
}

static LLVMValueRef current_function(const struct llvm *llvm) {
    return LLVMGetBasicBlockParent(LLVMGetInsertBlock(llvm->builder));
}

LLVMBasicBlockRef llvm_new_block(struct llvm *llvm) {
    return LLVMAppendBasicBlockInContext(llvm->context, current_function(llvm), "");
}

LLVMValueRef llvm_variable(struct llvm *llvm, LLVMTypeRef type) {
    LLVMBasicBlockRef entry = LLVMGetEntryBasicBlock(current_function(llvm));
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(llvm->context);
    LLVMPositionBuilder(builder, entry, LLVMGetFirstInstruction(entry));
    LLVMValueRef variable = LLVMBuildAlloca(builder, type, "");
    LLVMDisposeBuilder(builder);
    return variable;
}
