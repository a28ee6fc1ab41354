#include "lib/shortcut.h"

#include "base/api.h"
#include "base/bits.h"
#include "base/dtype.h"
#include "base/fork.h"
#include "base/heap.h"
#include "base/hint.h"
#include "lib/arg.h"
#include "lib/mailbox.h"
#include "lib/overlap.h"
#include "lib/tune/tune.h"

#include <string.h>

/* All that Triton's rules ask of an integer or an address. */
enum trait {
    ALIGNED = 1, /* 16 divides it */
    ONE = 2,
    NARROW = 4 /* it fits 32 bits */
};

/* How one of a launch's arguments enters the key. */
struct lane {
    uint8_t slot;
    uint8_t traits; /* those that the parameter's rule heeds */
    bool is_exact;  /* a number's whole value matters: to the binary, or to the tuner */
};

/* What the launches that have one key have in common. */
struct shortcut {
    /* A bit for each argument: those that the binary takes, and those that it takes as fp32. */
    uint64_t passed, singles;
    bool has_job; /* the key settles the grid, and all else that the device is told */
    const struct variant *variant;
    const struct grid_row *row;
    struct device_launch job;
    const kiln_arg *slots[]; /* the values of those that no argument fills */
};

/* The answer for a key that has been looked into, and can have no shortcut. */
static struct shortcut dead_end;

/* ---- Planning ---- */

static bool is_plain(const kiln_kernel *kernel) {
    const struct tuning *tuning = kernel->tuning;
    bool plain = kernel_triton_source(kernel) && kernel->slot_count <= SHORTCUT_MAX_SLOTS &&
                 !tuning->outer.count && !tuning->catalog.heuristics.count &&
                 !(tuning->options.flags & (KILN_TUNE_BUCKETS | KILN_COMPILE_IN_BACKGROUND));
    for (int i = 0; i < tuning->key.count; i++) {
        const struct expr *code = &tuning->key.items[i].code;
        plain &= code->op == EXPR_SLOT ||
                 (code->op == EXPR_CONSTANT && code->constant.kind != EXPR_UNKNOWN);
    }
    return plain;
}

static bool is_in_tuning_key(const struct tuning *tuning, int slot) {
    for (int i = 0; i < tuning->key.count && !tuning->unpinned->only; i++) {
        const struct expr *code = &tuning->key.items[i].code;
        if (code->op == EXPR_SLOT && code->slot == slot)
            return true;
    }
    return false;
}

void shortcuts_plan(kiln_kernel *kernel) {
    if (!is_plain(kernel))
        return;
    struct lane *lanes = NEW_ARRAY(&kernel->arena, struct lane, kernel->positional_count);
    for (int i = 0; i < kernel->positional_count; i++) {
        uint16_t slot = kernel->positions[i];
        struct rule rule = kernel->rules[slot];
        lanes[i] = (struct lane){
            .slot = (uint8_t)slot,
            .traits = (uint8_t)(rule.on_alignment * ALIGNED | rule.on_one * ONE | NARROW),
            .is_exact = rule.kind == RULE_CONSTEXPR || is_in_tuning_key(kernel->tuning, slot),
        };
    }
    kernel->shortcuts.lanes = lanes;
}

void shortcuts_forget(struct shortcuts *shortcuts) {
    memo_forget(&shortcuts->by_key);
}

void shortcuts_release(struct shortcuts *shortcuts) {
    memo_release(&shortcuts->by_key, NULL);
    memo_release(&shortcuts->by_outcome, heap_free);
}

/* ---- Learning ---- */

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

/* Whether the binary takes the argument's own bits, and would those of any with the same key. */
static bool passes_as_it_is(const kiln_arg *arg, kiln_dtype dtype) {
    if (arg->kind == KILN_ARG_INT)
        return dtype == KILN_I32 || dtype == KILN_I64;
    if (arg->kind == KILN_ARG_BOOL)
        return dtype == KILN_BOOL && arg->as.u <= 1;
    return arg->kind == KILN_ARG_BUFFER || (arg->kind == KILN_ARG_FLOAT && dtype == KILN_F64);
}

