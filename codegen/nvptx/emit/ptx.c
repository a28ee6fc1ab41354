#include "codegen/nvptx/emit/ptx.h"

#include <string.h>

#define AS_ROW(id, traits, text) [PTX_##id] = {traits, text},
static const struct {
    enum ptx_trait traits;
    const char *text;
} forms[PTX_FORM_COUNT] = {PTX_FORMS(AS_ROW)};

void ptx_add(struct lowering *l, struct ptx *ptx, const LLVMValueRef *inputs, int count) {
    for (int i = 0; i < count; i++)
        PUSH(l->llvm->arena, ptx->inputs, inputs[i]);
}

const char *ptx_words(struct lowering *l, const struct words *words) {
    const char *vector = words->count == 4 ? ".v4" : words->count == 2 ? ".v2" : "";
    return arena_format(l->llvm->arena, "%s.b%d", vector, llvm_element_bits(words->type));
}

/* PTX has no registers of 8 bits: a byte travels in one of 16. */
static LLVMTypeRef register_type(const struct llvm *llvm, LLVMTypeRef type) {
    return type == llvm->i8 ? llvm->i16 : type;
}

static const char *constraint_for(const struct llvm *llvm, LLVMTypeRef type) {
    if (type == llvm->f32 || type == llvm->f64)
        return type == llvm->f32 ? "f" : "d";
    if (LLVMGetTypeKind(type) == LLVMPointerTypeKind)
        return "l";
    int bits = llvm_element_bits(type);
    return bits == 1 ? "b" : bits <= 16 ? "h" : bits == 32 ? "r" : "l";
}

/* A list goes in braces, unless it is of one, or the form has given it some. */
static void add_operands(struct text *code, int first, int count) {
    bool braces = count > 1 && code->bytes[code->length - 1] != '{';
    text_add(code, braces ? "{" : "");
    for (int i = 0; i < count; i++)
        text_format(code, "%s$%d", i ? ", " : "", first + i);
    text_add(code, braces ? "}" : "");
}

static const char *expand(struct lowering *l, const struct ptx *ptx) {
    struct text code = {.arena = l->llvm->arena};
    int next = ptx->result_count;
    int end = next + ptx->inputs.count;
    const int *vector = ptx->vectors;
    if (ptx->guard)
        text_format(&code, "@$%d ", end);
    for (const char *c = forms[ptx->form].text; *c; c++) {
        if (*c != '%') {
            text_append(&code, c, 1);
            continue;
        }
        c++;
        if (*c == 'Q' || *c == 'T') {
            text_add(&code, *c == 'Q' ? ptx->qualifiers : ptx->tail);
        } else if (*c == 'R') {
            add_operands(&code, 0, ptx->result_count);
        } else if (*c == '*') {
            while (next < end)
                text_format(&code, ", $%d", next++);
        } else {
            int count = *c == 'V' ? *vector++ : 1;
            add_operands(&code, next, count);
            next += count;
        }
    }
    return text_string(&code);
}

LLVMValueRef call_assembly(struct lowering *l, const char *text, const char *constraints,
                           LLVMTypeRef result, value_list inputs, enum ptx_trait traits) {
    struct llvm *llvm = l->llvm;
    LLVMTypeRef *types = NEW_ARRAY(llvm->arena, LLVMTypeRef, inputs.count);
    for (int i = 0; i < inputs.count; i++)
        types[i] = LLVMTypeOf(inputs.items[i]);
    LLVMTypeRef signature = LLVMFunctionType(result, types, (unsigned)inputs.count, false);
    LLVMValueRef assembly =
        LLVMGetInlineAsm(signature, text, strlen(text), constraints, strlen(constraints),
                         traits & PTX_ORDERED, false, LLVMInlineAsmDialectATT, false);
    LLVMValueRef call =
        BUILD(llvm, Call2, signature, assembly, inputs.items, (unsigned)inputs.count);
    llvm_add_attribute(llvm, call, LLVMAttributeFunctionIndex, "nounwind", 0);
    if (traits & PTX_COLLECTIVE)
        llvm_add_attribute(llvm, call, LLVMAttributeFunctionIndex, "convergent", 0);
    if (!(traits & PTX_ORDERED)) {
        llvm_add_attribute(llvm, call, LLVMAttributeFunctionIndex, "memory", 0);
        llvm_add_attribute(llvm, call, LLVMAttributeFunctionIndex, "willreturn", 0);
    }
    return call;
}

static void pass(struct lowering *l, value_list *arguments, LLVMValueRef value) {
    if (LLVMTypeOf(value) == l->llvm->i8)
        value = BUILD(l->llvm, ZExt, value, l->llvm->i16);
    PUSH(l->llvm->arena, *arguments, value);
}

static LLVMTypeRef return_type(struct llvm *llvm, const struct ptx *ptx) {
    if (ptx->result_count < 2)
        return ptx->result_count ? register_type(llvm, ptx->result_type) : llvm->void_type;
    LLVMTypeRef *fields = NEW_ARRAY(llvm->arena, LLVMTypeRef, ptx->result_count);
    for (int i = 0; i < ptx->result_count; i++)
        fields[i] = ptx->result_type;
    return LLVMStructTypeInContext(llvm->context, fields, (unsigned)ptx->result_count, false);
}

void ptx_emit(struct lowering *l, const struct ptx *ptx) {
    struct llvm *llvm = l->llvm;
    struct text constraints = {.arena = llvm->arena};
    value_list arguments = {0};
    for (int i = 0; i < ptx->result_count; i++)
        text_format(&constraints, ",=%s", constraint_for(llvm, ptx->result_type));
    for (int i = 0; i < ptx->inputs.count + (ptx->guard != NULL); i++) {
        LLVMValueRef input = i < ptx->inputs.count ? ptx->inputs.items[i] : ptx->guard;
        text_format(&constraints, ",%s", constraint_for(llvm, LLVMTypeOf(input)));
        pass(l, &arguments, input);
    }
    for (int i = 0; ptx->updates && i < ptx->result_count; i++) {
        text_format(&constraints, ",%d", i);
        pass(l, &arguments, ptx->results[i]);
    }
    enum ptx_trait traits = forms[ptx->form].traits;
    text_add(&constraints, traits & PTX_ORDERED ? ",~{memory}" : "");
    LLVMValueRef call = call_assembly(l, expand(l, ptx), text_string(&constraints) + 1,
                                      return_type(llvm, ptx), arguments, traits);
    for (int i = 0; i < ptx->result_count; i++)
        ptx->results[i] =
            ptx->result_count > 1 ? BUILD(llvm, ExtractValue, call, (unsigned)i) : call;
    if (ptx->result_type == llvm->i8)
        ptx->results[0] = BUILD(llvm, Trunc, call, llvm->i8);
}

LLVMValueRef ptx_value(struct lowering *l, enum ptx_form form, const char *qualifiers,
                       LLVMTypeRef type, LLVMValueRef *inputs, int count) {
    LLVMValueRef result = NULL;
    struct ptx ptx = {.form = form,
                      .qualifiers = qualifiers,
                      .result_count = 1,
                      .result_type = type,
                      .results = &result};
    ptx_add(l, &ptx, inputs, count);
    ptx_emit(l, &ptx);
    return result;
}

LLVMValueRef ptx_compute(struct lowering *l, const char *instruction, LLVMTypeRef type,
                         LLVMValueRef *inputs, int count) {
    return ptx_value(l, PTX_ARITHMETIC, instruction, type, inputs, count);
}
