/* The instructions and modifiers that the simulator knows. Anything else is refused at load. */
#ifndef SIM_PTX_OPCODE_H
#define SIM_PTX_OPCODE_H

enum opcode_trait {
    RESULT = 1,   /* writes its first operand */
    ALIGNED = 2,  /* every live lane of the warp must execute it together */
    MEMBERS = 4,  /* so must the lanes named by its last operand */
    UNTYPED = 8,  /* needs no type among its modifiers */
    HOPPER = 16,  /* exists only in sm_90a */
    SPECIFIC = 32 /* exists only in targets with the suffix a or f */
};

/* The handler is the function, named run_HANDLER, that executes the instruction. */
#define OPCODES(X) /* id, spelling, handler, fewest operands, first target, traits */      \
    X(ADD, "add", arithmetic, 3, 0, RESULT)                                                \
    X(SUB, "sub", arithmetic, 3, 0, RESULT)                                                \
    X(MUL, "mul", arithmetic, 3, 0, RESULT)                                                \
    X(MAD, "mad", arithmetic, 4, 0, RESULT)                                                \
    X(DIV, "div", arithmetic, 3, 0, RESULT)                                                \
    X(REM, "rem", arithmetic, 3, 0, RESULT)                                                \
    X(ABS, "abs", arithmetic, 2, 0, RESULT)                                                \
    X(NEG, "neg", arithmetic, 2, 0, RESULT)                                                \
    X(MIN, "min", arithmetic, 3, 0, RESULT)                                                \
    X(MAX, "max", arithmetic, 3, 0, RESULT)                                                \
    X(MUL24, "mul24", arithmetic, 3, 0, RESULT)                                            \
    X(MAD24, "mad24", arithmetic, 4, 0, RESULT)                                            \
    X(SAD, "sad", arithmetic, 4, 0, RESULT)                                                \
    X(ADDC, "addc", carry, 3, 0, RESULT)                                                   \
    X(SUBC, "subc", carry, 3, 0, RESULT)                                                   \
    X(MADC, "madc", carry, 4, 0, RESULT)                                                   \
    X(DP4A, "dp4a", byte_product, 4, 0, RESULT)                                            \
    X(DP2A, "dp2a", byte_product, 4, 0, RESULT)                                            \
    X(FMA, "fma", real, 4, 0, RESULT)                                                      \
    X(RCP, "rcp", real, 2, 0, RESULT)                                                      \
    X(SQRT, "sqrt", real, 2, 0, RESULT)                                                    \
    X(RSQRT, "rsqrt", real, 2, 0, RESULT)                                                  \
    X(SIN, "sin", real, 2, 0, RESULT)                                                      \
    X(COS, "cos", real, 2, 0, RESULT)                                                      \
    X(LG2, "lg2", real, 2, 0, RESULT)                                                      \
    X(EX2, "ex2", real, 2, 0, RESULT)                                                      \
    X(TANH, "tanh", real, 2, 0, RESULT)                                                    \
    X(COPYSIGN, "copysign", copysign, 3, 0, RESULT)                                        \
    X(TESTP, "testp", classify, 2, 0, RESULT)                                              \
    X(SETP, "setp", compare, 3, 0, RESULT)                                                 \
    X(SET, "set", compare, 3, 0, RESULT)                                                   \
    X(SELP, "selp", select, 4, 0, RESULT)                                                  \
    X(AND, "and", logic, 3, 0, RESULT)                                                     \
    X(OR, "or", logic, 3, 0, RESULT)                                                       \
    X(XOR, "xor", logic, 3, 0, RESULT)                                                     \
    X(NOT, "not", logic, 2, 0, RESULT)                                                     \
    X(CNOT, "cnot", logic, 2, 0, RESULT)                                                   \
    X(SHL, "shl", logic, 3, 0, RESULT)                                                     \
    X(SHR, "shr", logic, 3, 0, RESULT)                                                     \
    X(LOP3, "lop3", bits, 5, 0, RESULT)                                                    \
    X(SHF, "shf", bits, 4, 0, RESULT)                                                      \
    X(PRMT, "prmt", bits, 4, 0, RESULT)                                                    \
    X(BFE, "bfe", bits, 4, 0, RESULT)                                                      \
    X(BFI, "bfi", bits, 5, 0, RESULT)                                                      \
    X(BFIND, "bfind", bits, 2, 0, RESULT)                                                  \
    X(FNS, "fns", bits, 4, 0, RESULT)                                                      \
    X(BMSK, "bmsk", bits, 3, 0, RESULT)                                                    \
    X(SZEXT, "szext", bits, 3, 0, RESULT)                                                  \
    X(BREV, "brev", bits, 2, 0, RESULT)                                                    \
    X(CLZ, "clz", bits, 2, 0, RESULT)                                                      \
    X(POPC, "popc", bits, 2, 0, RESULT)                                                    \
    X(MOV, "mov", move, 2, 0, RESULT)                                                      \
    X(CVT, "cvt", convert, 2, 0, RESULT)                                                   \
    X(CVTA, "cvta", convert_address, 2, 0, RESULT)                                         \
    X(ISSPACEP, "isspacep", test_space, 2, 0, RESULT | UNTYPED)                            \
    X(LD, "ld", load, 2, 0, RESULT)                                                        \
    X(LDU, "ldu", load, 2, 0, RESULT)                                                      \
    X(ST, "st", store, 2, 0, 0)                                                            \
    X(ATOM, "atom", atomic, 3, 0, RESULT)                                                  \
    X(RED, "red", atomic, 2, 0, 0)                                                         \
    X(CREATEPOLICY, "createpolicy", create_policy, 1, 80, RESULT)                          \
    X(PREFETCH, "prefetch", nothing, 1, 0, UNTYPED)                                        \
    X(BULK_PREFETCH, "cp.async.bulk.prefetch", nothing, 1, 90, UNTYPED)                    \
    X(FENCE, "fence", nothing, 0, 0, UNTYPED)                                              \
    X(MEMBAR, "membar", nothing, 0, 0, UNTYPED)                                            \
    X(FENCE_ASYNC, "fence.proxy.async", proxy_fence, 0, 90, UNTYPED)                       \
    X(NANOSLEEP, "nanosleep", nothing, 1, 0, 0)                                            \
    X(GRIDDEPCONTROL, "griddepcontrol", nothing, 0, 90, UNTYPED)                           \
    X(SETMAXNREG, "setmaxnreg", set_register_count, 1, 90, ALIGNED | SPECIFIC)             \
    X(BRA, "bra", branch, 0, 0, UNTYPED)                                                   \
    X(BRX, "brx.idx", indexed_branch, 1, 0, UNTYPED)                                       \
    X(CALL, "call", call, 0, 0, UNTYPED)                                                   \
    X(RET, "ret", return, 0, 0, UNTYPED)                                                   \
    X(EXIT, "exit", exit, 0, 0, UNTYPED)                                                   \
    X(TRAP, "trap", trap, 0, 0, UNTYPED)                                                   \
    X(ACTIVEMASK, "activemask", active_mask, 1, 0, RESULT)                                 \
    X(SHFL, "shfl.sync", shuffle, 5, 0, RESULT | MEMBERS)                                  \
    X(VOTE, "vote.sync", vote, 3, 0, RESULT | MEMBERS)                                     \
    X(MATCH, "match", match, 3, 0, RESULT | MEMBERS)                                       \
    X(REDUX, "redux.sync", warp_reduce, 3, 80, RESULT | MEMBERS)                           \
    X(ELECT, "elect.sync", elect, 2, 90, RESULT | MEMBERS | UNTYPED)                       \
    X(WARP_SYNC, "bar.warp.sync", warp_sync, 1, 0, MEMBERS | UNTYPED)                      \
    X(BAR, "bar", barrier, 1, 0, ALIGNED | UNTYPED)                                        \
    X(BARRIER, "barrier", barrier, 1, 0, ALIGNED | UNTYPED)                                \
    X(MBARRIER_INIT, "mbarrier.init", mbarrier_init, 2, 80, 0)                             \
    X(MBARRIER_INVAL, "mbarrier.inval", mbarrier_invalidate, 1, 80, 0)                     \
    X(MBARRIER_ARRIVE, "mbarrier.arrive", mbarrier_arrive, 2, 80, RESULT)                  \
    X(MBARRIER_DROP, "mbarrier.arrive_drop", mbarrier_arrive, 2, 80, RESULT)               \
    X(MBARRIER_EXPECT, "mbarrier.expect_tx", mbarrier_transact, 2, 90, 0)                  \
    X(MBARRIER_COMPLETE, "mbarrier.complete_tx", mbarrier_transact, 2, 90, 0)              \
    X(MBARRIER_TEST, "mbarrier.test_wait", mbarrier_test, 3, 80, RESULT)                   \
    X(MBARRIER_TRY, "mbarrier.try_wait", mbarrier_test, 3, 90, RESULT)                     \
    X(COPY, "cp.async", copy, 3, 80, UNTYPED)                                              \
    X(COPY_COMMIT, "cp.async.commit_group", copy_commit, 0, 80, UNTYPED)                   \
    X(COPY_WAIT, "cp.async.wait_group", copy_wait, 1, 80, UNTYPED)                         \
    X(COPY_WAIT_ALL, "cp.async.wait_all", copy_wait, 0, 80, UNTYPED)                       \
    X(COPY_ARRIVE, "cp.async.mbarrier.arrive", copy_arrive, 1, 80, 0)                      \
    X(BULK, "cp.async.bulk", bulk_copy, 2, 90, UNTYPED)                                    \
    X(BULK_REDUCE, "cp.reduce.async.bulk", bulk_copy, 2, 90, UNTYPED)                      \
    X(BULK_COMMIT, "cp.async.bulk.commit_group", bulk_commit, 0, 90, UNTYPED)              \
    X(BULK_WAIT, "cp.async.bulk.wait_group", bulk_wait, 1, 90, UNTYPED)                    \
    X(MAP_REPLACE, "tensormap.replace", map_replace, 2, 90, UNTYPED | SPECIFIC)            \
    X(MAP_PUBLISH, "tensormap.cp_fenceproxy", map_publish, 3, 90, UNTYPED | ALIGNED)       \
    X(LDMATRIX, "ldmatrix", load_matrix, 2, 75, RESULT | ALIGNED)                          \
    X(STMATRIX, "stmatrix", store_matrix, 2, 90, ALIGNED)                                  \
    X(MOVMATRIX, "movmatrix", transpose_matrix, 2, 75, RESULT | ALIGNED)                   \
    X(MMA, "mma", mma, 4, 75, RESULT | ALIGNED)                                            \
    X(WGMMA, "wgmma.mma_async", wgmma, 4, 90, RESULT | ALIGNED | HOPPER)                   \
    X(WGMMA_FENCE, "wgmma.fence", wgmma_fence, 0, 90, ALIGNED | HOPPER | UNTYPED)          \
    X(WGMMA_COMMIT, "wgmma.commit_group", wgmma_commit, 0, 90, ALIGNED | HOPPER | UNTYPED) \
    X(WGMMA_WAIT, "wgmma.wait_group", wgmma_wait, 1, 90, ALIGNED | HOPPER | UNTYPED)

