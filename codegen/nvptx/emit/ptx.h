/* The instructions that are emitted as inline PTX, because LLVM lacks them, drops their ordering,
 * or cannot predicate them.
 *
 * In a form, %Q is the qualifiers and %T the tail, %R is the results, %I the next input, %V the
 * next vector of inputs, and %* all the inputs that are left, each after a comma. */
#ifndef CODEGEN_NVPTX_EMIT_PTX_H
#define CODEGEN_NVPTX_EMIT_PTX_H

#include "codegen/nvptx/emit/lower.h"

enum ptx_trait {
    PTX_PURE = 0,
    PTX_ORDERED = 1,    /* has side effects, and may touch any memory */
    PTX_COLLECTIVE = 2, /* convergent: the threads of a warp or block run it together */
    PTX_BOTH = PTX_ORDERED | PTX_COLLECTIVE,
};

/* clang-format off */
#define PTX_FORMS(X)                                                                               \
    X(ARITHMETIC, PTX_PURE, "%Q %R%*;")                                                            \
    X(WIDEN, PTX_PURE, "{ .reg .b32 high; shr.s32 high, %I, 31; mov.b64 %R, {%I, high}; }")        \
    X(ROOT, PTX_PURE, "{ .reg .pred tiny, same; .reg .f32 x, r, s, e; mov.f32 x, %I; "             \
        "setp.lt.f32 tiny, x, 0f0D000000; @tiny mul.rn%Q.f32 x, x, 0f5F800000; "                   \
        "rsqrt.approx.ftz.f32 r, x; mul.rn.f32 s, x, r; mul.rn.f32 r, r, 0f3F000000; "             \
        "neg.f32 e, s; fma.rn.f32 e, e, s, x; fma.rn.f32 s, e, r, s; "                             \
        "@tiny mul.rn.f32 s, s, 0f2F800000; setp.eq.f32 same, x, 0f00000000; "                     \
        "setp.eq.or.f32 same, x, 0f7F800000, same; selp.f32 %R, x, s, same; }")                    \
    X(POLICY, PTX_PURE, "createpolicy.fractional.L2::%Q.b64 %R, 1.0;")                             \
    X(LOAD, PTX_ORDERED, "ld%Q %R, [%I]%*;")                                                       \
    X(STORE, PTX_ORDERED, "st%Q [%I], %V%*;")                                                      \
    X(ATOMIC, PTX_ORDERED, "atom%Q %R, [%I], %V%*;")                                               \
    X(REDUCTION, PTX_ORDERED, "red%Q [%I], %V;")                                                   \
    X(FENCE, PTX_ORDERED, "fence%Q;")                                                              \
    X(BARRIER, PTX_BOTH, "bar.sync 0;")                                                            \
    X(WARP_BARRIER, PTX_BOTH, "bar.warp.sync 0xffffffff;")                                         \
    X(VOTE, PTX_BOTH, "bar.red.or.pred %R, 0, %I;")                                                \
    X(LOAD_MATRIX, PTX_BOTH, "ldmatrix.sync.aligned.m8n8%Q.shared.b16 {%R}, [%I];")              \
    X(STORE_MATRIX, PTX_BOTH, "stmatrix.sync.aligned.m8n8%Q.shared.b16 [%I], {%V};")               \
    X(COPY, PTX_ORDERED, "cp.async%Q [%I], [%I], %T%*;")                                           \
    X(COPY_COMMIT, PTX_ORDERED, "cp.async.commit_group;")                                          \
    X(COPY_WAIT, PTX_ORDERED, "cp.async.wait_group %T;")                                           \
    X(SIGNAL_INIT, PTX_ORDERED, "mbarrier.init.shared::cta.b64 [%I], %T;")                         \
    X(SIGNAL_EXPECT, PTX_ORDERED, "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%I], %T;")        \
    X(SIGNAL_ARRIVE, PTX_ORDERED, "mbarrier.arrive.shared::cta.b64 _, [%I];")                      \
    X(SIGNAL_WAIT, PTX_BOTH, "{ .reg .pred done; again: "                                          \
        "mbarrier.try_wait.parity.shared::cta.b64 done, [%I], %I; @!done bra again; }")            \
    X(SIGNAL_WAIT_IF, PTX_BOTH, "{ .reg .pred done; @!%I bra.uni over; again: "                    \
        "mbarrier.try_wait.parity.shared::cta.b64 done, [%I], %I; @!done bra again; over: }")      \
    X(BOX_COPY, PTX_ORDERED, "cp.async.bulk.tensor%Q.shared::cluster.global"                       \
        ".mbarrier::complete_tx::bytes [%I], [%I, {%V}], [%I];")                                   \
    X(MMA, PTX_COLLECTIVE, "mma.sync.aligned%Q {%R}, {%V}, {%V}, {%V};")                           \
    X(WGMMA_FENCE, PTX_BOTH, "wgmma.fence.sync.aligned;")                                          \
    X(WGMMA, PTX_BOTH, "wgmma.mma_async.sync.aligned%Q {%R}, %V, %I, %T;")                         \
    X(WGMMA_COMMIT, PTX_BOTH, "wgmma.commit_group.sync.aligned;")                                  \
    X(WGMMA_WAIT, PTX_BOTH, "wgmma.wait_group.sync.aligned %T;")
/* clang-format on */

#define PTX_FORM_ENUM(id, traits, text) PTX_##id,
enum ptx_form {
    PTX_FORMS(PTX_FORM_ENUM) PTX_FORM_COUNT
};

typedef VECTOR(LLVMValueRef) value_list;

struct ptx {
    enum ptx_form form;
    const char *qualifiers, *tail;
    LLVMValueRef guard; /* if not NULL, the instruction runs only where this holds */
    int result_count;
    LLVMTypeRef result_type;
    LLVMValueRef *results;
    bool updates; /* `results` holds the registers' values before the instruction, too */
    value_list inputs;
    int vectors[3]; /* the length of each %V */
};

void ptx_add(struct lowering *l, struct ptx *ptx, const LLVMValueRef *inputs, int count);
void ptx_emit(struct lowering *l, const struct ptx *ptx);

/* A form of one result and no guard. */
LLVMValueRef ptx_value(struct lowering *l, enum ptx_form form, const char *qualifiers,
                       LLVMTypeRef type, LLVMValueRef *inputs, int count);

/* A pure instruction of one result. */
LLVMValueRef ptx_compute(struct lowering *l, const char *instruction, LLVMTypeRef type,
                         LLVMValueRef *inputs, int count);

/* As in ".v4.b32". */
const char *ptx_words(struct lowering *l, const struct words *words);

/* Calls assembly whose results, if several, come back as a struct. */
LLVMValueRef call_assembly(struct lowering *l, const char *text, const char *constraints,
                           LLVMTypeRef result, value_list inputs, enum ptx_trait traits);

#endif
