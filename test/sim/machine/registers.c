/* First values of registers, and the ways to read and write them. */
#include "test/sim/machine/machine.h"

#include <inttypes.h>

static uint64_t variable_address(const struct machine *machine, uint64_t index) {
    const struct variable *variable = &machine->program->variables.items[index];
    bool in_module = variable->space == SPACE_GLOBAL || variable->space == SPACE_CONST;
    return in_module ? variable->address : machine->launch->kernel->layout[index];
}

static uint32_t thread_coordinate(const uint32_t block[3], uint32_t thread, uint64_t axis) {
    for (uint64_t i = 0; i < axis; i++)
        thread /= block[i];
    return thread % block[axis];
}

static uint64_t first_value(const struct warp *w, const struct register_info *info, unsigned lane) {
    const struct launch *launch = w->machine->launch;
    uint64_t axis = info->value;
    switch (info->origin) {
    case ORIGIN_DECLARED:
        return (uint64_t)POISON << 32 | POISON;
    case ORIGIN_LITERAL:
        return info->value;
    case ORIGIN_VARIABLE:
        return variable_address(w->machine, info->value);
    case ORIGIN_TID:
        return thread_coordinate(launch->block, w->index * LANES + lane, axis);
    case ORIGIN_NTID:
        return launch->block[axis];
    case ORIGIN_CTAID:
        return w->block->id[axis];
    case ORIGIN_NCTAID:
        return launch->grid[axis];
    case ORIGIN_CLUSTERID:
        return w->block->id[axis] / launch->cluster[axis];
    case ORIGIN_NCLUSTERID:
        return launch->grid[axis] / launch->cluster[axis];
    case ORIGIN_CLUSTER_CTAID:
        return w->block->id[axis] % launch->cluster[axis];
    case ORIGIN_CLUSTER_NCTAID:
        return launch->cluster[axis];
    case ORIGIN_LANEID:
        return lane;
    case ORIGIN_WARPID:
        return w->index;
    case ORIGIN_WARP_SZ:
        return LANES;
    case ORIGIN_SMID:
        return w->block->number % launch->multiprocessors;
    case ORIGIN_NSMID:
        return launch->multiprocessors;
    case ORIGIN_LANEMASK_EQ:
        return 1u << lane;
    case ORIGIN_LANEMASK_LT:
        return low_bits(lane);
    case ORIGIN_LANEMASK_LE:
        return low_bits(lane + 1);
    case ORIGIN_LANEMASK_GT:
        return ~low_bits(lane + 1);
    case ORIGIN_LANEMASK_GE:
        return ~low_bits(lane);
    case ORIGIN_DYNAMIC_SMEM_SIZE:
        return launch->dynamic_shared_bytes;
    case ORIGIN_ENVREG1:
        return w->machine->workspace >> 32;
    case ORIGIN_ENVREG2:
        return w->machine->workspace;
    case ORIGIN_CLOCK:
    case ORIGIN_CLOCK64:
    case ORIGIN_GLOBALTIMER:
        break;
    }
    return w->machine->instructions;
}

/* A move only renames: the assembler gives both names one register, so the copy is in flight too.
 * That, and a wgmma's claim on its own registers, is for their handlers to record. */
static void check_in_flight(struct warp *w, uint32_t number, bool writing) {
    uint32_t claim = w->states[number] - REGISTER_IN_FLIGHT;
    bool accumulator = claim % 2 == 0;
    if (claim / 2 < w->wgmma_retired)
        w->states[number] = REGISTER_READY;
    else if (w->in->opcode != OP_MOV && (accumulator || writing))
        fault(w, WHOLE_WARP, CUDA_ERROR_LAUNCH_FAILED,
              "%s of a register that is %s of a wgmma, before its wgmma.wait_group",
              writing ? "write" : "read", accumulator ? "the accumulator" : "an operand");
}

void settle_register(struct warp *w, uint32_t number, bool writing) {
    if (w->states[number] >= REGISTER_IN_FLIGHT) {
        check_in_flight(w, number, writing);
    } else if (w->states[number] == REGISTER_UNSET) {
        const struct register_info *info = &w->machine->program->registers.items[number];
        uint64_t *values = w->registers[number], common = first_value(w, info, 0);
        if (info->origin <= ORIGIN_VARIABLE) {
            ALL (lane)
                values[lane] = common;
        } else {
            ALL (lane)
                values[lane] = first_value(w, info, lane);
        }
        if (info->origin < ORIGIN_CLOCK)
            w->states[number] = REGISTER_READY;
    }
}

void write_register(struct warp *w, uint32_t number, const uint64_t values[LANES]) {
    bool whole = w->active == ALL_LANES;
    if (w->states[number] != REGISTER_READY && (!whole || w->states[number] != REGISTER_UNSET))
        settle_register(w, number, true);
    w->states[number] = REGISTER_READY;
    uint64_t *target = w->registers[number];
    if (whole) {
        memcpy(target, values, sizeof *w->registers);
    } else {
        EACH_LANE (lane, w->active)
            target[lane] = values[lane];
    }
}

uint32_t true_lanes(const uint64_t values[LANES]) {
    uint32_t lanes = 0;
    ALL (lane)
        lanes |= (uint32_t)(values[lane] & 1) << lane;
    return lanes;
}

uint32_t get_predicate(struct warp *w, unsigned operand) {
    uint32_t lanes = true_lanes(get(w, operand));
    return w->in->operands[operand].negated ? ~lanes : lanes;
}

void put_predicate(struct warp *w, unsigned element, uint32_t lanes) {
    uint64_t values[LANES];
    ALL (lane)
        values[lane] = lanes >> lane & 1;
    put_element(w, element, values);
}

void put_uniform(struct warp *w, uint64_t value) {
    uint64_t values[LANES];
    ALL (lane)
        values[lane] = value;
    put(w, values);
}

uint64_t get_uniform(struct warp *w, unsigned operand, enum type type) {
    const uint64_t *values = get(w, operand);
    uint64_t value = extend(values[first_lane(w->active)], type);
    EACH_LANE (lane, w->active)
        if (extend(values[lane], type) != value)
            fault(w, lane, CUDA_ERROR_ILLEGAL_INSTRUCTION,
                  "operand %u must be the same in every lane, but is both 0x%" PRIx64
                  " and 0x%" PRIx64,
                  operand + 1, value, extend(values[lane], type));
    return value;
}
