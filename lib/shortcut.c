#include "lib/shortcut.h"

#include "base/api.h"
#include "base/fork.h"
#include "base/heap.h"
#include "lib/arg.h"
#include "lib/mailbox.h"
#include "lib/overlap.h"
#include "lib/specialize_common.h"
#include "lib/tune/tune.h"

/* How one of a launch's arguments enters the key. */
struct lane {
    struct rule rule;
    uint16_t slot;
    bool is_key; /* the tuner's key has its value */
};

/* What a variant's launches have in common. */
struct shortcut {
    const struct variant *variant;
    int param_count;
    int64_t grid[3];
    const struct expr *axes[3]; /* NULL where `grid` has the size */
    const kiln_arg *slots[];    /* the values of those that no argument fills */
};

/* The answer for a key that has been looked into, and can have no shortcut. */
static struct shortcut dead_end;

/* Planning. */

static bool is_plain(const kiln_kernel *kernel) {
    const struct tuning *tuning = kernel->tuning;
    bool plain = tune_triton_source(kernel) && kernel->slot_count <= SHORTCUT_MAX_SLOTS &&
                 !tuning->outer.count && !tuning->catalog.heuristics.count &&
                 !(tuning->options.flags & (KILN_TUNE_BUCKETS | KILN_COMPILE_IN_BACKGROUND));
    for (int i = 0; i < tuning->key.count; i++) {
        const struct expr *code = &tuning->key.items[i].code;
        plain &= code->op == EXPR_SLOT ||
                 (code->op == EXPR_CONSTANT && code->constant.kind != EXPR_UNKNOWN);
    }
    return plain;
}

void shortcuts_plan(kiln_kernel *kernel) {
    if (!is_plain(kernel))
        return;
    const struct tuning *tuning = kernel->tuning;
    struct lane *lanes = NEW_ARRAY(&kernel->arena, struct lane, kernel->positional_count);
    for (int i = 0; i < kernel->positional_count; i++) {
        uint16_t slot = kernel->positions[i];
        lanes[i] = (struct lane){kernel->rules[slot], slot, false};
        for (int k = 0; k < tuning->key.count && !tuning->unpinned->only; k++) {
            const struct expr *code = &tuning->key.items[k].code;
            lanes[i].is_key |= code->op == EXPR_SLOT && code->slot == slot;
        }
    }
    kernel->shortcuts.lanes = lanes;
}

void shortcuts_forget(struct shortcuts *shortcuts) {
    memo_forget(&shortcuts->by_key);
}

void shortcuts_release(struct shortcuts *shortcuts) {
    memo_release(&shortcuts->by_key, NULL);
    memo_release(&shortcuts->by_variant, heap_free);
}

/* Learning. */

/* The config that every launch with this call's key takes from now on, or NULL. */
static const struct config *settled_config(const struct call *call) {
    const struct tuning *tuning = call->kernel->tuning;
    const struct roster *roster = tuning->roster;
    if (roster->only)
        return roster->only;
    /* The lanes were planned for one config, so they leave the tuner's key out. */
    if (tuning->unpinned->only)
        return NULL;
    int length = tune_key_length(tuning);
    uint64_t *words = alloca((size_t)length * sizeof *words);
    if (tune_key_words(call, words) != KILN_OK)
        return NULL;
    const struct choice *choice = memo_get(&tuning->choices, words, length);
    return choice && choice->term == FOR_GOOD ? choice->config : NULL;
}

static bool needs_no_help(const struct config *config) {
    bool simple = config->row->has_grid && !config->source_hook && !config->info.pre_hook;
    for (int axis = 0; axis < 3; axis++) {
        const struct expr *code = &config->row->axes[axis].code;
        simple &= code->op != EXPR_CONSTANT || code->constant.kind == KILN_ARG_INT;
    }
    return simple;
}

