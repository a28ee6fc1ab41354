/* The tile IR: a kernel as SSA values that are scalars or tiles, in structured regions.
 *
 * Nothing is implicit. The operands of an elementwise op have one shape, and, unless its row says
 * otherwise, one type: the front end has already promoted and broadcast. Signedness is in the
 * type. Integers wrap. Dividing an integer by zero, or shifting by the width or more, gives an
 * unspecified value and never traps. Memory never holds an i1, and fp8 values are only cast,
 * moved, selected and multiplied in a dot.
 *
 * A block is a list of ops that ends in a yield, and may use any value defined before it. Carried
 * value i of a loop is its operand i, its block's argument i, its yield's operand i and its result
 * i. All of a function lives in one arena, and every function here may fail (see base/error.h). */
#ifndef CODEGEN_IR_IR_H
#define CODEGEN_IR_IR_H

#include "base/text.h"
#include "codegen/ir/type.h"

enum ir_trait {
    IR_ELEMENTWISE = 1 << 0, /* pure; element i of a result depends on element i of each operand */
    IR_REARRANGES = 1 << 1,  /* pure; each element of a result is an element of an operand */
    IR_COMMUTES = 1 << 2,
    IR_READS = 1 << 3,   /* reads memory */
    IR_EFFECT = 1 << 4,  /* must run even if no result is used */
    IR_CONTROL = 1 << 5, /* its regions run for the program as a whole, not for each element */
};

enum {
    IR_ANY = -1
};

