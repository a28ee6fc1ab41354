#include "lib/device/cpu_pool.h"

#include "base/bits.h"
#include "base/heap.h"
#include "base/thread.h"
#include "lib/device/cpu_team.h"

enum {
    /* Less work than this does not repay the call that wakes a worker. */
    BRIEF_NANOSECONDS = 8 * 1000,
    MOST_SHARES = 64, /* they are on the launching thread's stack; further threads double up */
    CLAIMS_PER_SHARE = 8
};

/* A job, cut into one run of programs for each thread. A thread has the same share from one launch
 * to the next, so its data is likely to be in that thread's cache. When its own is done, it helps
 * with the others'. */
struct sharing {
    struct cpu_task task;
    int share_count;
    uint64_t least_claim;
    atomic_bool is_long; /* by the measure of any one thread */
    struct cpu_job shares[MOST_SHARES];
};

static void cut(struct sharing *sharing, const struct cpu_job *job, int threads) {
    uint64_t count = cpu_unclaimed(job);
    uint64_t parts = MIN(count, (uint64_t)MIN(threads, MOST_SHARES));
    uint64_t first = job->end - count;
    sharing->share_count = (int)parts;
    atomic_init(&sharing->is_long, false);
    sharing->least_claim = MAX(count / (uint64_t)threads / CLAIMS_PER_SHARE, 1);
    for (uint64_t i = 0; i < parts; i++) {
        uint64_t end = first + count / parts + (i < count % parts);
        sharing->shares[i].launch = job->launch;
        sharing->shares[i].end = end;
        atomic_init(&sharing->shares[i].next, first);
        first = end;
    }
}

/* Claims shrink as a share does, so that all threads finish close together. */
static bool run_some(struct sharing *sharing, int share, const struct workspace *workspace) {
    struct cpu_job *job = &sharing->shares[share % sharing->share_count];
    uint64_t left = cpu_unclaimed(job);
    return left && cpu_run_programs(job, MAX(left / 2, sharing->least_claim), workspace);
}

/* Each thread judges by the time that it has itself run programs. Waking and waiting for one
 * another take long whatever the launch. */
static void judge(struct sharing *sharing, uint64_t start) {
    if (!atomic_load_explicit(&sharing->is_long, memory_order_relaxed) &&
        (clock_nanoseconds() - start) * (uint64_t)sharing->share_count >= BRIEF_NANOSECONDS)
        atomic_store_explicit(&sharing->is_long, true, memory_order_relaxed);
}

static void help(struct cpu_task *task, int worker, struct workspace **workspace) {
    struct sharing *sharing = (struct sharing *)task;
    int own = (worker + 1) % sharing->share_count;
    if (!cpu_fit_workspace(workspace, &sharing->shares[own]))
        return;
    uint64_t start = clock_nanoseconds();
    for (int share = own; share < own + sharing->share_count; share++)
        while (run_some(sharing, share, *workspace))
            continue;
    judge(sharing, start);
}

/* Returns whether the work was brief. Workers that another launch has may come free meanwhile. */
static bool run_together(struct team *team, int threads, const struct cpu_job *job,
                         const struct workspace *workspace) {
    struct sharing sharing;
    struct cpu_task *task = &sharing.task;
    *task = (struct cpu_task){help, (int)MIN(cpu_unclaimed(job), (uint64_t)threads) - 1, 0};
    cut(&sharing, job, threads);
    cpu_team_hire(team, task);
    uint64_t start = clock_nanoseconds();
    for (int share = 0; share < sharing.share_count; share++)
        while (run_some(&sharing, share, workspace))
            if (task->hired < task->wanted)
                cpu_team_hire(team, task);
    judge(&sharing, start);
    cpu_team_dismiss(team, task);
    return !atomic_load_explicit(&sharing.is_long, memory_order_relaxed);
}

/* Runs ever more programs at a time, and stops early if the rest promises to be worth sharing.
 * Returns how long that took. */
static uint64_t run_while_brief(struct cpu_job *job, const struct workspace *workspace) {
    uint64_t start = clock_nanoseconds();
    for (uint64_t count = 1;; count *= 8) {
        cpu_run_programs(job, count, workspace);
        uint64_t left = cpu_unclaimed(job);
        uint64_t elapsed = clock_nanoseconds() - start;
        if (!left || (double)elapsed / (double)(job->end - left) * (double)left > BRIEF_NANOSECONDS)
            return elapsed;
    }
}

static void run(struct cpu_pool *pool, struct cpu_job *job, const struct workspace *workspace,
                atomic_bool *was_brief) {
    if (job->end == 1 || pool->threads == 1) {
        cpu_run_programs(job, job->end, workspace);
        return;
    }
    bool seemed_brief = atomic_load_explicit(was_brief, memory_order_relaxed);
    bool is_brief = !seemed_brief || run_while_brief(job, workspace) < BRIEF_NANOSECONDS;
    if (cpu_unclaimed(job)) {
        struct team *team = cpu_team_get(&pool->team, pool->threads - 1);
        if (team)
            is_brief &= run_together(team, pool->threads, job, workspace);
        else
            cpu_run_programs(job, job->end, workspace);
    }
    if (is_brief != seemed_brief)
        atomic_store_explicit(was_brief, is_brief, memory_order_relaxed);
}

static struct workspace *take_spare(struct cpu_pool *pool) {
    for (int i = 0; i < CPU_SPARE_WORKSPACES; i++) {
        struct workspace *workspace =
            pool->spares[i] ? atomic_exchange(&pool->spares[i], NULL) : NULL;
        if (workspace)
            return workspace;
    }
    return NULL;
}

static void return_spare(struct cpu_pool *pool, struct workspace *workspace) {
    for (int i = 0; i < CPU_SPARE_WORKSPACES && workspace; i++)
        workspace = atomic_exchange(&pool->spares[i], workspace);
    heap_free(workspace);
}

kiln_status cpu_pool_run(struct cpu_pool *pool, const struct device_launch *launch,
                         atomic_bool *was_brief) {
    const uint32_t *grid = launch->grid;
    struct cpu_job job = {.launch = launch, .end = (uint64_t)grid[0] * grid[1] * grid[2]};
    bool cooperative = launch->flags & KILN_COOPERATIVE;
    if (cooperative && job.end > CPU_MAX_RESIDENT_PROGRAMS)
        return error_set(KILN_ERROR_LIMIT,
                         "a cooperative launch of %llu programs is past the CPU's limit of %d",
                         (unsigned long long)job.end, CPU_MAX_RESIDENT_PROGRAMS);
    if (job.end > 1 && (cooperative || launch->record->may_wait))
        return cpu_run_resident(&job, cooperative ? (int)job.end : pool->threads);
    struct workspace *workspace = take_spare(pool);
    if (!cpu_fit_workspace(&workspace, &job))
        return KILN_ERROR_MEMORY;
    run(pool, &job, workspace, was_brief);
    return_spare(pool, workspace);
    return KILN_OK;
}

void cpu_pool_stop(struct cpu_pool *pool) {
    cpu_team_stop(pool->team);
    for (int i = 0; i < CPU_SPARE_WORKSPACES; i++)
        heap_free(pool->spares[i]);
}
