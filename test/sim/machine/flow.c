/* Steps a warp: branches, calls, divergence and reconvergence.
 *
 * A divergent branch splits a path in two. The path deepest in calls, and then earliest in the
 * code, runs first, and paths that meet merge. A collective instruction holds its path until the
 * lanes that it needs have come. Nothing else is promised, as on a card. */
#include "test/sim/machine/memory.h"
#include "test/sim/machine/race.h"

enum {
    TURN = 4096 /* instructions */
};

typedef void handler(struct warp *w, const struct instruction *in);
static handler *const handlers[OP_COUNT] = {
#define AS_ROW(id, name, function, ...) run_##function,
    OPCODES(AS_ROW)
#undef AS_ROW
};

/* Sends some or all lanes of the running path elsewhere. */
static void redirect(struct warp *w, uint32_t lanes, uint32_t pc, int depth_change) {
    struct path *path = &w->paths[0];
    struct path moved = {.pc = pc, .lanes = lanes, .depth = path->depth + depth_change};
    if (lanes == path->lanes) {
        *path = moved;
    } else {
        path->lanes &= ~lanes;
        w->paths[w->path_count++] = moved;
    }
}

static void merge_paths(struct warp *w) {
    for (unsigned i = 0; i < w->path_count; i++) {
        for (unsigned j = w->path_count - 1; j > i; j--) {
            struct path *kept = &w->paths[i];
            if (w->paths[j].pc != kept->pc)
                continue;
            kept->lanes |= w->paths[j].lanes;
            kept->gathering = kept->gave_way = false;
            w->paths[j] = w->paths[--w->path_count];
        }
    }
}

static bool goes_before(const struct path *a, const struct path *b) {
    if (a->gathering != b->gathering)
        return b->gathering;
    if (a->gave_way != b->gave_way)
        return b->gave_way;
    return a->depth != b->depth ? a->depth > b->depth : a->pc < b->pc;
}

/* Every path waits for another. Only bar.warp.sync can meet its like at another instruction. */
static void resolve_standoff(struct warp *w) {
    const struct program *program = w->machine->program;
    for (unsigned i = 0; i < w->path_count; i++) {
        if (program->code.items[w->paths[i].pc].opcode == OP_WARP_SYNC)
            continue;
        const struct path *other = &w->paths[i == 0];
        struct message elsewhere = {0};
        program_quote(program, other->pc, &elsewhere);
        w->pc = w->paths[i].pc;
        fault(w, WHOLE_WARP, CUDA_ERROR_LAUNCH_FAILED,
              "divergent warp: lanes 0x%08x wait for the others, but lanes 0x%08x wait at %s",
              w->paths[i].lanes, other->lanes, elsewhere.text);
    }
    synchronize_lanes(w);
    for (unsigned i = 0; i < w->path_count; i++) {
        w->paths[i].pc++;
        w->paths[i].gathering = false;
    }
}

static void choose_path(struct warp *w) {
    merge_paths(w);
    unsigned best = 0;
    for (unsigned i = 1; i < w->path_count; i++)
        if (goes_before(&w->paths[i], &w->paths[best]))
            best = i;
    struct path chosen = w->paths[best];
    w->paths[best] = w->paths[0];
    w->paths[0] = chosen;
    if (chosen.gathering)
        resolve_standoff(w);
    else if (chosen.gave_way)
        for (unsigned i = 0; i < w->path_count; i++)
            w->paths[i].gave_way = false;
}

static uint32_t member_lanes(struct warp *w, const struct instruction *in) {
    const uint64_t *masks = get(w, in->operand_count - 1);
    uint32_t members = 0;
    EACH_LANE (lane, w->active) {
        if (!(masks[lane] >> lane & 1))
            fault(w, lane, CUDA_ERROR_ILLEGAL_INSTRUCTION,
                  "the lane is not in its own member mask, 0x%08x", (uint32_t)masks[lane]);
        members |= (uint32_t)masks[lane];
    }
    return members;
}

/* Whether all the lanes that a collective instruction needs are here. */
static bool gathered(struct warp *w, const struct instruction *in, unsigned traits) {
    uint32_t missing = w->alive & ~w->active & (traits & MEMBERS ? member_lanes(w, in) : ALL_LANES);
    if (missing & w->paths[0].lanes)
        fault(w, WHOLE_WARP, CUDA_ERROR_LAUNCH_FAILED,
              "divergent warp: the guard keeps lanes 0x%08x from an instruction that needs them",
              missing & w->paths[0].lanes);
    return !missing;
}

static void step(struct warp *w) {
    struct path *path = &w->paths[0];
    const struct instruction *in = &w->machine->program->code.items[path->pc];
    w->in = in;
    w->pc = path->pc++;
    w->active = path->lanes;
    w->cycles++;
    w->machine->instructions++;
    if (in->guard != NO_GUARD) {
        if (w->states[in->guard] != REGISTER_READY)
            settle_register(w, in->guard, false);
        uint32_t lanes = true_lanes(w->registers[in->guard]);
        w->active &= in->guard_negated ? ~lanes : lanes;
        if (!w->active)
            return;
    }
    for (unsigned i = in->result_count; i < in->register_count; i++)
        if (w->states[in->registers[i]] != REGISTER_READY)
            settle_register(w, in->registers[i], false);

    unsigned traits = opcode_info[in->opcode].traits;
    if (traits & (ALIGNED | MEMBERS) && !gathered(w, in, traits)) {
        path->pc = w->pc;
        path->gathering = true;
    } else {
        handlers[in->opcode](w, in);
    }
}

