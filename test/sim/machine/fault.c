/* The reports that end a launch. */
#include "test/sim/machine/machine.h"

void describe_thread(unsigned warp, unsigned lane, struct message *message) {
    if (lane == WHOLE_WARP)
        message_add(message, "warp %u", warp);
    else
        message_add(message, "thread %u (warp %u, lane %u)", warp * LANES + lane, warp, lane);
}

static void describe_place(const struct warp *w, unsigned lane, struct message *report) {
    const uint32_t *id = w->block->id;
    message_add(report, "\n  block (%u, %u, %u), ", id[0], id[1], id[2]);
    describe_thread(w->index, lane, report);
    message_add(report, ", PTX ");
    program_quote(w->machine->program, w->pc, report);
}

static _Noreturn void stop(struct machine *machine, CUresult status) {
    machine->status = status;
    longjmp(machine->escape, 1);
}

void fault(struct warp *w, unsigned lane, CUresult status, const char *format, ...) {
    struct message *report = w->machine->report;
    message_add(report, "kernel %s: ", w->machine->launch->kernel->name);
    va_list arguments;
    va_start(arguments, format);
    message_vadd(report, format, arguments);
    va_end(arguments);
    describe_place(w, lane, report);
    stop(w->machine, status);
}

void unsupported(struct warp *w, const char *what) {
    fault(w, WHOLE_WARP, CUDA_ERROR_ILLEGAL_INSTRUCTION,
          "the simulator cannot run this form of %s: %s", opcode_info[w->in->opcode].name, what);
}

static void describe_mbarriers(const struct block *block, struct message *report) {
    EACH (mbarrier, block->mbarriers)
        message_add(report,
                    "\n  the mbarrier at 0x%x lacks %d of %d arrivals and %lld bytes in phase %u",
                    mbarrier->address, mbarrier->pending, mbarrier->expected,
                    (long long)mbarrier->pending_bytes, mbarrier->phase);
}

void report_deadlock(struct machine *machine) {
    enum {
        BLOCKS_SHOWN = 2
    };
    struct message *report = machine->report;
    message_add(report, "kernel %s: deadlock: every warp waits or polls, and nothing changes",
                machine->launch->kernel->name);
    for (size_t i = 0; i < MIN(machine->resident, BLOCKS_SHOWN); i++) {
        const struct block *block = machine->blocks.items[i];
        describe_mbarriers(block, report);
        EACH_LANE (index, block->running)
            describe_place(&block->warps[index], WHOLE_WARP, report);
    }
    stop(machine, CUDA_ERROR_LAUNCH_TIMEOUT);
}
