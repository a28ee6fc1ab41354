/* The cache in memory. A program is a binary loaded on the runtime's device. Kernels that need the
 * same binary share one program, which goes with the last of them. However many threads want a
 * program, one makes it; different programs are made in parallel. */
#ifndef LIB_PROGRAM_H
#define LIB_PROGRAM_H

#include "lib/device/device.h"

#include <pthread.h>
#include <sys/types.h>

struct program {
    struct device_code code;
    struct binary binary;
    char hash[DIGEST_HEX_SIZE];
    struct arena arena;

    /* Under the lock. */
    struct digest key;
    bool ready;
    pid_t process; /* whose thread is making it */
    int users;
    struct program *next;
};

enum {
    PROGRAM_BUCKETS = 256
};

struct programs {
    pthread_mutex_t lock;
    struct program *buckets[PROGRAM_BUCKETS];
};

struct build;

void programs_start(struct programs *programs);
/* Every program must have been released. */
void programs_finish(struct programs *programs);

/* The program for a build: from memory, from a cache, or compiled now. Each that is acquired must
 * be released. A frozen runtime gives KILN_ERROR_FROZEN rather than compile. */
kiln_status program_acquire(struct build *build, struct program **result);
void program_release(kiln_runtime *runtime, struct program *program);

#endif
