/* The private door into the LLVM library: tile IR goes in; PTX or machine code, and the record of
 * how to launch it, come out.
 *
 * The two libraries each have their own copy of base/, thread-local message included, so a call
 * here catches its own failures and hands the message back. */
#ifndef CODEGEN_BACKEND_H
#define CODEGEN_BACKEND_H

#include "codegen/ir/ir.h"

/* Everything here can change the binary, so all but the path belongs in a cache key. */
struct backend_options {
    int arch;         /* 90 for sm_90; 0 for this machine's CPU */
    int ptx_version;  /* the newest that the assembler reads: 90 for PTX 9.0 */
    int shared_limit; /* bytes of shared memory that a program may have */
    int num_warps, num_stages;
    int max_registers;  /* 0 for no limit */
    bool fp_fusion;     /* a multiply and an add may fuse */
    bool flush_to_zero; /* libdevice's mode; true unless the source says otherwise */
    bool line_info;
    /* Count on nothing that a launch would have to check: see struct launch_record. */
    bool general;
    const char *libdevice_path; /* NULL if there is none: only a kernel that needs it fails */
};

/* An integer that the host computes from a launch, as postfix code in 64 bits. What differs from
 * one program or element to the next is known only by its range. Bundles hold these numbers, so the
 * list grows only at its end. */
enum host_opcode {
    HOST_CONSTANT, /* pushes `operand` */
    HOST_PARAM,    /* pushes IR parameter `operand`, extended by its signedness */
    HOST_GRID,     /* pushes the size of the grid's axis `operand` */
    HOST_WRAP32,   /* sign-extends the low half of the top of the stack */
    HOST_ADD,
    HOST_SUB,
    HOST_MUL,
    HOST_DIV, /* truncates */
    HOST_REM,
    HOST_MIN,
    HOST_MAX,
    HOST_SPAN, /* anything from the first operand up to, but not including, the second */
    HOST_OPCODE_COUNT
};

enum {
    HOST_MAX_STEPS = 15,
    MAX_GUARD_STEPS = 160,
    MAX_TENSOR_MAPS = 16,
    TENSOR_MAP_MAX_RANK = 5
};

struct host_step {
    int32_t opcode, operand;
};

struct host_expression {
    int32_t count;
    struct host_step steps[HOST_MAX_STEPS];
};

/* What to ask of cuTensorMapEncodeTiled. Axes are in its order, the contiguous one first, with
 * element strides of 1, no interleave and L2 promotion of 128 bytes. */
struct tensor_map_recipe {
    int32_t data_type, swizzle, fill; /* the driver's own enumerators */
    int32_t rank;
    uint32_t box[TENSOR_MAP_MAX_RANK];
    struct host_expression base;
    struct host_expression sizes[TENSOR_MAP_MAX_RANK];
    struct host_expression strides[TENSOR_MAP_MAX_RANK - 1]; /* in bytes, from the second axis on */
};

/* Where a failed device_assert leaves word. The runtime gives each loaded binary a range of site
 * numbers above 0; the kernel writes `program`, then `site`, as that range's first plus its own. */
struct assert_mailbox {
    uint32_t site;
    uint32_t program[3];
};

/* How to launch a binary. Its parameters are the IR's (an i1 as a byte); then, if it has asserts,
 * the mailbox's address (64 bits) and its first site number (32 bits); then each tensor map (128
 * bytes, by value).
 *
 * The code is right only if each axis of the grid is at most `grid_limit`, each tensor map can be
 * encoded, and the guard, if there is one, cannot be negative; and on the CPU, only if no two
 * buffers overlap. Any other launch needs the binary
 * compiled with `general`, which counts on none of this. */
struct launch_record {
    uint32_t threads;         /* in a block; 1 on the CPU; 0 if each launch says */
    uint32_t shared_bytes;    /* dynamic shared memory */
    uint64_t workspace_bytes; /* on the CPU, for each running program; aligned to 64 */
    uint32_t grid_limit[3];
    uint16_t has_asserts;
    uint16_t may_wait;      /* on the CPU: a program may spin until another gets somewhere */
    uint32_t arch_specific; /* assemble for sm_90a, not sm_90 */
    uint32_t tensor_map_count;
    int32_t guard_length;
    struct host_step guard[MAX_GUARD_STEPS];
};

/* The CPU takes the grids that a GPU does. */
enum {
    CPU_GRID_LIMIT_X = INT32_MAX,
    CPU_GRID_LIMIT_YZ = 65535
};

/* A CPU kernel runs one program a call. `params` is as for cuLaunchKernel. */
typedef void cpu_entry(void *const *params, const uint32_t program[3], const uint32_t grid[3],
                       void *workspace);

/* One compile. Results live in the function's arena, and the function is changed. */
struct backend_job {
    struct ir_function *function;
    struct backend_options options;
    bool wants_listings;
    int most_stages; /* of any loop, whatever it asks for; or 0 */

    const char *code; /* PTX, with a NUL after it; or a relocatable object for the CPU */
    size_t code_size;
    const char *symbol; /* the entry's name, which is ASCII */
    struct launch_record record;
    struct tensor_map_recipe *tensor_maps;
    const char *ir_listing, *llvm_listing; /* after the passes, if wanted */
    uint64_t passes_ns, lowering_ns, llvm_ns;
    char message[ERROR_MESSAGE_SIZE]; /* on failure */
    int fewer_stages; /* if shared memory ran out: a `most_stages` that is worth trying; or 0 */
};

struct cpu_code;

/* Any number of threads may call these at once. */
struct backend {
    const char *build_id; /* as base/build_id.h has it; always the first field */
    const char *llvm_version;
    kiln_status (*compile)(struct backend_job *job);
    kiln_status (*cpu_load)(const void *object, size_t size, const char *symbol,
                            struct cpu_code **code, cpu_entry **entry,
                            char message[ERROR_MESSAGE_SIZE]);
    void (*cpu_unload)(struct cpu_code *code);
};

/* The LLVM library's only export. */
extern __attribute__((visibility("default"))) const struct backend kiln_backend;

#endif
