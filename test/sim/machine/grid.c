/* Starts blocks in increasing order and gives their warps turns.
 *
 * A few blocks run at once, which keeps the host's caches warm. When they only poll, one more is
 * admitted, up to as many as the card would hold; so whatever would finish on a card finishes here,
 * and whatever would hang is reported. */
#include "test/sim/machine/copy.h"
#include "test/sim/machine/race.h"

#include <fenv.h>
#include <inttypes.h>

enum {
    USUAL_RESIDENTS = 3,
    WORKSPACE_BYTES = 64,

    /* A deadlock is this long a time with no progress, in which every block has polled in vain. */
    PATIENCE_ROUNDS = 64,
    PATIENCE_INSTRUCTIONS = 1 << 20,

    /* The time model. */
    LAUNCH_NANOSECONDS = 2000,
    SCHEDULERS = 4, /* in each multiprocessor, each issuing once a nanosecond */
    SECTORS_PER_NANOSECOND = 96,
};

static size_t local_bytes(const struct machine *machine) {
    return (size_t)machine->launch->kernel->local_bytes * LANES;
}

static struct block *block_create(struct machine *machine) {
    size_t registers = machine->program->registers.count;
    struct block *block = allocate(sizeof *block + machine->warp_count * sizeof *block->warps);
    block->shared = allocate(machine->shared_end);
    block->shadow = shadow_create(machine->shared_end);
    for (unsigned i = 0; i < machine->warp_count; i++) {
        struct warp *w = &block->warps[i];
        *w = (struct warp){.machine = machine, .block = block, .index = i};
        w->registers = allocate(registers * sizeof *w->registers);
        w->states = allocate(registers * sizeof *w->states);
        w->local = allocate(local_bytes(machine));
    }
    return block;
}

static void forget_mbarriers(struct block *block) {
    EACH (mbarrier, block->mbarriers)
        free(mbarrier->loads.items);
    block->mbarriers.count = 0;
}

static void block_free(const struct machine *machine, struct block *block) {
    for (unsigned i = 0; i < machine->warp_count; i++) {
        struct warp *w = &block->warps[i];
        free(w->registers);
        free(w->states);
        free(w->local);
        free(w->copies.transfers.items);
        free(w->bulk_stores.transfers.items);
        free(w->wgmma_chunks.items);
    }
    forget_mbarriers(block);
    free(block->mbarriers.items);
    shadow_free(block->shadow);
    free(block->shared);
    free(block);
}

static void warp_start(struct warp *w) {
    const struct launch *launch = w->machine->launch;
    w->alive = (uint32_t)low_bits(volume(launch->block) - w->index * LANES);
    w->paths[0] = (struct path){.pc = launch->kernel->start, .lanes = w->alive};
    w->path_count = 1;
    w->cycles = w->polls = w->last_polls = 0;
    w->clock = (struct clock){0};
    w->clock.of[w->index] = 1;
    w->copies.transfers.count = w->wgmma_chunks.count = 0;
    w->wgmma_commits = w->wgmma_retired = 0;
    w->wgmma_fenced = w->polled = false;
    memset(w->states, REGISTER_UNSET, launch->program->registers.count * sizeof *w->states);
    fill_pattern(w->local, local_bytes(w->machine), POISON);
}

/* Returns false if there is no block left, or no room for one. */
static bool admit_block(struct machine *machine) {
    const uint32_t *grid = machine->launch->grid;
    if (machine->started == volume(grid) || machine->resident == machine->launch->resident_limit)
        return false;
    if (machine->resident == machine->blocks.count)
        APPEND(machine->blocks, block_create(machine));
    struct block *block = machine->blocks.items[machine->resident++];
    block->number = machine->started++;
    block->last_spin = 0;
    block->id[0] = block->number % grid[0];
    block->id[1] = block->number / grid[0] % grid[1];
    block->id[2] = block->number / grid[0] / grid[1];
    block->running = (uint32_t)low_bits(machine->warp_count);
    memset(block->barriers, 0, sizeof block->barriers);
    forget_mbarriers(block);
    fill_pattern(block->shared, machine->shared_end, POISON);
    shadow_reset(block->shadow);
    for (unsigned i = 0; i < machine->warp_count; i++)
        warp_start(&block->warps[i]);
    return true;
}