/* How many parameters the binary takes; -1 if any comes from something but the arguments. */
static int count_params(const struct call *call, uint32_t count) {
    const kiln_kernel *kernel = call->kernel;
    int params = 0;
    for (int i = 0; i < kernel->slot_count; i++) {
        int slot = kernel->positions[i];
        if (slot >= kernel->parameter_count)
            continue;
        enum form form = specialize_code(call->slots[slot], kernel->rules[slot]) & FORM_MASK;
        if (form == FORM_CONSTANT || form == FORM_ONE || kernel->rules[slot].kind == RULE_CONSTEXPR)
            continue;
        if (i >= (int)count)
            return -1;
        params++;
    }
    return params;
}

static struct shortcut *make(const struct variant *variant, const struct config *config,
                             int param_count) {
    const kiln_kernel *kernel = variant->kernel;
    size_t slots_size = (size_t)kernel->slot_count * sizeof(kiln_arg *);
    struct shortcut *shortcut = heap_alloc(1, sizeof *shortcut + slots_size);
    if (!shortcut)
        return NULL;
    shortcut->variant = variant;
    shortcut->param_count = param_count;
    for (int axis = 0; axis < 3; axis++) {
        const struct expr *code = &config->row->axes[axis].code;
        if (code->op == EXPR_CONSTANT)
            shortcut->grid[axis] = code->constant.i;
        else
            shortcut->axes[axis] = code;
    }
    for (int slot = 0; slot < kernel->slot_count; slot++)
        shortcut->slots[slot] = kernel->defaults[slot];
    grid_row_assign(config->row, shortcut->slots);
    return shortcut;
}

/* The variant's shortcut, made once. NULL if memory runs out. */
static struct shortcut *share(const struct variant *variant, const struct config *config,
                              int param_count) {
    struct memo *by_variant = &variant->kernel->shortcuts.by_variant;
    uint64_t address = (uintptr_t)variant;
    struct shortcut *shortcut = memo_get(by_variant, &address, 1);
    if (shortcut)
        return shortcut;
    shortcut = make(variant, config, param_count);
    if (shortcut && memo_put(by_variant, &address, 1, shortcut) == KILN_OK)
        return shortcut;
    heap_free(shortcut);
    return NULL;
}

/* A failure here only means that the next launch takes the long way too. */
static void learn(struct call *call, uint32_t count, const uint64_t *key, int key_length) {
    kiln_kernel *kernel = call->kernel;
    struct shortcuts *shortcuts = &kernel->shortcuts;
    const struct config *config = settled_config(call);
    if (!config)
        return;
    grid_row_assign(config->row, call->slots);
    if (overlap_variant(call, 0))
        return;
    int param_count = needs_no_help(config) ? count_params(call, count) : -1;
    const struct variant *variant = NULL;
    if (param_count >= 0 && (variant_peek(call, &config->info, 0, &variant) != KILN_OK || !variant))
        return;

    if (!brief_try_lock(&kernel->tuning->lock))
        return;
    if (settled_config(call) == config) {
        memo_put(&shortcuts->by_key, key, key_length,
                 variant ? share(variant, config, param_count) : &dead_end);
        shortcuts->is_full = shortcuts->by_key.count >= SHORTCUT_MAX_KEYS;
    }
    brief_unlock(&kernel->tuning->lock);
}

/* Learning locks and allocates. So a frozen runtime does none, and nor does a kernel that is
 * pinned to one config, for which each new value in the key would be something to learn. */
static bool may_learn(const kiln_kernel *kernel, const uint64_t *key, int key_length) {
    const struct tuning *tuning = kernel->tuning;
    const struct roster *roster = tuning->roster;
    return !kernel->runtime->frozen && (!roster->only || tuning->unpinned->only) &&
           (!kernel->shortcuts.is_full || memo_find(&kernel->shortcuts.by_key, key, key_length));
}