/* False if one of the binary's parameters is no argument, or needs more than a copy. */
static bool find_params(const struct call *call, uint32_t count, struct shortcut *shortcut) {
    const kiln_kernel *kernel = call->kernel;
    for (int i = 0; i < kernel->slot_count; i++) {
        int slot = kernel->positions[i];
        if (slot >= kernel->parameter_count || kernel->rules[slot].kind == RULE_CONSTEXPR)
            continue;
        const kiln_arg *arg = call->slots[slot];
        unsigned code = specialize_code(arg, kernel->rules[slot]);
        enum form form = code & FORM_MASK;
        kiln_dtype dtype = code & ~FORM_MASK;
        if (form == FORM_CONSTANT || form == FORM_ONE)
            continue;
        bool is_single = arg->kind == KILN_ARG_FLOAT && dtype == KILN_F32;
        if (i >= (int)count || !(is_single || passes_as_it_is(arg, dtype)))
            return false;
        shortcut->passed |= UINT64_C(1) << i;
        shortcut->singles |= (uint64_t)is_single << i;
    }
    return true;
}

/* Whether the expression has one value in all the launches that share this call's key. */
static bool is_settled(const struct call *call, uint32_t count, const struct expr *code) {
    if (!code || code->op == EXPR_CONSTANT)
        return true;
    if (code->op > EXPR_DIVISIBLE)
        return is_settled(call, count, code->a) && is_settled(call, count, code->b) &&
               is_settled(call, count, code->c);
    for (uint32_t i = 0; i < count; i++) {
        const struct lane *lane = &call->kernel->shortcuts.lanes[i];
        if (lane->slot == code->slot)
            return lane->is_exact && call->slots[lane->slot]->kind != KILN_ARG_BUFFER;
    }
    return true;
}

static inline bool find_grid(const struct grid_row *row, const kiln_arg *const *slots,
                             int64_t grid[3]) {
    for (int axis = 0; axis < 3; axis++) {
        struct expr_value size = expr_run(&row->axes[axis].code, slots);
        if (size.kind != KILN_ARG_INT)
            return false;
        grid[axis] = size.i;
    }
    return true;
}

/* On the CPU, each launch has to look for buffers that overlap. */
static bool find_job(const struct call *call, uint32_t count, struct shortcut *shortcut) {
    bool settled = !call->kernel->is_on_cpu;
    for (int axis = 0; axis < 3; axis++)
        settled &= is_settled(call, count, &shortcut->row->axes[axis].code);
    int64_t grid[3];
    return settled && find_grid(shortcut->row, call->slots, grid) &&
           launch_prepare(call, shortcut->variant, grid, &shortcut->job);
}

static struct shortcut *make(const kiln_kernel *kernel, const struct shortcut *head) {
    size_t slots_size = (size_t)kernel->slot_count * sizeof(kiln_arg *);
    struct shortcut *shortcut = heap_alloc(1, sizeof *shortcut + slots_size);
    if (!shortcut)
        return NULL;
    *shortcut = *head;
    for (int slot = 0; slot < kernel->slot_count; slot++)
        shortcut->slots[slot] = kernel->defaults[slot];
    grid_row_assign(head->row, shortcut->slots);
    return shortcut;
}

/* A reader may hold a shortcut that has been forgotten, so none is freed before its kernel is. One
 * is made for each outcome, and learning the same again costs no memory. NULL if that runs out. */
static struct shortcut *share(kiln_kernel *kernel, const struct shortcut *head) {
    struct memo *by_outcome = &kernel->shortcuts.by_outcome;
    const uint32_t *grid = head->job.grid;
    uint64_t outcome[] = {
        (uintptr_t)head->variant, head->passed, head->singles, grid[0], grid[1], grid[2]};
    int length = head->has_job ? COUNT_OF(outcome) : 3;
    struct shortcut *shortcut = memo_get(by_outcome, outcome, length);
    if (shortcut)
        return shortcut;
    shortcut = make(kernel, head);
    if (shortcut && memo_put(by_outcome, outcome, length, shortcut) == KILN_OK)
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
    struct shortcut head = {.row = config->row};
    if (needs_no_help(config) && find_params(call, count, &head)) {
        if (variant_peek(call, &config->info, 0, &head.variant) != KILN_OK || !head.variant)
            return;
        head.has_job = find_job(call, count, &head);
    }

