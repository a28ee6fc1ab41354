#include "lib/program.h"

#include "base/fork.h"
#include "base/heap.h"
#include "base/thread.h"
#include "lib/bundle/bundle.h"

#include <unistd.h>

void programs_start(struct programs *programs) {
    pthread_mutex_init(&programs->lock, NULL);
}

void programs_finish(struct programs *programs) {
    pthread_mutex_destroy(&programs->lock);
}

/* The link that points to the key's program, or the NULL one at the end of its bucket. */
static struct program **link_to(struct programs *programs, struct digest key) {
    struct program **link = &programs->buckets[key.low % PROGRAM_BUCKETS];
    while (*link && !digest_equal((*link)->key, key))
        link = &(*link)->next;
    return link;
}

/* ---- Making one ---- */

static kiln_status load(struct build *build, struct program *program) {
    struct device *device = build->call->kernel->runtime->device;
    build->load_start = clock_nanoseconds();
    TRY(device->ops->load(device, &program->binary, &program->code));
    build->load_time = clock_nanoseconds() - build->load_start;
    build->loaded = true;
    return KILN_OK;
}

/* Whether a load's result is a fact about the binary, so that there is no point in making another.
 * One that is too large for the device is worth keeping, to be refused quickly next time. */
static bool is_settled(kiln_status status) {
    return status == KILN_OK || status == KILN_ERROR_RESOURCES;
}

/* What is loaded is decoded from the very bytes that are stored, and never read back. */
static kiln_status compile_and_load(struct build *build, struct program *program) {
    TRY(build_compile(build));
    struct text entry = {0};
    binary_encode(&build->binary, &entry);
    kiln_status status = binary_decode(&program->arena, &entry, &program->binary);
    if (status == KILN_OK)
        status = load(build, program);
    if (is_settled(status) && !build->is_private)
        cache_store(&build->call->kernel->runtime->cache, build->key, &entry);
    text_free(&entry);
    return status;
}

/* A checksum shows only that a binary is as it was written. A general one may count on nothing. */
static bool suits(const struct build *build, const struct binary_facts *facts) {
    const kiln_kernel *kernel = build->call->kernel;
    const struct launch_record *record = &facts->record;
    bool is_general = !record->guard_length && !record->tensor_map_count;
    for (int axis = 0; axis < 3; axis++)
        is_general &= record->grid_limit[axis] >= kernel->runtime->device->grid_limit[axis];
    return facts->parameter_count == (uint32_t)kernel->parameter_count &&
           (record->threads || kernel->block) && (is_general || !(build->which & VARIANT_GENERAL));
}

/* Whether a binary that was found has decided the build's `status`. */
static bool try_found(struct build *build, struct program *program, kiln_status *status) {
    if (!suits(build, &program->binary.facts))
        return false;
    *status = load(build, program);
    build->hit = is_settled(*status) || *status == KILN_ERROR_DEVICE_LOST;
    return build->hit;
}

static bool try_cache(struct build *build, struct program *program, kiln_status *status) {
    struct cache *cache = &build->call->kernel->runtime->cache;
    if (!build->is_private && cache_find(cache, build->key, &program->arena, &program->binary) &&
        try_found(build, program, status))
        return true;
    arena_release(&program->arena);
    return false;
}

/* A program may outlast the bundle, so it takes a copy. */
static bool try_bundle(struct build *build, struct program *program, kiln_status *status) {
    if (!build->bundled || !build->bundled->is_loadable)
        return false;
    struct text entry = {0};
    binary_encode(&build->bundled->binary, &entry);
    bool is_decided = binary_decode(&program->arena, &entry, &program->binary) == KILN_OK &&
                      try_found(build, program, status);
    text_free(&entry);
    if (!is_decided)
        arena_release(&program->arena);
    return is_decided;
}

/* From a bundle's PTX if that will do, and otherwise from the source. */
static kiln_status make_afresh(struct build *build, struct program *program) {
    const kiln_kernel *kernel = build->call->kernel;
    build->missed = true;
    if (build->bundled) {
        kiln_status status = compile_and_load(build, program);
        if (status == KILN_OK || status == KILN_ERROR_DEVICE_LOST || kernel->lacks_compiler)
            return status;
        arena_release(&program->arena);
        build->bundled = NULL;
    }
    return compile_and_load(build, program);
}

static kiln_status make(struct build *build, struct program *program) {
    const kiln_kernel *kernel = build->call->kernel;
    kiln_runtime *runtime = kernel->runtime;
    digest_to_hex(build->key, program->hash);
    kiln_status status;
    if (try_bundle(build, program, &status) || try_cache(build, program, &status))
        return status;
    if (runtime->frozen || (kernel->lacks_compiler && !build->bundled)) {
        build->missed = true;
        return error_set(KILN_ERROR_FROZEN, "%s was not prepared for such arguments, and %s",
                         kernel->info.name,
                         runtime->frozen ? "the runtime is frozen" : "there is no compiler");
    }

    if (build->is_private)
        return make_afresh(build, program);

    /* Another machine may be compiling it, or may have just finished. */
    struct lease lease;
    if (!remote_lease(runtime->remote, REMOTE_BINARY, build->key, &lease) ||
        !try_cache(build, program, &status))
        status = make_afresh(build, program);
    remote_release(&lease);
    return status;
}

static void destroy(struct program *program) {
    arena_release(&program->arena);
    heap_free(program);
}

/* ---- Sharing them ---- */

/* Gives the key's program once it is ready; or else a new one, which the caller must make. */
static struct program *join_or_claim(struct programs *programs, struct digest key) {
    brief_lock(&programs->lock);
    struct program **link = link_to(programs, key);
    while (*link && !(*link)->ready) {
        /* In the child of a fork, its maker is gone, and what it had made is in no known state. */
        if ((*link)->process != getpid())
            *link = (*link)->next;
        else
            brief_pause(&programs->lock);
        link = link_to(programs, key);
    }
    if (!*link)
        *link = heap_copy(&(struct program){.key = key, .process = getpid()}, sizeof **link);
    struct program *program = *link;
    if (program)
        program->users++;
    brief_unlock(&programs->lock);
    return program;
}

/* After a failure, each thread that waited tries for itself, and so gets its own message. */
static void announce(struct programs *programs, struct program *program, bool made) {
    brief_lock(&programs->lock);
    if (made)
        program->ready = true;
    else
        *link_to(programs, program->key) = program->next;
    brief_unlock(&programs->lock);
}

kiln_status program_acquire(struct build *build, struct program **result) {
    struct programs *programs = &build->call->kernel->runtime->programs;
    struct program *program = join_or_claim(programs, build->key);
    if (!program)
        return KILN_ERROR_MEMORY;
    if (program->ready) {
        build->hit = true;
    } else {
        kiln_status status = make(build, program);
        announce(programs, program, status == KILN_OK);
        if (status != KILN_OK) {
            destroy(program);
            return status;
        }
    }
    *result = program;
    return KILN_OK;
}

void program_release(kiln_runtime *runtime, struct program *program) {
    struct programs *programs = &runtime->programs;
    brief_lock(&programs->lock);
    bool last = --program->users == 0;
    if (last)
        *link_to(programs, program->key) = program->next;
    brief_unlock(&programs->lock);
    if (last) {
        runtime->device->ops->unload(runtime->device, &program->code);
        destroy(program);
    }
}