static void retire_block(struct machine *machine, size_t position) {
    struct block **slot = &machine->blocks.items[position], *block = *slot;
    for (unsigned i = 0; i < machine->warp_count; i++) {
        struct warp *w = &block->warps[i];
        machine->cycles += w->cycles;
        machine->longest_warp = MAX(machine->longest_warp, w->cycles);
    }
    check_copies_finished(block);
    memmove(slot, slot + 1, (--machine->resident - position) * sizeof *slot);
    machine->blocks.items[machine->resident] = block;
    machine->progressed = true;
}

/* The order of the warps alternates, so that no result can rest on it. Returns whether any ran. */
static bool run_block(struct machine *machine, struct block *block) {
    bool backwards = (block->number + machine->rounds) % 2, ran = false;
    for (unsigned i = 0; i < machine->warp_count; i++) {
        struct warp *w = &block->warps[backwards ? machine->warp_count - 1 - i : i];
        if (!w->alive || w->at_barrier)
            continue;
        warp_run(w);
        ran = true;
        if (machine->instructions > machine->launch->step_limit)
            fault(w, WHOLE_WARP, CUDA_ERROR_LAUNCH_TIMEOUT,
                  "still running after %" PRIu64 " instructions (KILN_SIM_STEP_LIMIT)",
                  machine->launch->step_limit);
    }
    return ran;
}

static void run_round(struct machine *machine) {
    machine->progressed = machine->spun = false;
    machine->rounds++;
    for (size_t i = 0; i < machine->resident;) {
        struct block *block = machine->blocks.items[i];
        if (!run_block(machine, block)) {
            /* Only its own warps could open its barriers. Put it first, for the report. */
            machine->blocks.items[i] = machine->blocks.items[0];
            machine->blocks.items[0] = block;
            machine->resident = 1;
            report_deadlock(machine);
        }
        if (block->running)
            i++;
        else
            retire_block(machine, i);
    }
}

static bool all_spin(const struct machine *machine) {
    for (size_t i = 0; i < machine->resident; i++)
        if (machine->rounds - machine->blocks.items[i]->last_spin >= PATIENCE_ROUNDS)
            return false;
    return true;
}

static void run_grid(struct machine *machine) {
    uint64_t rounds = 0, instructions = 0; /* at the last progress */
    for (;;) {
        while (machine->resident < USUAL_RESIDENTS && admit_block(machine))
            continue;
        if (!machine->resident)
            return;
        run_round(machine);
        if (machine->progressed || (machine->spun && admit_block(machine))) {
            rounds = machine->rounds;
            instructions = machine->instructions;
        } else if (machine->rounds - rounds > PATIENCE_ROUNDS &&
                   machine->instructions - instructions > PATIENCE_INSTRUCTIONS &&
                   all_spin(machine)) {
            report_deadlock(machine);
        }
    }
}

static CUresult run_protected(struct machine *machine) {
    if (setjmp(machine->escape))
        return machine->status;
    run_grid(machine);
    return CUDA_SUCCESS;
}

/* Not a prediction: only a time that repeats exactly, and that rewards less work, more parallelism
 * and coalesced accesses. */
static uint64_t simulated_time(const struct machine *machine) {
    const struct launch *launch = machine->launch;
    uint64_t schedulers = SCHEDULERS * MIN(volume(launch->grid), launch->multiprocessors);
    return LAUNCH_NANOSECONDS + machine->longest_warp + machine->cycles / schedulers +
           machine->sectors / SECTORS_PER_NANOSECOND;
}

CUresult machine_run(const struct launch *launch, struct launch_cost *cost,
                     struct message *report) {
    struct machine machine = {
        .launch = launch,
        .program = launch->program,
        .warp_count = round_up(volume(launch->block), LANES) / LANES,
        .shared_end = launch->kernel->dynamic_shared_start + launch->dynamic_shared_bytes,
        .report = report,
    };
    if (!launch->dynamic_shared_bytes)
        machine.shared_end = SHARED_BASE + launch->kernel->shared_bytes;
    if (launch->cooperative)
        machine.workspace = heap_allocate_variable(WORKSPACE_BYTES, launch->device, &machine);

    fenv_t host;
    fegetenv(&host);
    fesetenv(FE_DFL_ENV);
    CUresult status = run_protected(&machine);
    fesetenv(&host);

    *cost = (struct launch_cost){machine.instructions, simulated_time(&machine)};
    EACH (block, machine.blocks)
        block_free(&machine, *block);
    free(machine.blocks.items);
    heap_free_owned(&machine);
    return status;
}