    if (!brief_try_lock(&kernel->tuning->lock))
        return;
    if (settled_config(call) == config) {
        memo_put(&shortcuts->by_key, key, key_length,
                 head.variant ? share(kernel, &head) : &dead_end);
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

static OUT_OF_LINE kiln_status launch_and_learn(kiln_kernel *kernel, kiln_stream stream,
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

/* ---- Taking one ---- */

/* An argument's kind, dtype, flags and device, with its traits in place of the rank. */
static inline uint64_t key_word(const kiln_arg *arg, unsigned traits) {
    uint64_t word;
    memcpy(&word, arg, sizeof word);
    int shift = 8 * offsetof(kiln_arg, rank);
    return (word & ~((uint64_t)UINT8_MAX << shift)) | (uint64_t)traits << shift;
}

/* Adds an argument to the key that ends at `end`. NULL if a key cannot stand for it. */
static inline uint64_t *add_to_key(uint64_t *end, const kiln_arg *arg, struct lane lane) {
    uint64_t bits = arg->as.u;
    unsigned traits = (bits % 16 == 0) * ALIGNED;
    if (USUALLY(arg->kind == KILN_ARG_BUFFER)) {
        *end++ = key_word(arg, traits & lane.traits);
        return bits && (uint64_t)arg->count <= ARG_MAX_ELEMENTS ? end : NULL;
    }
    if (RARELY(arg->kind == KILN_ARG_DEFAULT || arg->kind > KILN_ARG_FLOAT))
        return NULL;
    traits |= (bits == 1) * ONE | (arg->as.i == (int32_t)bits) * NARROW;
    *end++ = key_word(arg, arg->kind == KILN_ARG_FLOAT ? 0 : traits & lane.traits);
    *end = bits;
    return end + (lane.is_exact | (arg->kind == KILN_ARG_BOOL));
}

/* Returns how many there are. */
static inline int gather_params(const struct shortcut *shortcut, const kiln_arg *args,
                                uint64_t *words, void **params) {
    int count = 0;
    for (uint64_t left = shortcut->passed; left; left &= left - 1, count++) {
        int i = trailing_zeros(left);
        words[count] = args[i].as.u;
        if (RARELY(shortcut->singles >> i & 1))
            words[count] = dtype_single_bits(args[i].as.f);
        params[count] = &words[count];
    }
    return count;
}

/* For a shortcut that has no job. */
static OUT_OF_LINE kiln_status launch_with_grid(const struct call *call,
                                                const struct shortcut *shortcut,
                                                const kiln_arg *args, uint32_t count) {
    const struct launch_record *record = &shortcut->variant->program->binary.facts.record;
    int64_t grid[3];
    if (!find_grid(shortcut->row, call->slots, grid) ||
        !launch_grid_is_within(grid, record->grid_limit) || overlap_variant(call, 0))
        return kiln_launch_with(call->kernel, call->stream, args, count, NULL);
    uint64_t words[SHORTCUT_MAX_SLOTS];
    void *params[SHORTCUT_MAX_SLOTS + HIDDEN_PARAMETERS];
    struct specialization specialization = {.words = words, .params = params};
    specialization.param_count = gather_params(shortcut, args, words, params);
    return launch_known(call, shortcut->variant, &specialization, grid);
}

__attribute__((hot)) kiln_status kiln_launch(kiln_kernel *kernel, kiln_stream stream,
                                             const kiln_arg *args, uint32_t count) {
    REQUIRE(kernel);
    const struct lane *lanes = kernel->shortcuts.lanes;
    if (!lanes || !args || count > (uint32_t)kernel->positional_count)
        return kiln_launch_with(kernel, stream, args, count, NULL);

    uint64_t key[2 * SHORTCUT_MAX_SLOTS], *end = key;
    const kiln_arg *slots[SHORTCUT_MAX_SLOTS];
    for (uint32_t i = 0; i < count; i++) {
        end = add_to_key(end, &args[i], lanes[i]);
        if (!end)
            return kiln_launch_with(kernel, stream, args, count, NULL);
        slots[lanes[i].slot] = &args[i];
    }
    const struct shortcut *shortcut = memo_get(&kernel->shortcuts.by_key, key, (int)(end - key));
    if (!shortcut)
        return launch_and_learn(kernel, stream, args, count, key, (int)(end - key));
    if (shortcut == &dead_end)
        return kiln_launch_with(kernel, stream, args, count, NULL);
    for (int i = (int)count; i < kernel->slot_count; i++)
        slots[kernel->positions[i]] = shortcut->slots[kernel->positions[i]];

    TRY(mailbox_check(kernel->runtime));
    struct call call = {kernel, stream, &call_no_options, slots, 0, NULL};
    if (!shortcut->has_job)
        return launch_with_grid(&call, shortcut, args, count);
    uint64_t words[SHORTCUT_MAX_SLOTS];
    void *params[SHORTCUT_MAX_SLOTS];
    gather_params(shortcut, args, words, params);
    struct device_launch job = shortcut->job;
    job.params = params;
    job.stream = stream;
    return launch_job(&call, shortcut->variant, &job, 0);
}
