#include "lib/device/cpu_pool.h"

#include "base/bits.h"
#include "base/heap.h"
#include "base/thread.h"
#include "lib/device/cpu_job.h"

#include <unistd.h>

enum {
    /* Less work than this does not repay the call that wakes a worker. */
    BRIEF_NANOSECONDS = 8 * 1000,
    /* About what it takes a sleeping thread to wake: a wait begins with this long spent awake. */
    WAKING_NANOSECONDS = 50 * 1000
};

/* A job that workers may join. */
struct posting {
    struct cpu_job *job;
    atomic_int helpers; /* changes only under the lock */
    struct posting *next;
};

struct worker {
    struct team *team;
    struct workspace *workspace;
    pthread_t thread;
};

/* A forked child has none of its parent's workers, and may find their lock held, so it leaves that
 * team alone and starts another. */
struct team {
    pid_t process;
    struct team *inherited;
    int threads;
    pthread_mutex_t lock;
    pthread_cond_t posted, helped;
    struct posting *postings;
    atomic_int news; /* counts postings, and the order to stop; changes only under the lock */
    bool stopping;
    int worker_count;
    struct worker workers[];
};

/* A thread first claims most of its fair share, which is likely to be what it had last time and
 * still holds in its cache; then small parts, so that all finish close together. */
static void run_shares(struct cpu_job *job, int threads, const struct workspace *workspace) {
    uint64_t share = job->count / (uint64_t)threads;
    uint64_t count = MIN(share, cpu_unclaimed(job)) * 3 / 4;
    while (cpu_run_programs(job, MAX(count, 1), workspace))
        count = share / 8;
}

static void relax(void) {
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
}

/* With the lock held, waits until `word` is no longer `seen`; at first without sleeping. */
static void await_change(struct team *team, atomic_int *word, int seen, pthread_cond_t *signal) {
    pthread_mutex_unlock(&team->lock);
    uint64_t deadline = clock_nanoseconds() + WAKING_NANOSECONDS;
    while (*word == seen && clock_nanoseconds() < deadline)
        relax();
    pthread_mutex_lock(&team->lock);
    while (*word == seen)
        pthread_cond_wait(signal, &team->lock);
}

static struct posting *find_work(struct worker *worker) {
    for (struct posting *posting = worker->team->postings; posting; posting = posting->next)
        if (cpu_unclaimed(posting->job) && cpu_fit_workspace(&worker->workspace, posting->job))
            return posting;
    return NULL;
}

static void *work(void *data) {
    struct worker *worker = data;
    struct team *team = worker->team;
    pthread_mutex_lock(&team->lock);
    while (!team->stopping) {
        struct posting *posting = find_work(worker);
        if (!posting) {
            await_change(team, &team->news, team->news, &team->posted);
            continue;
        }
        posting->helpers++;
        pthread_mutex_unlock(&team->lock);
        run_shares(posting->job, team->threads, worker->workspace);
        pthread_mutex_lock(&team->lock);
        posting->helpers--;
        pthread_cond_broadcast(&team->helped);
    }
    pthread_mutex_unlock(&team->lock);
    return NULL;
}

/* NULL if there is no memory for one. */
static struct team *this_process_team(struct cpu_pool *pool) {
    struct team *known = pool->team;
    if (known && known->process == getpid())
        return known;
    struct team *team = heap_alloc(1, sizeof *team + (size_t)pool->threads * sizeof(struct worker));
    if (!team)
        return NULL;
    team->process = getpid();
    team->inherited = known;
    team->threads = pool->threads;
    team->lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
    pthread_cond_init(&team->posted, NULL);
    pthread_cond_init(&team->helped, NULL);
    if (atomic_compare_exchange_strong(&pool->team, &known, team))
        return team;
    heap_free(team);
    return known;
}

/* A launch can do without any worker that will not start. */
static void post(struct team *team, struct posting *posting) {
    int wanted = (int)MIN(cpu_unclaimed(posting->job), (uint64_t)team->threads) - 1;
    pthread_mutex_lock(&team->lock);
    for (; team->worker_count < wanted; team->worker_count++) {
        struct worker *worker = &team->workers[team->worker_count];
        worker->team = team;
        if (thread_start(&worker->thread, work, worker) != KILN_OK)
            break;
    }
    posting->next = team->postings;
    team->postings = posting;
    team->news++;
    pthread_mutex_unlock(&team->lock);
    pthread_cond_broadcast(&team->posted);
}