/* clang-format off */
#define IR_OPS(X) /* id, spelling, operands, traits */                                             \
    /* Every element has the bits `number`, zero-extended. */                                      \
    X(CONST, "const", 0, IR_ELEMENTWISE)                                                           \
    /* 0, 1, 2... as an i32 tile of rank 1. */                                                     \
    X(IOTA, "iota", 0, 0)                                                                          \
    /* i32 scalars, for the grid's `axis`. */                                                      \
    X(PROGRAM_ID, "program_id", 0, 0)                                                              \
    X(PROGRAM_COUNT, "program_count", 0, 0)                                                        \
    X(ADD, "add", 2, IR_ELEMENTWISE | IR_COMMUTES)                                                 \
    X(SUB, "sub", 2, IR_ELEMENTWISE)                                                               \
    X(MUL, "mul", 2, IR_ELEMENTWISE | IR_COMMUTES)                                                 \
    /* Integers truncate toward zero. fp32 may be off by 2 ulp, unless IR_EXACT. */                \
    X(DIV, "div", 2, IR_ELEMENTWISE)                                                               \
    /* Has the sign of the dividend, for floats too. */                                            \
    X(REM, "rem", 2, IR_ELEMENTWISE)                                                               \
    /* The high half of the product of two integers of 32 or 64 bits, taken as unsigned. */        \
    X(MULHI, "mulhi", 2, IR_ELEMENTWISE | IR_COMMUTES)                                             \
    X(AND, "and", 2, IR_ELEMENTWISE | IR_COMMUTES)                                                 \
    X(OR, "or", 2, IR_ELEMENTWISE | IR_COMMUTES)                                                   \
    X(XOR, "xor", 2, IR_ELEMENTWISE | IR_COMMUTES)                                                 \
    X(SHL, "shl", 2, IR_ELEMENTWISE)                                                               \
    /* Arithmetic if the type is signed. */                                                        \
    X(SHR, "shr", 2, IR_ELEMENTWISE)                                                               \
    /* A NaN operand is ignored, unless IR_PROPAGATE_NAN. */                                       \
    X(MIN, "min", 2, IR_ELEMENTWISE | IR_COMMUTES)                                                 \
    X(MAX, "max", 2, IR_ELEMENTWISE | IR_COMMUTES)                                                 \
    X(ABS, "abs", 1, IR_ELEMENTWISE)                                                               \
    X(FMA, "fma", 3, IR_ELEMENTWISE)                                                               \
    /* These give i1. With a NaN, only `ne` holds. */                                              \
    X(EQ, "eq", 2, IR_ELEMENTWISE | IR_COMMUTES)                                                   \
    X(NE, "ne", 2, IR_ELEMENTWISE | IR_COMMUTES)                                                   \
    X(LT, "lt", 2, IR_ELEMENTWISE)                                                                 \
    X(LE, "le", 2, IR_ELEMENTWISE)                                                                 \
    /* (i1 condition, if true, if false) */                                                        \
    X(SELECT, "select", 3, IR_ELEMENTWISE)                                                         \
    /* Between numbers; never to i1 (use `ne`), nor between fp8 and an integer. An integer extends \
     * by its own signedness. Floats narrow to nearest even, unless IR_TOWARD_ZERO, and to fp8     \
     * they saturate. A float becomes an integer toward zero, with no trap when out of range. */   \
    X(CAST, "cast", 1, IR_ELEMENTWISE)                                                             \
    /* Between types of one width; a pointer counts as 64 bits. */                                 \
    X(BITCAST, "bitcast", 1, IR_ELEMENTWISE)                                                       \
    /* (pointer, any integer): extends the integer to 64 bits and adds `number` bytes for each. */ \
    X(OFFSET, "offset", 2, IR_ELEMENTWISE)                                                         \
    /* A row of the math table, with that row's types. */                                          \
    X(MATH, "math", IR_ANY, IR_ELEMENTWISE)                                                        \
    /* Its operand, with an unchecked `hint` about it. */                                          \
    X(HINT, "hint", 1, IR_ELEMENTWISE)                                                             \
    /* PTX `assembly` over the elements; any types, one shape, one or more results. */             \
    X(ASM, "asm", IR_ANY, 0)                                                                       \
    /* Runs its region, scalars to scalars, for each element. */                                   \
    X(MAP, "map", IR_ANY, 0)                                                                       \
    /* Stretches axes of size 1. The operand has the result's rank, or is a scalar. */             \
    X(BROADCAST, "broadcast", 1, IR_REARRANGES)                                                    \
    /* Row-major. Also adds and drops axes of size 1, down to a scalar. */                         \
    X(RESHAPE, "reshape", 1, IR_REARRANGES)                                                        \
    /* The result's axis i is the operand's axis `order[i]`. */                                    \
    X(PERMUTE, "permute", 1, IR_REARRANGES)                                                        \
    /* Adds a last axis of size 2; `pick` drops one, keeping its element `number`. */              \
    X(JOIN, "join", 2, IR_REARRANGES)                                                              \
    X(PICK, "pick", 1, IR_REARRANGES)                                                              \
    /* (source, integer indices) along `axis`; the result has the shape of the indices, which are  \
     * taken modulo the source's size. */                                                          \
    X(GATHER, "gather", 2, 0)                                                                      \
    /* (integers of rank 1, mask) to i32 counts. Values outside the bins are dropped. */           \
    X(HISTOGRAM, "histogram", 2, 0)                                                                \
    /* n tiles of one shape, along `axis`. The region takes n left scalars, then n right ones, and \
     * yields n. A reduction drops the axis. A scan is inclusive; under IR_REVERSE it starts at    \
     * the end, and what it has gathered so far is still the left operand. */                      \
    X(REDUCE, "reduce", IR_ANY, 0)                                                                 \
    X(SCAN, "scan", IR_ANY, 0)                                                                     \
    /* (a[..., M, K], b[..., K, N], c[..., M, N]) gives a b + c in c's type: i32 for i8, fp64 for  \
     * fp64, else fp32 or fp16. a and b have one type, or two fp8 types (not fp8e4b15). fp32       \
     * operands lose their low 13 bits, unless IR_EXACT. For fp8, a `number` above 0 is the most   \
     * products that may be summed at reduced precision. */                                        \
    X(DOT, "dot", 3, 0)                                                                            \
    /* (pointers, mask, other), (pointers, mask, values), (pointers, mask, values[, expected]).    \
     * An atomic gives the old values. Float atomics are only add, exchange and compare. */        \
    X(LOAD, "load", 3, IR_READS)                                                                   \
    X(STORE, "store", 3, IR_EFFECT)                                                                \
    X(ATOMIC, "atomic", IR_ANY, IR_READS | IR_EFFECT)                                              \
    /* A box of a strided array, for block pointers and descriptors: see box.h. */                 \
    X(BOX_LOAD, "box_load", IR_ANY, IR_READS)                                                      \
    X(BOX_STORE, "box_store", IR_ANY, IR_EFFECT)                                                   \
    /* Orders memory accesses among the lanes of one program. */                                   \
    X(BARRIER, "barrier", 0, IR_EFFECT)                                                            \
    /* Unless every element is true, reports site `number` and ends the program. */                \
    X(ASSERT, "assert", 1, IR_EFFECT)                                                              \
    /* An unchecked promise that an i1 scalar is true. */                                          \
    X(ASSUME, "assume", 1, IR_EFFECT)                                                              \
    /* A line for each element of each operand, after `text`; in hexadecimal under IR_HEX. */      \
    X(PRINT, "print", IR_ANY, IR_EFFECT)                                                           \
    /* (i1 scalar), with two regions whose yields are its results. */                              \
    X(IF, "if", 1, IR_CONTROL)                                                                     \
    /* (carried..., start, stop, step), with a step above 0. The block's last argument counts from \
     * start while it is below stop; the loop ends properly even where that count would wrap. */   \
    X(FOR, "for", IR_ANY, IR_CONTROL)                                                              \
    /* (carried...). Its block holds one `test`, which, if false, ends the loop with the block's   \
     * arguments as the results. */                                                                \
    X(WHILE, "while", IR_ANY, IR_CONTROL)                                                          \
    X(TEST, "test", 1, IR_EFFECT)                                                                  \
    X(YIELD, "yield", IR_ANY, IR_EFFECT)                                                           \
    /* The rest are the GPU's. A view is a tile in shared memory; a permuted view is a view. */    \
    /* The same tile in another layout. */                                                         \
    X(CONVERT, "convert", 1, IR_REARRANGES)                                                        \
    /* A view of the first of `number` tiles; and (view, i32 scalar), a view of a later one. */    \
    X(ALLOCATE, "allocate", 0, IR_READS)                                                           \
    X(STAGE, "stage", 2, 0)                                                                        \
    /* (view, tile) writes; (view) reads. */                                                       \
    X(SHARE, "share", 2, IR_EFFECT)                                                                \
    X(FETCH, "fetch", 1, IR_READS)                                                                 \
    /* (view, pointers, mask, i1 scalar) starts to copy, if the scalar is true, 2^`number` elements\
     * at a time, with zeros where the mask is false. A commit closes a group of copies; a wait on \
     * views lets only the newest `number` groups go on. */                                        \
    X(COPY, "copy", 4, IR_EFFECT)                                                                  \
    X(COPY_COMMIT, "copy_commit", 0, IR_EFFECT)                                                    \
    X(COPY_WAIT, "copy_wait", IR_ANY, IR_EFFECT)                                                   \
    /* A signal is a view of one mbarrier. (signals) readies each for `number` arrivals; (signal,  \
     * i1) says that `number` bytes are coming; (signal) is each warp's arrival; (signal, i32      \
     * parity) waits for all of those. */                                                          \
    X(SIGNAL_INIT, "signal_init", 1, IR_EFFECT)                                                    \
    X(SIGNAL_EXPECT, "signal_expect", 2, IR_EFFECT)                                                \
    X(SIGNAL_ARRIVE, "signal_arrive", 1, IR_EFFECT)                                                \
    X(SIGNAL_WAIT, "signal_wait", 2, IR_EFFECT)                                                    \
    /* (view, signal, i1, coordinates...) has the copy engine fill a view from tensor map `number`.\
     * `axis` is the parameter that it reads through, or -1. */                                    \
    X(BOX_COPY, "box_copy", IR_ANY, IR_EFFECT)                                                     \
    /* (tile or view, view, tile) starts a dot on Hopper's tensor cores. Until a wait has passed it\
     * on, the result may only be another's accumulator. The wait lets only the newest `number` go \
     * on; its operands are the tiles that it passes on, then the views that are free again. */    \
    X(WGMMA, "wgmma", 3, IR_EFFECT)                                                                \
    X(WGMMA_WAIT, "wgmma_wait", IR_ANY, IR_EFFECT)
