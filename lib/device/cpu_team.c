/* Each worker watches a word on a cache line of its own:
 *
 *     IDLE -> task           a hirer offers it
 *     task -> IDLE           the hirer has done without
 *     task -> task + BEGUN   the worker accepts
 *     task + BEGUN -> IDLE   and has finished
 *
 * Whoever waits for a word to change spins at first, and then sleeps on a bell that the other side
 * rings only if it has sleepers. */
#include "lib/device/cpu_team.h"

#include "base/bits.h"
#include "base/fork.h"
#include "base/heap.h"
#include "base/thread.h"

enum {
    IDLE = 0,
    BEGUN = 1,
    RETIRED = 2,
    CACHE_LINE = 64,
    /* About what it takes a sleeping thread to wake: a wait begins with this long spent awake. */
    WAKING_NANOSECONDS = 50 * 1000,
    SPINS_PER_CLOCK_READING = 16
};

struct worker {
    char apart[2 * CACHE_LINE]; /* the heap does not align to lines, and they move in pairs */
    _Atomic uintptr_t word;
    struct team *team;
    struct workspace *workspace;
    pthread_t thread;
};

struct bell {
    atomic_int sleepers;
    pthread_cond_t rung;
};

/* A forked child has none of its parent's workers, and may find their lock held, so it leaves that
 * team alone and starts another. */
struct team {
    unsigned generation;
    struct team *inherited;
    int size;
    atomic_int started;
    pthread_mutex_t lock; /* held to start a worker, to fall asleep and to ring */
    struct bell offered, finished;
    struct worker workers[];
};

static void relax(void) {
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
}

static bool changes_soon(const struct worker *worker, uintptr_t seen) {
    for (uint64_t deadline = 0;;) {
        for (int spin = 0; spin < SPINS_PER_CLOCK_READING; spin++, relax())
            if (worker->word != seen)
                return true;
        uint64_t now = clock_nanoseconds();
        if (!deadline)
            deadline = now + WAKING_NANOSECONDS;
        if (now >= deadline)
            return false;
    }
}

static void await_change(struct worker *worker, uintptr_t seen, struct bell *bell) {
    if (changes_soon(worker, seen))
        return;
    pthread_mutex_t *lock = &worker->team->lock;
    pthread_mutex_lock(lock);
    bell->sleepers++;
    while (worker->word == seen)
        pthread_cond_wait(&bell->rung, lock);
    bell->sleepers--;
    pthread_mutex_unlock(lock);
}

/* After a word has changed. Taking the lock lets one that is falling asleep get there first. */
static void ring(struct team *team, struct bell *bell) {
    if (!bell->sleepers)
        return;
    pthread_mutex_lock(&team->lock);
    pthread_mutex_unlock(&team->lock);
    pthread_cond_broadcast(&bell->rung);
}

static bool replace(struct worker *worker, uintptr_t expected, uintptr_t word) {
    return atomic_compare_exchange_strong(&worker->word, &expected, word);
}

static void *work(void *data) {
    struct worker *worker = data;
    struct team *team = worker->team;
    for (uintptr_t word; (word = worker->word) != RETIRED;) {
        if (word == IDLE) {
            await_change(worker, IDLE, &team->offered);
        } else if (replace(worker, word, word + BEGUN)) {
            struct cpu_task *task = (struct cpu_task *)word;
            task->run(task, (int)(worker - team->workers), &worker->workspace);
            worker->word = IDLE;
            ring(team, &team->finished);
        }
    }
    return NULL;
}

struct team *cpu_team_get(struct team *_Atomic *place, int size) {
    struct team *known = *place;
    if (known && known->generation == fork_generation())
        return known;
    struct team *team = heap_alloc(1, sizeof *team + (size_t)size * sizeof(struct worker));
    if (!team)
        return NULL;
    team->generation = fork_generation();
    team->inherited = known;
    team->size = size;
    team->lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
    pthread_cond_init(&team->offered.rung, NULL);
    pthread_cond_init(&team->finished.rung, NULL);
    if (atomic_compare_exchange_strong(place, &known, team))
        return team;
    heap_free(team);
    return known;
}

static void start_workers(struct team *team, int count) {
    pthread_mutex_lock(&team->lock);
    for (; team->started < count; team->started++) {
        struct worker *worker = &team->workers[team->started];
        worker->team = team;
        if (thread_start(&worker->thread, work, worker) != KILN_OK)
            break;
    }
    pthread_mutex_unlock(&team->lock);
}

static int offer(struct team *team, struct cpu_task *task, int first, int wanted) {
    int hired = 0;
    for (int i = first, end = team->started; i < end && hired < wanted; i++)
        hired += team->workers[i].word == IDLE && replace(&team->workers[i], IDLE, (uintptr_t)task);
    return hired;
}

void cpu_team_hire(struct team *team, struct cpu_task *task) {
    int started = team->started;
    int wanted = task->wanted - task->hired;
    int hired = offer(team, task, 0, wanted);
    if (hired < wanted && started < team->size) {
        start_workers(team, MIN(started + wanted - hired, team->size));
        hired += offer(team, task, started, wanted - hired);
    }
    if (hired) {
        task->hired += hired;
        ring(team, &team->offered);
    }
}

void cpu_team_dismiss(struct team *team, struct cpu_task *task) {
    uintptr_t offered = (uintptr_t)task;
    struct worker *end = team->workers + team->started;
    for (struct worker *worker = team->workers; worker < end; worker++)
        if (worker->word == offered)
            replace(worker, offered, IDLE);
    for (struct worker *worker = team->workers; worker < end; worker++)
        await_change(worker, offered + BEGUN, &team->finished);
}

static void retire_workers(struct team *team) {
    for (int i = 0; i < team->started; i++)
        team->workers[i].word = RETIRED;
    ring(team, &team->offered);
    for (int i = 0; i < team->started; i++) {
        pthread_join(team->workers[i].thread, NULL);
        heap_free(team->workers[i].workspace);
    }
}

void cpu_team_stop(struct team *team) {
    if (team && team->generation == fork_generation())
        retire_workers(team);
    while (team) {
        struct team *inherited = team->inherited;
        heap_free(team);
        team = inherited;
    }
}
