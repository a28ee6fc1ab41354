/* A run of one launch's programs, as the threads that share it see it. They are numbered with x
 * fastest, and claimed in increasing order. */
#ifndef LIB_DEVICE_CPU_JOB_H
#define LIB_DEVICE_CPU_JOB_H

#include "lib/device/device.h"

struct cpu_job {
    _Alignas(64) _Atomic uint64_t next; /* the first that no thread has claimed */
    uint64_t end;
    const struct device_launch *launch;
};

/* Where a thread keeps its running program's tiles. */
struct workspace {
    uint64_t size;
    char *bytes;
};

/* Makes `*workspace`, which may be NULL, large enough for the job. It is one heap block. */
bool cpu_fit_workspace(struct workspace **workspace, const struct cpu_job *job);

static inline uint64_t cpu_unclaimed(const struct cpu_job *job) {
    uint64_t next = atomic_load_explicit(&job->next, memory_order_relaxed);
    return next < job->end ? job->end - next : 0;
}

/* Claims the next programs, at most `count`, and runs them. False if there were none. */
bool cpu_run_programs(struct cpu_job *job, uint64_t count, const struct workspace *workspace);

/* Runs a job whose programs may wait for later ones, on threads of its own: `threads` at first,
 * and more for as long as none makes headway. */
kiln_status cpu_run_resident(struct cpu_job *job, int threads);

#endif