/* clang-format on */

#define IR_OP_ENUM(id, name, operands, traits) IR_##id,
enum ir_opcode {
    IR_OPS(IR_OP_ENUM) IR_OPCODE_COUNT
};

struct ir_op_info {
    const char *name;
    int operand_count;
    unsigned traits;
};
extern const struct ir_op_info ir_ops[IR_OPCODE_COUNT];

enum ir_flag {
    IR_EXACT = 1 << 0,
    IR_PROPAGATE_NAN = 1 << 1,
    IR_TOWARD_ZERO = 1 << 2,
    IR_REVERSE = 1 << 3,
    IR_VOLATILE = 1 << 4, /* a load, or assembly that is not pure: never moved, merged or dropped */
    IR_HEX = 1 << 5,
    IR_PAD_NAN = 1 << 6,    /* a box is padded with NaN, not zero */
    IR_DESCRIPTOR = 1 << 7, /* a box's base, outer strides and last offset are multiples of 16 B */
};

enum ir_atomic {
    IR_ATOMIC_ADD,
    IR_ATOMIC_MIN,
    IR_ATOMIC_MAX,
    IR_ATOMIC_AND,
    IR_ATOMIC_OR,
    IR_ATOMIC_XOR,
    IR_ATOMIC_EXCHANGE,
    IR_ATOMIC_COMPARE,
};
enum ir_ordering {
    IR_ACQ_REL,
    IR_ACQUIRE,
    IR_RELEASE,
    IR_RELAXED
};
enum ir_scope {
    IR_SCOPE_GPU,
    IR_SCOPE_CTA,
    IR_SCOPE_SYSTEM
};
enum ir_caching {
    IR_CACHE_DEFAULT,
    IR_CACHE_CA,
    IR_CACHE_CG,
    IR_CACHE_CV,
    IR_CACHE_WB,
    IR_CACHE_CS,
    IR_CACHE_WT,
};
enum ir_eviction {
    IR_EVICT_NORMAL,
    IR_EVICT_FIRST,
    IR_EVICT_LAST
};
enum ir_hint_kind {
    IR_MULTIPLE_OF,
    IR_MAX_CONTIGUOUS,
    IR_MAX_CONSTANCY,
    IR_NOT_NEGATIVE, /* not the user's word, but checked at launch */
};