static void withdraw(struct team *team, struct posting *posting) {
    pthread_mutex_lock(&team->lock);
    struct posting **link = &team->postings;
    while (*link != posting)
        link = &(*link)->next;
    *link = posting->next;
    while (posting->helpers)
        await_change(team, &posting->helpers, posting->helpers, &team->helped);
    pthread_mutex_unlock(&team->lock);
}

/* Returns how long this thread itself ran programs. */
static uint64_t run_together(struct cpu_pool *pool, struct cpu_job *job,
                             const struct workspace *workspace) {
    struct team *team = this_process_team(pool);
    struct posting posting = {.job = job};
    if (team)
        post(team, &posting);
    uint64_t start = clock_nanoseconds();
    run_shares(job, pool->threads, workspace);
    uint64_t elapsed = clock_nanoseconds() - start;
    if (team)
        withdraw(team, &posting);
    return elapsed;
}

/* Runs ever more programs at a time, and stops early if the rest promises to be worth sharing. */
static void run_while_brief(struct cpu_job *job, const struct workspace *workspace) {
    uint64_t start = clock_nanoseconds();
    for (uint64_t count = 1; cpu_run_programs(job, count, workspace); count *= 8) {
        uint64_t left = cpu_unclaimed(job);
        if (!left)
            return;
        double each = (double)(clock_nanoseconds() - start) / (double)(job->count - left);
        if (each * (double)left > BRIEF_NANOSECONDS)
            return;
    }
}

static void run(struct cpu_pool *pool, struct cpu_job *job, const struct workspace *workspace,
                atomic_bool *was_brief) {
    if (job->count == 1 || pool->threads == 1) {
        cpu_run_programs(job, job->count, workspace);
        return;
    }
    if (atomic_load_explicit(was_brief, memory_order_relaxed))
        run_while_brief(job, workspace);
    if (cpu_unclaimed(job)) {
        uint64_t sharers = MIN(job->count, (uint64_t)pool->threads);
        bool is_brief = run_together(pool, job, workspace) * sharers < BRIEF_NANOSECONDS;
        atomic_store_explicit(was_brief, is_brief, memory_order_relaxed);
    }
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
    struct cpu_job job = {.launch = launch, .count = (uint64_t)grid[0] * grid[1] * grid[2]};
    bool cooperative = launch->flags & KILN_COOPERATIVE;
    if (cooperative && job.count > CPU_MAX_RESIDENT_PROGRAMS)
        return error_set(KILN_ERROR_LIMIT,
                         "a cooperative launch of %llu programs is past the CPU's limit of %d",
                         (unsigned long long)job.count, CPU_MAX_RESIDENT_PROGRAMS);
    if (job.count > 1 && (cooperative || launch->record->may_wait))
        return cpu_run_resident(&job, cooperative ? (int)job.count : pool->threads);
    struct workspace *workspace = take_spare(pool);
    if (!cpu_fit_workspace(&workspace, &job))
        return KILN_ERROR_MEMORY;
    run(pool, &job, workspace, was_brief);
    return_spare(pool, workspace);
    return KILN_OK;
}

static void stop_team(struct team *team) {
    pthread_mutex_lock(&team->lock);
    team->stopping = true;
    team->news++;
    pthread_cond_broadcast(&team->posted);
    pthread_mutex_unlock(&team->lock);
    for (int i = 0; i < team->worker_count; i++) {
        pthread_join(team->workers[i].thread, NULL);
        heap_free(team->workers[i].workspace);
    }
}

void cpu_pool_stop(struct cpu_pool *pool) {
    struct team *team = pool->team;
    if (team && team->process == getpid())
        stop_team(team);
    while (team) {
        struct team *inherited = team->inherited;
        heap_free(team);
        team = inherited;
    }
    for (int i = 0; i < CPU_SPARE_WORKSPACES; i++)
        heap_free(pool->spares[i]);
}