void note_poll(struct warp *w, uint64_t address) {
    w->polled = true;
    w->polls = w->polls * 31 + address;
}

/* A loop that polls gives way at each trip. If it looked where it looked before, it is spinning. */
static void give_way(struct warp *w, uint32_t lanes) {
    if (w->polls == w->last_polls) {
        w->machine->spun = true;
        w->block->last_spin = w->machine->rounds;
    } else {
        w->machine->progressed = true;
    }
    w->last_polls = w->polls;
    w->polls = 0;
    w->polled = false;
    for (unsigned i = 0; i < w->path_count; i++)
        w->paths[i].gave_way |= w->paths[i].lanes == lanes;
}

void warp_run(struct warp *w) {
    for (unsigned i = 0; i < TURN; i++) {
        if (w->path_count > 1)
            choose_path(w);
        step(w);
        if (!w->alive || w->at_barrier)
            return;
        if (w->polled && w->in->opcode == OP_BRA && w->active && w->in->target <= w->pc) {
            give_way(w, w->active);
            return;
        }
    }
    w->machine->progressed = true;
}

void run_branch(struct warp *w, const struct instruction *in) {
    redirect(w, w->active, in->target, 0);
}

/* The active lanes whose value is that of `lane`. */
static uint32_t lanes_like(const struct warp *w, const uint64_t values[LANES], unsigned lane) {
    uint32_t lanes = 0;
    EACH_LANE (other, w->active)
        lanes |= (uint32_t)((uint32_t)values[other] == (uint32_t)values[lane]) << other;
    return lanes;
}

void run_indexed_branch(struct warp *w, const struct instruction *in) {
    const uint64_t *indices = get(w, 0);
    uint32_t first = in->target + 1, end = w->machine->program->code.items[in->target].target;
    for (uint32_t rest = w->active, lanes; rest; rest &= ~lanes) {
        unsigned lane = first_lane(rest);
        uint32_t index = (uint32_t)indices[lane];
        if (end < first || index >= end - first)
            fault(w, lane, CUDA_ERROR_ILLEGAL_INSTRUCTION, "the jump table has no entry %u", index);
        lanes = lanes_like(w, indices, lane);
        redirect(w, lanes, first + index, 0);
    }
}

/* Copies a call's arguments into the callee's parameters, or its results back. */
static void pass_values(struct warp *w, uint32_t lanes, const struct instruction *call, bool back) {
    const struct program *program = w->machine->program;
    const struct function *callee = &program->functions.items[call->target];
    const uint32_t *layout = w->machine->launch->kernel->layout;
    unsigned first = back ? 0 : callee->result_count;
    unsigned end = back ? callee->result_count : call->register_count;
    for (unsigned i = first; i < end; i++) {
        size_t outer = program->registers.items[call->registers[i]].value;
        size_t inner = callee->first_variable + i;
        size_t size =
            MIN(program->variables.items[outer].size, program->variables.items[inner].size);
        EACH_LANE (lane, lanes) {
            uint8_t *local = local_memory(w, lane);
            memmove(local + layout[back ? outer : inner], local + layout[back ? inner : outer],
                    size);
        }
    }
}

void run_call(struct warp *w, const struct instruction *in) {
    const struct function *callee = &w->machine->program->functions.items[in->target];
    pass_values(w, w->active, in, false);
    if (callee->builtin) {
        EACH_LANE (lane, w->active)
            run_builtin(w, lane, callee);
        pass_values(w, w->active, in, true);
        return;
    }
    EACH_LANE (lane, w->active)
        w->registers[callee->return_register][lane] = w->pc;
    redirect(w, w->active, callee->start, 1);
}

void run_return(struct warp *w, const struct instruction *in) {
    const struct program *program = w->machine->program;
    const struct function *function = program->functions.items;
    while (w->pc < function->start || w->pc >= function->end)
        function++;
    if (function->is_kernel) {
        run_exit(w, in);
        return;
    }
    const uint64_t *calls = w->registers[function->return_register];
    for (uint32_t rest = w->active, lanes; rest; rest &= ~lanes) {
        uint32_t call = (uint32_t)calls[first_lane(rest)];
        lanes = lanes_like(w, calls, first_lane(rest));
        pass_values(w, lanes, &program->code.items[call], true);
        redirect(w, lanes, call + 1, -1);
    }
}

void run_exit(struct warp *w, const struct instruction *in) {
    (void)in;
    w->alive &= ~w->active;
    w->paths[0].lanes &= ~w->active;
    if (!w->paths[0].lanes)
        w->paths[0] = w->paths[--w->path_count];
    for (unsigned i = 0; i < w->path_count; i++)
        w->paths[i].gathering = false;
    if (!w->alive) {
        w->block->running &= ~(1u << w->index);
        w->machine->progressed = true;
        barriers_note_exit(w);
    }
}

void run_trap(struct warp *w, const struct instruction *in) {
    (void)in;
    fault(w, first_lane(w->active), CUDA_ERROR_LAUNCH_FAILED, "trap");
}

void run_nothing(struct warp *w, const struct instruction *in) {
    (void)w, (void)in;
}

void run_set_register_count(struct warp *w, const struct instruction *in) {
    (void)in;
    uint64_t count = get_uniform(w, 0, TYPE_U32);
    if (count < 24 || count > 256 || count % 8)
        unsupported(w, "the count must be a multiple of 8 from 24 to 256");
    if (w->machine->warp_count % WARPGROUP)
        unsupported(w, "the block is not made of whole warpgroups");
}
