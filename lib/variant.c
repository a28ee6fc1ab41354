#include "lib/variant.h"

#include "base/fork.h"
#include "base/heap.h"
#include "hooks/subscribers.h"
#include "lib/build.h"
#include "lib/mailbox.h"
#include "lib/native/block.h"
#include "lib/overlap.h"

#include <string.h>

void variant_release(void *object) {
    struct variant *variant = object;
    mailbox_remove_sites(variant);
    program_release(variant->kernel->runtime, variant->program);
    heap_free(variant->signature);
    heap_free(variant);
}

static kiln_binary describe(const struct program *program, const kiln_config *config) {
    const struct binary_facts *facts = &program->binary.facts;
    return (kiln_binary){
        .size = sizeof(kiln_binary),
        .threads = facts->record.threads,
        .shared_bytes = facts->record.shared_bytes,
        .registers = program->code.registers,
        .spill_bytes = program->code.spill_bytes,
        .assembled = facts->assembled,
        .hash = program->hash,
        .function = program->code.function,
        .config = config,
        .access = program->binary.access,
    };
}

static kiln_event event_of(const struct build *build, const kiln_binary *binary) {
    kiln_kernel *kernel = build->call->kernel;
    return (kiln_event){
        .runtime = kernel->runtime,
        .kernel = kernel,
        .name = kernel->info.name,
        .config = build->config,
        .binary = binary,
    };
}

static kiln_status create(struct build *build, struct variant **result) {
    struct variant *variant = heap_alloc(1, sizeof *variant);
    if (!variant)
        return KILN_ERROR_MEMORY;
    variant->signature = heap_string(build->signature);
    kiln_status status =
        variant->signature ? program_acquire(build, &variant->program) : KILN_ERROR_MEMORY;
    if (status != KILN_OK) {
        heap_free(variant->signature);
        heap_free(variant);
        return status;
    }
    variant->kernel = build->call->kernel;
    variant->which = build->which;
    variant->info = describe(variant->program, build->config);
    struct device_block block;
    if (variant->kernel->block &&
        block_evaluate(build->call, build->config, NULL, &block) == KILN_OK) {
        variant->info.threads = device_block_threads(&block);
        variant->info.shared_bytes = block.shared_bytes;
    }
    variant->event = event_of(build, &variant->info);
    mailbox_add_sites(variant);
    *result = variant;
    return KILN_OK;
}

/* If another thread has published the same variant, that one takes the place of `*variant`. */
static kiln_status publish(kiln_kernel *kernel, const struct specialization *specialization,
                           struct variant **variant) {
    const uint64_t *key = specialization->key;
    int length = specialization->key_length;
    brief_lock(&kernel->lock);
    struct variant *earlier = memo_get(&kernel->variants, key, length);
    kiln_status status = earlier ? KILN_OK : memo_put(&kernel->variants, key, length, *variant);
    if (!earlier && status == KILN_OK) {
        (*variant)->earlier = kernel->newest_variant;
        kernel->newest_variant = *variant;
    }
    brief_unlock(&kernel->lock);
    if (earlier || status != KILN_OK) {
        variant_release(*variant);
        *variant = earlier;
    }
    return status;
}

static void emit(kiln_event event, kiln_event_kind kind, uint64_t start, uint64_t duration) {
    event.kind = kind;
    event.start = start;
    event.duration = duration;
    hooks_emit(&event);
}

/* Subscribers hear only once the build is over, so that a hook can launch this very kernel. */
static void tell_subscribers(const struct build *build, const struct variant *variant,
                             kiln_status status) {
    if (!hooks_want(KILN_EVENT_BIT(KILN_EVENT_COMPILE) | KILN_EVENT_BIT(KILN_EVENT_CACHE_HIT) |
                    KILN_EVENT_BIT(KILN_EVENT_CACHE_MISS) | KILN_EVENT_BIT(KILN_EVENT_LOAD)))
        return;
    /* A hook's own calls may overwrite the thread's message. */
    char *problem = status == KILN_OK ? NULL : heap_string(error_message());
    kiln_event event = variant ? variant->event : event_of(build, NULL);
    if (build->hit || build->missed)
        emit(event, build->hit ? KILN_EVENT_CACHE_HIT : KILN_EVENT_CACHE_MISS, build->start, 0);
    if (build->compiled) {
        kiln_event compile = event;
        compile.status = status;
        compile.message = problem ? problem : build->log;
        memcpy(compile.stage_times, build->stage_times, sizeof compile.stage_times);
        emit(compile, KILN_EVENT_COMPILE, build->start, build->compile_time);
    }
    if (build->loaded)
        emit(event, KILN_EVENT_LOAD, build->load_start, build->load_time);
    if (problem)
        error_set(status, "%s", problem);
    heap_free(problem);
}

kiln_status variant_make(const struct call *call, const kiln_config *config, unsigned which,
                         const struct specialization *specialization,
                         const struct variant **result) {
    struct build build;
    struct variant *variant = NULL;
    kiln_status status = build_start(&build, call, config, which);
    if (status == KILN_OK)
        status = create(&build, &variant);
    if (status == KILN_OK)
        status = publish(call->kernel, specialization, &variant);
    tell_subscribers(&build, variant, status);
    build_release(&build);
    *result = variant;
    return status;
}

static kiln_status look_up(const struct call *call, const kiln_config *config, unsigned which,
                           bool may_make, const struct variant **variant) {
    struct specialization specialization;
    which = overlap_variant(call, which);
    SPECIALIZE(&specialization, call, config, which);
    *variant = memo_get(&call->kernel->variants, specialization.key, specialization.key_length);
    if (*variant || !may_make)
        return KILN_OK;
    return variant_make(call, config, which, &specialization, variant);
}

kiln_status variant_peek(const struct call *call, const kiln_config *config, unsigned which,
                         const struct variant **variant) {
    return look_up(call, config, which, false, variant);
}

kiln_status variant_get(const struct call *call, const kiln_config *config, unsigned which,
                        const struct variant **variant) {
    return look_up(call, config, which, true, variant);
}
