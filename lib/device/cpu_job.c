#include "lib/device/cpu_job.h"

#include "base/bits.h"
#include "base/floats.h"
#include "base/heap.h"
#include "base/thread.h"
#include "lib/device/cpu_pool.h"

#include <time.h>

enum {
    WORKSPACE_ALIGNMENT = 64,
    STALL_NANOSECONDS = 20 * 1000 * 1000
};

bool cpu_fit_workspace(struct workspace **workspace, const struct cpu_job *job) {
    uint64_t size = job->launch->record->workspace_bytes;
    if (*workspace && (*workspace)->size >= size)
        return true;
    heap_free(*workspace);
    *workspace = heap_alloc(1, sizeof **workspace + WORKSPACE_ALIGNMENT + size);
    if (!*workspace)
        return false;
    char *bytes = (char *)(*workspace + 1);
    (*workspace)->bytes = bytes + -(uintptr_t)bytes % WORKSPACE_ALIGNMENT;
    (*workspace)->size = size;
    return true;
}

static void run_range(const struct device_launch *launch, uint64_t first, uint64_t count,
                      void *workspace) {
    cpu_entry *entry = (cpu_entry *)launch->code->function;
    void *const *params = launch->params;
    const uint32_t grid[3] = {launch->grid[0], launch->grid[1], launch->grid[2]};
    uint64_t row = first / grid[0];
    uint32_t program[3] = {(uint32_t)(first % grid[0]), (uint32_t)(row % grid[1]),
                           (uint32_t)(row / grid[1])};
    while (count--) {
        entry(params, program, grid, workspace);
        for (int axis = 0; axis < 3 && ++program[axis] == grid[axis]; axis++)
            program[axis] = 0;
    }
}

bool cpu_run_programs(struct cpu_job *job, uint64_t count, const struct workspace *workspace) {
    uint64_t first = atomic_fetch_add_explicit(&job->next, count, memory_order_relaxed);
    if (first >= job->end)
        return false;
    struct float_mode mode;
    floats_enter(&mode);
    run_range(job->launch, first, MIN(count, job->end - first), workspace->bytes);
    floats_leave(&mode);
    return true;
}

struct residents {
    struct cpu_job *job;
    pthread_mutex_t lock; /* also holds new threads back until all of them have started */
    pthread_cond_t finished;
    struct resident *members;
    int count;
};

struct resident {
    struct residents *all;
    struct workspace *workspace;
    pthread_t thread;
    uint64_t time_used; /* of a processor's, when the watch for a stall began */
};

static void *reside(void *data) {
    struct resident *resident = data;
    struct residents *all = resident->all;
    pthread_mutex_lock(&all->lock);
    pthread_mutex_unlock(&all->lock);
    while (cpu_run_programs(all->job, 1, resident->workspace))
        continue;
    pthread_mutex_lock(&all->lock);
    pthread_cond_signal(&all->finished);
    pthread_mutex_unlock(&all->lock);
    return NULL;
}

static kiln_status add_residents(struct residents *all, int wanted) {
    for (; all->count < wanted; all->count++) {
        struct resident *resident = &all->members[all->count];
        resident->all = all;
        if (!cpu_fit_workspace(&resident->workspace, all->job))
            return KILN_ERROR_MEMORY;
        TRY(thread_start(&resident->thread, reside, resident));
    }
    return KILN_OK;
}

static bool all_have_run(const struct residents *all) {
    for (int i = 0; i < all->count; i++) {
        uint64_t used = thread_nanoseconds(all->members[i].thread);
        if (used && used == all->members[i].time_used)
            return false;
    }
    return true;
}

/* Whether no program starts, though every thread has had a turn. On a busy machine, the one that
 * the others wait for may only lack a processor, and more threads would starve it further. */
static bool stalls(struct residents *all) {
    uint64_t unclaimed = cpu_unclaimed(all->job);
    for (int i = 0; i < all->count; i++)
        all->members[i].time_used = thread_nanoseconds(all->members[i].thread);
    do {
        uint64_t until = clock_nanoseconds() + STALL_NANOSECONDS;
        struct timespec deadline = {(time_t)(until / 1000000000), (long)(until % 1000000000)};
        pthread_cond_clockwait(&all->finished, &all->lock, CLOCK_MONOTONIC, &deadline);
        if (!unclaimed || cpu_unclaimed(all->job) != unclaimed)
            return false;
    } while (!all_have_run(all));
    return true;
}

kiln_status cpu_run_resident(struct cpu_job *job, int threads) {
    int most = (int)MIN(job->end, CPU_MAX_RESIDENT_PROGRAMS);
    struct residents all = {job, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
                            heap_alloc((size_t)most, sizeof(struct resident)), 0};
    if (!all.members)
        return KILN_ERROR_MEMORY;
    pthread_mutex_lock(&all.lock);
    kiln_status status = add_residents(&all, MIN(threads, most));
    if (status != KILN_OK)
        job->next = job->end;
    /* Once programs are running there is no way back, so a failure to add is only tried again. */
    while (cpu_unclaimed(job) && all.count < most)
        if (stalls(&all))
            (void)add_residents(&all, MIN(2 * all.count, most));
    pthread_mutex_unlock(&all.lock);
    for (int i = 0; i < all.count; i++)
        pthread_join(all.members[i].thread, NULL);
    for (int i = 0; i < most; i++)
        heap_free(all.members[i].workspace);
    heap_free(all.members);
    return status;
}