/* What an op holds besides its operands. Unused bytes are 0, so that attributes compare as bytes:
 * set the fields one by one on a new op. */
struct ir_attributes {
    uint64_t number;
    uint32_t flags; /* enum ir_flag */
    int32_t axis;
    union {
        const struct math_function *math;
        const char *text;
        const struct layout *layout; /* a copy's, for its pointers */
        uint8_t order[IR_MAX_RANK];
        struct {
            uint8_t caching, eviction;       /* loads and stores */
            uint8_t atomic, ordering, scope; /* atomics */
            uint8_t checked_axes;            /* boxes: a bit for each axis that has a bound */
        } memory;
        struct {
            uint8_t kind;                   /* enum ir_hint_kind */
            uint8_t axis_bits[IR_MAX_RANK]; /* log2 of the promise for each axis, or a scalar's */
        } hint;
        struct {
            const char *text, *constraints;
            int pack;
        } assembly;
        struct {
            int stages, unroll; /* as tl.range gave them, or 0 */
            bool flatten;
        } loop;
    };
};

/* A place in the user's source. */
struct ir_location {
    const char *file;
    int line, column;
};

struct ir_value {
    struct ir_type type;
    int id;                       /* dense, and unique in the function: an index for side tables */
    int index;                    /* among its op's results, or its block's arguments */
    struct ir_op *op;             /* what defines it; NULL for an argument */
    struct ir_block *block;       /* for an argument, its block */
    struct ir_value *replacement; /* left by a pass, for ir_apply_replacements */
    const struct layout *layout;  /* on the GPU, where its elements are */
};

struct ir_op {
    enum ir_opcode opcode;
    int operand_count, result_count, region_count;
    struct ir_value **operands, **results;
    struct ir_block *regions[2];
    struct ir_attributes attr;
    struct ir_location location;
    int shared_offset, shared_size; /* on the GPU, its buffer or its scratch memory, in bytes */
    struct ir_block *block;
    struct ir_op *previous, *next;
};

struct ir_block {
    struct ir_op *first, *last;
    struct ir_op *parent; /* NULL for the function's body */
    VECTOR(struct ir_value *) arguments;
};

/* A run-time parameter: a scalar, which is the body's argument of the same index. */
struct ir_param {
    const char *name;
    int divisor; /* a power of two that divides it (for a pointer, its address); 1 if none */
};

