/* Work in the background: a queue for each kernel, and a thread that lasts while it has jobs. */
#include "lib/tune/tune.h"

#include "base/api.h"
#include "base/fork.h"
#include "base/heap.h"
#include "base/thread.h"
#include "lib/device/driver.h"

#include <unistd.h>

struct job {
    struct job *next;
    struct arena arena;
    const struct call *original; /* only until the job is queued */
    struct call call;
    const struct config *config; /* to compile for; NULL to tune */

    /* To tune: copies of the buffers, which are whole once the device has passed the mark. */
    struct stream_rig rig;
    struct guard copies;
    device_mark copied;
};

static struct device *device_of(const struct job *job) {
    return job->rig.runtime->device;
}

static kiln_status await_copies(const struct job *job) {
    bool passed;
    return device_of(job)->ops->mark_passed(device_of(job), job->copied, true, &passed);
}

static void free_job(struct job *job) {
    guard_finish(&job->copies);
    if (job->copied)
        device_of(job)->ops->mark_destroy(device_of(job), job->copied);
    arena_release(&job->arena);
    heap_free(job);
}

/* ---- The thread ---- */

/* The caller's stream may be gone by now, so even a job that is dropped needs one of its own. */
static kiln_status tune(struct job *job, bool is_dropped) {
    struct device *device = device_of(job);
    kiln_status status = await_copies(job);
    job->rig.stream = NULL;
    TRY(status);
    TRY(device->ops->stream_create(device, &job->rig.stream));
    job->call.stream = job->rig.stream;
    struct choice choice;
    status = is_dropped ? KILN_OK : tune_choose(&job->call, TO_FINISH, &choice);
    guard_finish(&job->copies);
    device->ops->stream_destroy(device, job->rig.stream);
    return status;
}

/* The host's hooks run here too, and may use the driver while its other threads capture. */
static kiln_status tune_in_context(struct job *job, bool is_dropped) {
    struct visit visit;
    void *context = device_of(job)->context;
    bool entered = context && driver_enter(context, &visit) == KILN_OK;
    kiln_status status = tune(job, is_dropped);
    return entered ? driver_leave(&visit, status) : status;
}

static kiln_status run_job(struct job *job, bool is_dropped) {
    if (!job->config)
        return tune_in_context(job, is_dropped);
    const struct variant *variant;
    kiln_status status =
        is_dropped ? KILN_OK : variant_get(&job->call, &job->config->info, 0, &variant);
    if (status != KILN_OK)
        job->call.kernel->tuning->background.compile_failed = true;
    return status;
}

static void *work(void *data) {
    struct tuning *tuning = data;
    struct background *background = &tuning->background;
    brief_lock(&tuning->lock);
    for (struct job *job; (job = background->jobs);) {
        bool is_dropped = background->is_closing;
        brief_unlock(&tuning->lock);
        kiln_status status = run_job(job, is_dropped);
        char *message = status == KILN_OK ? NULL : heap_string(error_message());
        brief_lock(&tuning->lock);
        background->jobs = job->next;
        if (background->status == KILN_OK) {
            background->status = status;
            background->message = message;
            message = NULL;
        }
        brief_unlock(&tuning->lock);
        heap_free(message);
        free_job(job);
        brief_lock(&tuning->lock);
    }
    background->is_working = false;
    brief_unlock(&tuning->lock);
    return NULL;
}

/* ---- The queue ----
 *
 * These need the tuning's lock. */

/* A thread that has finished is joined. One from before a fork is not here, and nor is the device
 * that its jobs were for. */
static void tidy(struct background *background) {
    if (background->process && background->process != getpid()) {
        background->jobs = NULL;
        background->is_working = false;
        background->process = 0;
    } else if (background->process && !background->is_working) {
        pthread_join(background->thread, NULL);
        background->process = 0;
    }
}

static kiln_status enqueue(struct tuning *tuning, struct job *job) {
    struct background *background = &tuning->background;
    if (!background->is_working) {
        tidy(background);
        TRY(thread_start(&background->thread, work, tuning));
        background->process = getpid();
        background->is_working = true;
    }
    struct job **link = &background->jobs;
    while (*link)
        link = &(*link)->next;
    *link = job;
    return KILN_OK;
}

static void await_jobs(struct tuning *tuning) {
    tidy(&tuning->background);
    while (tuning->background.is_working)
        brief_pause(&tuning->lock);
    tidy(&tuning->background);
}

/* ---- Jobs ---- */

static int count_jobs(struct tuning *tuning, const struct config *config) {
    int count = 0;
    brief_lock(&tuning->lock);
    tidy(&tuning->background);
    for (const struct job *job = tuning->background.jobs; job; job = job->next)
        count += job->config == config;
    brief_unlock(&tuning->lock);
    return count;
}

static void fill_job(void *data) {
    struct job *job = data;
    job->call = call_copy(&job->arena, job->original);
    if (job->config)
        return;
    struct device *device = device_of(job);
    struct buffers buffers = tune_list_buffers(&job->arena, &job->call);
    or_fail(guard_start(&job->copies, &job->rig.rig, buffers.list.items, buffers.list.count,
                        GUARD_MOVE_ALL, job->call.kernel->tuning->options.copy_limit));
    or_fail(device->ops->mark_create(device, &job->copied));
    or_fail(device->ops->mark_record(device, job->copied, job->call.stream));
}

static kiln_status submit(const struct call *call, const struct config *config) {
    struct tuning *tuning = call->kernel->tuning;
    struct job *job = heap_alloc(1, sizeof *job);
    if (!job)
        return KILN_ERROR_MEMORY;
    job->original = call;
    job->config = config;
    job->rig = stream_rig_of(call->kernel->runtime, call->stream);
    kiln_status status = protect(fill_job, job);
    if (status == KILN_OK) {
        brief_lock(&tuning->lock);
        status = enqueue(tuning, job);
        brief_unlock(&tuning->lock);
    }
    if (status != KILN_OK)
        free_job(job);
    return status;
}

kiln_status background_tune(const struct call *call) {
    if (count_jobs(call->kernel->tuning, NULL) >= TUNING_MAX_JOBS)
        return error_set(KILN_ERROR_LIMIT, "TUNING_MAX_JOBS (%d) keys are waiting to be tuned",
                         TUNING_MAX_JOBS);
    return submit(call, NULL);
}

/* A later launch asks again if the job that is queued was for another specialisation. */
kiln_status background_compile(const struct call *call, const struct config *config) {
    struct tuning *tuning = call->kernel->tuning;
    if (tuning->background.compile_failed || count_jobs(tuning, config))
        return KILN_OK;
    return submit(call, config);
}

void background_close(struct tuning *tuning) {
    brief_lock(&tuning->lock);
    tuning->background.is_closing = true;
    await_jobs(tuning);
    brief_unlock(&tuning->lock);
    heap_free(tuning->background.message);
}

kiln_status kiln_kernel_wait(kiln_kernel *kernel) {
    REQUIRE(kernel);
    struct background *background = &kernel->tuning->background;
    brief_lock(&kernel->tuning->lock);
    await_jobs(kernel->tuning);
    kiln_status status = background->status;
    if (status != KILN_OK)
        error_set(status, "%s", background->message ? background->message : "out of memory");
    heap_free(background->message);
    background->message = NULL;
    background->status = KILN_OK;
    background->compile_failed = false;
    brief_unlock(&kernel->tuning->lock);
    return status;
}
