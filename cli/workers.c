/* Each worker has a socket to the parent. The parent sends a task's number, and the worker answers
 * with a line of JSON: {"result": ..., "spoiled": ...}, or {"cannot_start": ...}. */
#include "cli/workers.h"

#include "cli/output.h"

#include <errno.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

struct worker {
    pid_t pid;     /* 0 if there is no process */
    FILE *answers; /* on the socket */
    bool busy;
    size_t task, tasks_done;
    double deadline;
};

struct pool {
    const struct work *work;
    struct worker *workers;
    size_t worker_count;
    json_t **results;
    size_t assigned, reported;
    bool failed;
};

double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static void answer(FILE *channel, json_t *message) {
    fflush(stdout);
    json_dumpf(message, channel, JSON_COMPACT);
    fputc('\n', channel);
    fflush(channel);
    json_decref(message);
}

static _Noreturn void serve(const struct work *work, int socket) {
    FILE *channel = fdopen(socket, "w");
    if (!channel)
        _exit(EXIT_FAILURE);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(STDERR_FILENO, STDOUT_FILENO); /* what a kernel prints must not mix with the report */
    if (!work->start(work->data)) {
        answer(channel, json_pack("{so}", "cannot_start", json_text(problem())));
        _exit(EXIT_FAILURE);
    }
    size_t task;
    while (recv(socket, &task, sizeof task, MSG_WAITALL) == sizeof task) {
        bool spoiled = false;
        json_t *result = work->perform(work->data, task, &spoiled);
        answer(channel, json_pack("{sosb}", "result", result, "spoiled", spoiled));
        if (spoiled)
            _exit(EXIT_SUCCESS);
    }
    work->stop(work->data);
    exit(EXIT_SUCCESS);
}

static void spawn(struct pool *pool, struct worker *worker) {
    int ends[2];
    progress_clear();
    fflush(NULL);
    pid_t pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 ? fork() : -1;
    if (pid < 0)
        quit(EXIT_FAILURE, "cannot start a worker process: %s", strerror(errno));
    if (pid == 0) {
        close(ends[0]);
        for (size_t i = 0; i < pool->worker_count; i++)
            if (pool->workers[i].pid)
                fclose(pool->workers[i].answers);
        serve(pool->work, ends[1]);
    }
    close(ends[1]);
    *worker = (struct worker){.pid = pid, .answers = fdopen(ends[0], "r")};
    if (!worker->answers)
        quit(EXIT_FAILURE, "cannot read from a worker process: %s", strerror(errno));
}

/* Waits for the process to end, and returns its wait status. */
static int reap(struct worker *worker) {
    int status = 0;
    fclose(worker->answers);
    while (waitpid(worker->pid, &status, 0) < 0 && errno == EINTR)
        continue;
    *worker = (struct worker){0};
    return status;
}

static void assign(struct pool *pool, struct worker *worker, size_t task) {
    if (!worker->pid)
        spawn(pool, worker);
    double timeout = pool->work->timeout_seconds;
    worker->busy = true;
    worker->task = task;
    worker->deadline = timeout > 0 ? seconds_now() + timeout : INFINITY;
    /* If the worker is dead already, reading its answer finds that out. */
    send(fileno(worker->answers), &task, sizeof task, MSG_NOSIGNAL);
}

static json_t *error_result(void) {
    return json_pack("{so}", "error", json_text(problem()));
}

static void describe_death(int status) {
    if (WIFSIGNALED(status))
        failure("crashed: %s", strsignal(WTERMSIG(status)));
    else
        failure("the worker process exited with status %d", WEXITSTATUS(status));
}

/* A stray write in an earlier task may be what killed a used worker, so a fresh one tries again. */
static void handle_death(struct pool *pool, struct worker *worker) {
    size_t task = worker->task;
    bool was_fresh = worker->tasks_done == 0;
    int status = reap(worker);
    if (was_fresh) {
        describe_death(status);
        pool->results[task] = error_result();
    } else {
        assign(pool, worker, task);
    }
}

static void handle_timeout(struct pool *pool, struct worker *worker) {
    failure("no result after %g s (see --timeout)", pool->work->timeout_seconds);
    pool->results[worker->task] = error_result();
    kill(worker->pid, SIGKILL);
    reap(worker);
}

static void handle_answer(struct pool *pool, struct worker *worker) {
    char *line = NULL;
    size_t capacity = 0;
    json_t *message =
        getline(&line, &capacity, worker->answers) > 0 ? json_loads(line, 0, NULL) : NULL;
    free(line);
    if (!message) {
        handle_death(pool, worker);
        return;
    }
    const char *reason = json_string_value(json_object_get(message, "cannot_start"));
    if (reason) {
        failure("%s", reason);
        pool->failed = true;
    } else {
        pool->results[worker->task] = json_incref(json_object_get(message, "result"));
        worker->busy = false;
        worker->tasks_done++;
        if (json_is_true(json_object_get(message, "spoiled")))
            reap(worker);
    }
    json_decref(message);
}

static void await_answers(struct pool *pool) {
    struct pollfd *sockets = allocate(pool->worker_count, sizeof *sockets);
    double now = seconds_now(), wake = now + 60;
    for (size_t i = 0; i < pool->worker_count; i++) {
        const struct worker *worker = &pool->workers[i];
        sockets[i] = (struct pollfd){worker->busy ? fileno(worker->answers) : -1, POLLIN, 0};
        if (worker->busy)
            wake = fmin(wake, worker->deadline);
    }
    poll(sockets, pool->worker_count, (int)ceil(1e3 * fmax(wake - now, 0)));
    now = seconds_now();
    for (size_t i = 0; i < pool->worker_count && !pool->failed; i++) {
        struct worker *worker = &pool->workers[i];
        if (sockets[i].revents)
            handle_answer(pool, worker);
        else if (worker->busy && now >= worker->deadline)
            handle_timeout(pool, worker);
    }
    free(sockets);
}

/* A worker that ends badly, as it does after a sanitizer's report, fails the run. */
static void dismiss_all(struct pool *pool) {
    for (size_t i = 0; i < pool->worker_count; i++) {
        struct worker *worker = &pool->workers[i];
        if (worker->pid && worker->busy)
            kill(worker->pid, SIGKILL);
        else if (worker->pid)
            shutdown(fileno(worker->answers), SHUT_WR);
    }
    for (size_t i = 0; i < pool->worker_count; i++) {
        int status = pool->workers[i].pid ? reap(&pool->workers[i]) : 0;
        if (status != 0 && !pool->failed) {
            describe_death(status);
            pool->failed = !failure("after its last task, %s", problem());
        }
    }
}

bool workers_run(const struct work *work) {
    size_t count = work->task_count;
    struct pool pool = {.work = work};
    pool.worker_count = (size_t)work->jobs < count ? (size_t)work->jobs : count;
    pool.workers = allocate(pool.worker_count, sizeof *pool.workers);
    pool.results = allocate(count, sizeof *pool.results);
    while (pool.reported < count && !pool.failed) {
        for (size_t i = 0; i < pool.worker_count && pool.assigned < count; i++)
            if (!pool.workers[i].busy)
                assign(&pool, &pool.workers[i], pool.assigned++);
        await_answers(&pool);
        for (; pool.reported < count && pool.results[pool.reported]; pool.reported++)
            work->report(work->data, pool.reported, pool.results[pool.reported]);
    }
    dismiss_all(&pool);
    progress_clear();
    for (size_t i = 0; i < count; i++)
        json_decref(pool.results[i]);
    free(pool.results);
    free(pool.workers);
    return !pool.failed;
}