__attribute__((noinline)) static kiln_status launch_and_learn(kiln_kernel *kernel,
                                                              kiln_stream stream,
                                                              const kiln_arg *args, uint32_t count,
                                                              const uint64_t *key, int key_length) {
    TRY(kiln_launch_with(kernel, stream, args, count, NULL));
    struct call call;
    void *room = alloca(call_room(kernel));
    if (may_learn(kernel, key, key_length) &&
        call_bind(&call, room, kernel, stream, args, count, NULL) == KILN_OK)
        learn(&call, count, key, key_length);
    return KILN_OK;
}

/* Taking one. */

static inline bool find_grid(const struct shortcut *shortcut, const kiln_arg *const *slots,
                             int64_t grid[3]) {
    for (int axis = 0; axis < 3; axis++) {
        grid[axis] = shortcut->grid[axis];
        if (!shortcut->axes[axis])
            continue;
        struct expr_value size = expr_run(shortcut->axes[axis], slots);
        if (size.kind != KILN_ARG_INT)
            return false;
        grid[axis] = size.i;
    }
    return launch_grid_is_within(grid, shortcut->variant->program->binary.facts.record.grid_limit);
}

/* The rest of arg_check, for an argument that add_common has taken. */
static inline bool is_sound(const kiln_arg *arg) {
    if (arg->device | (arg->flags & ~KILN_SHARED))
        return false;
    if (arg->kind != KILN_ARG_BUFFER)
        return !arg->dtype;
    return arg->dtype - 1U < KILN_F64 && (uint64_t)arg->count <= ARG_MAX_ELEMENTS;
}

__attribute__((hot)) kiln_status kiln_launch(kiln_kernel *kernel, kiln_stream stream,
                                             const kiln_arg *args, uint32_t count) {
    REQUIRE(kernel);
    const struct lane *lanes = kernel->shortcuts.lanes;
    if (!lanes || !args || count > (uint32_t)kernel->positional_count)
        return kiln_launch_with(kernel, stream, args, count, NULL);

    /* Sized by the kernel, the four arrays lie in as few lines as they can. */
    size_t width = (size_t)kernel->slot_count;
    uint64_t *words = alloca(specialize_room((int)width) + width * sizeof(kiln_arg *));
    const kiln_arg **slots = (const kiln_arg **)(words + width);
    void **params = (void **)(slots + width);
    uint64_t *key = (uint64_t *)(params + width + HIDDEN_PARAMETERS);
    struct cursor at = {key, words, 0};
    for (uint32_t i = 0; i < count; i++) {
        const kiln_arg *arg = &args[i];
        if (!add_common(&at, arg, &lanes[i].rule) || !is_sound(arg))
            return kiln_launch_with(kernel, stream, args, count, NULL);
        if (lanes[i].is_key && arg->kind != KILN_ARG_BUFFER)
            *at.key++ = arg->as.u;
        slots[lanes[i].slot] = arg;
        params[i] = &words[i];
    }
    *at.key++ = at.codes;
    *at.key++ = count;

    int key_length = (int)(at.key - key);
    const struct shortcut *shortcut = memo_get(&kernel->shortcuts.by_key, key, key_length);
    if (!shortcut)
        return launch_and_learn(kernel, stream, args, count, key, key_length);
    if (shortcut == &dead_end)
        return kiln_launch_with(kernel, stream, args, count, NULL);
    for (size_t i = count; i < width; i++)
        slots[kernel->positions[i]] = shortcut->slots[kernel->positions[i]];
    int64_t grid[3];
    struct call call = {kernel, stream, &call_no_options, slots, 0, NULL};
    if (!find_grid(shortcut, slots, grid) || overlap_variant(&call, 0))
        return kiln_launch_with(kernel, stream, args, count, NULL);

    TRY(mailbox_check(kernel->runtime));
    struct specialization specialization = {
        .words = words, .params = params, .param_count = shortcut->param_count};
    return launch_known(&call, shortcut->variant, &specialization, grid);
}
