/* The cache in memory. A program is a binary loaded on the runtime's device. Kernels that need the
 * same binary share one program, which goes with the last of them. However many threads want a
 * program, one makes it; different programs are made in parallel. */
#ifndef LIB_PROGRAM_H
#define LIB_PROGRAM_H

#include "lib/device/device.h"

#include <pthread.h>

struct program {
    struct device_code code;
    struct binary binary;
    uint32_t first_site; /* the number of its first device_assert */
    char hash[DIGEST_HEX_SIZE];
    const char *path; /* where its kernel was defined, for an assert's message */
    int line;
    struct arena arena;

    /* Under the lock. */
    struct digest key;
    bool ready;
    int users;
    struct program *next;
};

enum {
    PROGRAM_BUCKETS = 256
};

struct programs {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct program *buckets[PROGRAM_BUCKETS];
    uint32_t sites; /* numbers given out so far */
};

struct build;

void programs_start(struct programs *programs);
/* Every program must have been released. */
void programs_finish(struct programs *programs);

/* The program for a build: from memory, from a cache, or compiled now. Each that is acquired must
 * be released. A frozen runtime gives KILN_ERROR_FROZEN rather than compile. */
kiln_status program_acquire(struct build *build, struct program **program);
void program_release(kiln_runtime *runtime, struct program *program);

/* Reports the device_assert in the device's mailbox, if there is one, and empties the mailbox. */
kiln_status program_report_assert(kiln_runtime *runtime);

#endif
