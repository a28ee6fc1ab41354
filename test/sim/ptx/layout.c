/* Places the parameters of each kernel, and the shared and local variables that it can reach. */
#include "test/sim/ptx/parser.h"

#define UNPLACED UINT32_MAX
enum {
    LOCAL_LIMIT = 512 * 1024,
    DYNAMIC_ALIGNMENT = 16,
};

static _Noreturn void reject_at(struct parser *p, uint32_t pc, const char *problem,
                                const char *name) {
    const struct instruction *in = &p->program->code.items[pc];
    p->token = (struct token){.text = in->text, .line = in->line};
    reject(p, "'%s' %s", name, problem);
}

static uint32_t reserve(uint32_t *used, uint64_t base, const struct variable *variable) {
    uint64_t address = round_up(base + *used, variable->alignment);
    *used = (uint32_t)MIN(address + variable->size - base, INT32_MAX);
    return (uint32_t)address;
}

static void place(const struct program *program, struct function *kernel, size_t index) {
    const struct variable *variable = &program->variables.items[index];
    if (kernel->layout[index] != UNPLACED)
        return;
    if (variable->space == SPACE_PARAM)
        kernel->layout[index] = reserve(&kernel->parameter_bytes, 0, variable);
    else if (variable->space == SPACE_LOCAL)
        kernel->layout[index] = reserve(&kernel->local_bytes, 0, variable);
    else if (variable->space == SPACE_SHARED && !variable->is_dynamic)
        kernel->layout[index] = reserve(&kernel->shared_bytes, SHARED_BASE, variable);
}

/* A function whose variables are being placed, and the one that calls it. */
struct frame {
    const struct function *function;
    const struct frame *caller;
};

static void place_reachable(struct parser *p, struct function *kernel, const struct frame *frame);

static void place_callee(struct parser *p, struct function *kernel, const struct frame *caller,
                         uint32_t pc) {
    const struct program *program = p->program;
    const struct function *callee = &program->functions.items[program->code.items[pc].target];
    if (!callee->is_defined && !callee->builtin)
        reject_at(p, pc, "is called but not defined", callee->name);
    for (const struct frame *frame = caller; frame; frame = frame->caller)
        if (frame->function == callee)
            reject_at(p, pc, "is recursive, which the simulator does not model", callee->name);
    place_reachable(p, kernel, &(struct frame){callee, caller});
}

static void place_reachable(struct parser *p, struct function *kernel, const struct frame *frame) {
    const struct program *program = p->program;
    const struct function *function = frame->function;
    for (uint32_t i = 0; i < function->result_count + function->parameter_count; i++)
        place(program, kernel, function->first_variable + i);
    for (uint32_t pc = function->start; pc < function->end; pc++) {
        const struct instruction *in = &program->code.items[pc];
        for (unsigned i = 0; i < in->register_count; i++) {
            const struct register_info *info = &program->registers.items[in->registers[i]];
            if (info->origin == ORIGIN_VARIABLE)
                place(program, kernel, info->value);
        }
        if (in->opcode == OP_CALL)
            place_callee(p, kernel, frame, pc);
    }
}

static bool is_dynamic_shared(const struct variable *variable) {
    return variable->space == SPACE_SHARED && variable->is_dynamic;
}

/* All dynamic arrays start at one address, after the static variables. */
static void place_dynamic_shared(const struct program *program, struct function *kernel) {
    uint64_t alignment = DYNAMIC_ALIGNMENT;
    EACH (variable, program->variables)
        if (is_dynamic_shared(variable))
            alignment = MAX(alignment, variable->alignment);
    kernel->dynamic_shared_start = round_up(SHARED_BASE + kernel->shared_bytes, alignment);
    for (size_t i = 0; i < program->variables.count; i++)
        if (is_dynamic_shared(&program->variables.items[i]))
            kernel->layout[i] = kernel->dynamic_shared_start;
}

static void lay_out(struct parser *p, struct function *kernel) {
    size_t bytes = p->program->variables.count * sizeof *kernel->layout;
    kernel->layout = memset(allocate(bytes), 0xff, bytes);
    place_reachable(p, kernel, &(struct frame){kernel, NULL});
    place_dynamic_shared(p->program, kernel);
    if (kernel->shared_bytes > STATIC_SHARED_LIMIT)
        reject_at(p, kernel->start, "has more than 48 KiB of static shared memory", kernel->name);
    if (kernel->parameter_bytes > PARAMETER_LIMIT)
        reject_at(p, kernel->start, "has more than 32764 bytes of parameters", kernel->name);
    if (kernel->local_bytes > LOCAL_LIMIT)
        reject_at(p, kernel->start, "has more than 512 KiB of local memory", kernel->name);
}

void lay_out_kernels(struct parser *p) {
    EACH (function, p->program->functions)
        if (function->is_kernel && function->is_defined)
            lay_out(p, function);
}