/* A device_assert. */
struct ir_site {
    const char *message;
    struct ir_location location;
};

enum {
    IR_MAX_LOG_BYTES = 64 * 1024,
    IR_MAX_OPS_MADE =
        1 << 18 /* that are ever made for one function, by the front end and the passes */
};

struct ir_function {
    struct arena *arena;
    const char *name;
    struct ir_location location;
    struct ir_block *body; /* ends in a yield of nothing */
    VECTOR(struct ir_param) params;
    VECTOR(struct ir_site) sites;
    int value_count, ops_made;
    struct text log; /* what static_print wrote, cut short at IR_MAX_LOG_BYTES */
};

/* Visits a block's own ops. The body of the loop may unlink `op`, or add ops before it. */
#define EACH_OP(op, block)                                                                         \
    for (struct ir_op *op = (block)->first, *op##_next = NULL; op && (op##_next = op->next, true); \
         op = op##_next)

static inline bool ir_has_trait(const struct ir_op *op, unsigned traits) {
    return (ir_ops[op->opcode].traits & traits) != 0;
}

/* The op that defines `value`, if it has that opcode. */
static inline struct ir_op *ir_defined_by(const struct ir_value *value, enum ir_opcode opcode) {
    return value->op && value->op->opcode == opcode ? value->op : NULL;
}

static inline bool ir_is_loop(const struct ir_op *op) {
    return op->opcode == IR_FOR || op->opcode == IR_WHILE;
}

/* A `for` loop's bounds, and its counter. */
enum ir_bound {
    IR_START,
    IR_STOP,
    IR_STEP
};

static inline struct ir_value *ir_loop_bound(const struct ir_op *loop, enum ir_bound bound) {
    return loop->operands[loop->result_count + (int)bound];
}

static inline struct ir_value *ir_loop_counter(const struct ir_op *loop) {
    return loop->regions[0]->arguments.items[loop->result_count];
}

struct ir_function *ir_function_new(struct arena *arena, const char *name);
struct ir_value *ir_add_param(struct ir_function *function, const char *name, enum ir_elem elem,
                              int divisor);
/* A block that belongs to no op yet. */
struct ir_block *ir_block_new(struct ir_function *function);
struct ir_value *ir_add_argument(struct ir_function *function, struct ir_block *block,
                                 struct ir_type type);
struct ir_value *ir_add_result(struct ir_function *function, struct ir_op *op, struct ir_type type);
void ir_add_region(struct ir_op *op, struct ir_block *block);

/* Puts an op that is in no block before `before`, or at the end if that is NULL. */
void ir_link(struct ir_op *op, struct ir_block *block, struct ir_op *before);
void ir_unlink(struct ir_op *op);

/* Makes every operand follow its chain of replacements. */
struct ir_value *ir_resolve(struct ir_value *value);
void ir_apply_replacements(struct ir_block *block);

/* Calls `visit` on each op at any depth, an op before its regions. */
void ir_walk(struct ir_block *block, void (*visit)(struct ir_op *op, void *data), void *data);
/* Whether `op`, or an op within it, has one of `traits`. IR_VOLATILE counts as IR_EFFECT; a yield
 * or a test within it does not. */
bool ir_contains_trait(const struct ir_op *op, unsigned traits);
struct ir_block *ir_home(const struct ir_value *value);

/* Whether `value` is a constant, and if so its bits; and whether it is this one. */
bool ir_constant_bits(const struct ir_value *value, uint64_t *bits);
bool ir_is_constant(const struct ir_value *value, uint64_t bits);

/* For a broadcast, reshape, permute, join or pick: the operand's index bit that each index bit of
 * the result stands for, or -1 if it has none. */
void ir_source_bits(const struct ir_op *op, int8_t source[IR_MAX_INDEX_BITS]);

/* Fails with "file:line:column: message". */
_Noreturn void ir_fail(const struct ir_op *op, kiln_status status, const char *format, ...)
    PRINTF_LIKE(3);

/* Fails with KILN_ERROR_INTERNAL, naming the op, unless the function keeps the rules above. */
void ir_verify(const struct ir_function *function);
void ir_print(struct text *out, const struct ir_function *function);
void ir_print_op(struct text *out, const struct ir_op *op);

#endif