enum opcode {
#define AS_ENUM(id, ...) OP_##id,
    OPCODES(AS_ENUM)
#undef AS_ENUM
    OP_COUNT
};

/* Modifiers that are simply present or absent. */
/* clang-format off */
#define FLAGS(X) \
    X(FTZ, "ftz") X(SAT, "sat") X(SATFINITE, "satfinite") X(RELU, "relu") X(APPROX, "approx") \
    X(NAN, "NaN") X(XORSIGN, "xorsign") X(ABS, "abs") X(LO, "lo") X(HI, "hi") X(WIDE, "wide") \
    X(CC, "cc") X(LEFT, "l") X(CLAMP, "clamp") X(SHIFTAMT, "shiftamt") X(TO, "to") \
    X(VOLATILE, "volatile") X(RELAXED, "relaxed") X(ACQUIRE, "acquire") X(RELEASE, "release") \
    X(ACQ_REL, "acq_rel") X(ARRIVE, "arrive") X(RED, "red") X(PARITY, "parity") \
    X(EXPECT_TX, "expect_tx") X(NOINC, "noinc") X(TENSOR, "tensor") X(TRANS, "trans") \
    X(CG, "cg") X(CACHE_HINT, "L2::cache_hint") X(CLUSTER, "cluster")
/* clang-format on */

