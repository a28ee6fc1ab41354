/* A PTX module, decoded for execution.
 *
 * Every operand is a register. A literal, a special register or a variable's address is one whose
 * first value is not poison, so an instruction's handler never asks what kind it has. Registers and
 * instructions are numbered across the whole module, and functions have static frames: there is no
 * recursion. */
#ifndef SIM_PTX_PROGRAM_H
#define SIM_PTX_PROGRAM_H

#include "test/sim/ptx/opcode.h"
#include "test/sim/ptx/type.h"
#include "test/sim/status.h"

enum {
    NEWEST_PTX = 90,
    PC_BITS = 20,
    CONSTANT_BANK_BYTES = 65536,
    STATIC_SHARED_LIMIT = 49152,
    PARAMETER_LIMIT = 32764,
    SHARED_BASE = 1024, /* the first shared address: the hardware keeps those below for itself */
};

#define SPECIAL_REGISTERS(X) /* id, spelling, whether it has the parts .x, .y and .z */ \
    X(TID, "%tid", true)                                                                \
    X(NTID, "%ntid", true)                                                              \
    X(CTAID, "%ctaid", true)                                                            \
    X(NCTAID, "%nctaid", true)                                                          \
    X(CLUSTERID, "%clusterid", true)                                                    \
    X(NCLUSTERID, "%nclusterid", true)                                                  \
    X(CLUSTER_CTAID, "%cluster_ctaid", true)                                            \
    X(CLUSTER_NCTAID, "%cluster_nctaid", true)                                          \
    X(LANEID, "%laneid", false)                                                         \
    X(WARPID, "%warpid", false)                                                         \
    X(WARP_SZ, "WARP_SZ", false)                                                        \
    X(SMID, "%smid", false)                                                             \
    X(NSMID, "%nsmid", false)                                                           \
    X(LANEMASK_EQ, "%lanemask_eq", false)                                               \
    X(LANEMASK_LT, "%lanemask_lt", false)                                               \
    X(LANEMASK_LE, "%lanemask_le", false)                                               \
    X(LANEMASK_GT, "%lanemask_gt", false)                                               \
    X(LANEMASK_GE, "%lanemask_ge", false)                                               \
    X(DYNAMIC_SMEM_SIZE, "%dynamic_smem_size", false)                                   \
    X(ENVREG1, "%envreg1", false)                                                       \
    X(ENVREG2, "%envreg2", false)                                                       \
    X(CLOCK, "%clock", false)                                                           \
    X(CLOCK64, "%clock64", false)                                                       \
    X(GLOBALTIMER, "%globaltimer", false)

/* Registers of every origin up to a variable's are the same in all lanes. The clocks come last,
 * and change at each reading. */
enum origin {
    ORIGIN_DECLARED,
    ORIGIN_LITERAL,                   /* `value` */
    ORIGIN_VARIABLE,                  /* the address of variable number `value` */
#define AS_ENUM(id, ...) ORIGIN_##id, /* `value` is the axis */
    SPECIAL_REGISTERS(AS_ENUM)
#undef AS_ENUM
};

struct register_info {
    enum origin origin;
    unsigned bits;
    uint64_t value;
};

/* One register, a {vector}, a pair a|b, or an [address] whose coordinates follow its base. */
struct operand {
    uint16_t first, count; /* among the instruction's registers */
    bool negated;
    int64_t offset;
};

enum {
    MAX_OPERANDS = 10,
    MAX_TYPES = 4,
    NO_GUARD = 0, /* register 0 is the sink, `_` */
};

struct instruction {
    enum opcode opcode;
    uint32_t guard;
    bool guard_negated;
    uint8_t operand_count, type_count;
    uint8_t vector;     /* .v2, .x4 and the like, or the rank of a tensor copy; otherwise 1 */
    uint8_t comparison; /* a set of outcomes */
    uint16_t register_count, result_count; /* the results come first */
    uint16_t m, n, k;
    uint32_t *registers;
    struct operand *operands;
    uint64_t flags;
    enum type types[MAX_TYPES];
    enum space space; /* the first one named, which for a copy is the destination's */
    enum mode mode;
    enum rounding rounding;
    uint32_t target; /* a branch's instruction, or a call's function */
    uint32_t line;
    const char *text;
};

static inline bool has(const struct instruction *in, enum flag flag) {
    return in->flags >> flag & 1;
}

/* The parameters of device functions and of calls are local variables. Shared and local variables
 * get their addresses from each kernel's layout. */
struct variable {
    char *name;
    enum space space;
    bool is_dynamic;
    uint64_t size, alignment, address;
};

enum builtin {
    BUILTIN_NONE,
    BUILTIN_VPRINTF,
    BUILTIN_ASSERTFAIL,
};

struct function {
    char *name;
    bool is_kernel, is_defined;
    enum builtin builtin;
    uint32_t start, end;     /* its instructions */
    uint32_t first_variable; /* its results, then its parameters */
    uint32_t result_count, parameter_count;
    uint32_t return_register; /* holds, for each lane, the call to return to */

    /* Of a kernel. Zero stands for a directive that is absent. */
    uint32_t required_block[3], maximum_block[3], required_cluster[3], maximum_registers;
    uint32_t parameter_bytes, shared_bytes, local_bytes;
    uint32_t dynamic_shared_start;
    uint32_t *layout; /* for each variable */
};

struct program {
    char *source;
    int version, target; /* 87 for PTX 8.7, and 90 for sm_90 */
    char target_suffix;
    uint64_t constant_bank; /* its global address, or 0 */
    ARRAY(struct instruction) code;
    ARRAY(struct register_info) registers;
    ARRAY(struct variable) variables;
    ARRAY(struct function) functions;
};

/* Decodes `source`, and places its global variables on the device. On failure *out is NULL. */
CUresult program_parse(const char *source, int device, struct program **out, struct message *error);
void program_free(struct program *program);

/* Adds "line 12: add.s32 %r1, %r2, 1". */
void program_quote(const struct program *program, uint32_t pc, struct message *message);

/* Fills in the opcode and modifiers from a word such as "ld.global.v2.f32". Returns NULL, or the
 * part of the word that it does not know. */
const char *decode_mnemonic(const char *word, size_t length, struct instruction *in);

/* How many types the instruction can name. One more would be a form that is not modelled. */
unsigned most_types(const struct instruction *in);

/* The oldest target that has the instruction with these types and modifiers. */
int first_target(const struct instruction *in);

#endif
