/* A pin makes a roster of its own: the configs that agree with it, or if there are none, every
 * config with its values. */
#include "lib/tune/tune.h"

#include "base/api.h"
#include "base/fork.h"

struct pinning {
    struct tuning *tuning;
    const kiln_config *pin;
    const struct roster *roster;
};

static const struct config *overridden(struct py *py, struct tuning *tuning,
                                       const struct config *config, struct known pin) {
    struct draft draft = draft_of_config(py, config);
    draft_set_all(py, &draft, pin);
    if (tuning->inductor && (inductor_is_tiled(tuning->inductor)
                                 ? !inductor_allows(tuning->inductor, draft_values(&draft))
                                 : tuning->inductor->decorator != DECORATOR_USER))
        fail(KILN_ERROR_ARGUMENT, "the pin breaks a limit that Inductor wrote the kernel for");
    return catalog_add(py, &tuning->catalog, &draft);
}

static void make_roster(struct py *py, void *data) {
    struct pinning *pinning = data;
    struct tuning *tuning = pinning->tuning;
    struct arena *arena = &tuning->catalog.scope.arena;
    struct draft pin = tune_draft(py, tuning, pinning->pin);
    kiln_named *values = NEW_ARRAY(arena, kiln_named, pin.values.count);
    for (int i = 0; i < pin.values.count; i++) {
        const kiln_named *given = &pin.values.items[i];
        int slot = config_slot(py, &tuning->catalog.scope, given->name);
        if (slot >= 0 && !tuning->catalog.grid.is_configured[slot])
            fail(KILN_ERROR_ARGUMENT, "the pin sets '%s', which no config does", given->name);
        values[i] = (kiln_named){arena_string(arena, given->name), arg_copy(arena, &given->value)};
    }
    struct roster *roster = NEW(arena, struct roster);
    const struct roster *all = tuning->unpinned;
    struct candidates kept = {0};
    roster->pin = (struct known){values, pin.values.count};
    for (int i = 0; i < all->configs.count; i++) {
        if (config_agrees(all->configs.items[i], roster->pin))
            PUSH(arena, kept.configs, all->configs.items[i]);
    }
    for (int i = kept.configs.count ? all->configs.count : 0; i < all->configs.count; i++)
        candidates_add(arena, &kept, overridden(py, tuning, all->configs.items[i], roster->pin));
    roster->configs.items = kept.configs.items;
    roster->configs.count = kept.configs.count;
    tune_finish_roster(tuning, roster);
    pinning->roster = roster;
}

kiln_status kiln_kernel_pin(kiln_kernel *kernel, const kiln_config *pin) {
    REQUIRE(kernel);
    struct tuning *tuning = kernel->tuning;
    struct pinning pinning = {tuning, pin, tuning->unpinned};
    kiln_status status = pin ? scope_run(&tuning->catalog.scope, make_roster, &pinning) : KILN_OK;
    TRY(error_within(status, "%s", kernel->info.name));
    brief_lock(&tuning->lock);
    tuning->roster = pinning.roster;
    tune_forget(tuning);
    brief_unlock(&tuning->lock);
    return KILN_OK;
}
