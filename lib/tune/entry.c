/* Trying a config on a copy of a call. */
#include "lib/tune/tune.h"

#include "lib/native/block.h"

struct entry *entry_new(struct arena *arena, const struct call *call) {
    struct entry *entry = NEW(arena, struct entry);
    entry->call = *call;
    entry->call.slots =
        arena_copy(arena, call->slots, (size_t)call->kernel->slot_count, sizeof *call->slots);
    entry->room = NEW_ARRAY(arena, kiln_arg, call->kernel->tuning->room);
    return entry;
}

kiln_status entry_plan(struct entry *entry, const struct config *config, enum setting_kind kind) {
    TRY(tune_set(&entry->call, config, kind, entry->room, NULL, &entry->setting));
    TRY(tune_grid(&entry->call, config, entry->grid));
    if (entry->call.kernel->block)
        TRY(block_evaluate(&entry->call, &entry->setting.config->info, NULL,
                           &(struct device_block){0}));
    entry->is_empty = !entry->grid[0] || !entry->grid[1] || !entry->grid[2];
    return launch_check_grid(entry->call.kernel, entry->grid);
}