enum flag {
#define AS_ENUM(id, spelling) FLAG_##id,
    FLAGS(AS_ENUM)
#undef AS_ENUM
    FLAG_INTEGRAL, /* the rounding is to a whole number: rni, rzi, rmi or rpi */
};

/* Modifiers that choose among an instruction's variants. */
/* clang-format off */
#define MODES(X) \
    X(ADD, "add") X(MIN, "min") X(MAX, "max") X(INC, "inc") X(DEC, "dec") X(AND, "and") \
    X(OR, "or") X(XOR, "xor") X(EXCH, "exch") X(CAS, "cas") X(POPC, "popc") X(UP, "up") \
    X(DOWN, "down") X(BFLY, "bfly") X(IDX, "idx") X(ALL, "all") X(ANY, "any") X(UNI, "uni") \
    X(BALLOT, "ballot") X(F4E, "f4e") X(B4E, "b4e") X(RC8, "rc8") X(ECL, "ecl") X(ECR, "ecr") \
    X(RC16, "rc16") X(FINITE, "finite") X(INFINITE, "infinite") X(NUMBER, "number") \
    X(NOTANUMBER, "notanumber") X(NORMAL, "normal") X(SUBNORMAL, "subnormal") \
    X(GLOBAL_ADDRESS, "global_address") X(RANK, "rank") X(BOX_DIM, "box_dim") \
    X(GLOBAL_DIM, "global_dim") X(GLOBAL_STRIDE, "global_stride") \
    X(ELEMENT_STRIDE, "element_stride") X(ELEMTYPE, "elemtype") \
    X(INTERLEAVE_LAYOUT, "interleave_layout") X(SWIZZLE_MODE, "swizzle_mode") \
    X(FILL_MODE, "fill_mode")
/* clang-format on */

enum mode {
    MODE_NONE,
#define AS_ENUM(id, spelling) MODE_##id,
    MODES(AS_ENUM)
#undef AS_ENUM
};

/* A comparison is the set of outcomes for which it holds. */
enum outcome {
    LESS = 1,
    EQUAL = 2,
    GREATER = 4,
    UNORDERED = 8,
};

enum space {
    SPACE_GENERIC,
    SPACE_GLOBAL,
    SPACE_SHARED,
    SPACE_LOCAL,
    SPACE_CONST,
    SPACE_PARAM,
};

struct opcode_info {
    const char *name;
    unsigned operands, first_target, traits;
};
extern const struct opcode_info opcode_info[OP_COUNT];

#endif
