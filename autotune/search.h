/* The search for one key's winner:
 *
 *     build every config, in parallel -> guard memory -> compare outputs, if asked -> race
 *         -> build and race the winner's neighbours, while that gains -> put memory back
 *
 * It knows the device only as a rig, and the kernel only as a subject. */
#ifndef AUTOTUNE_SEARCH_H
#define AUTOTUNE_SEARCH_H

#include "autotune/guard.h"

enum {
    TRIAL_MAX_SAMPLES = 255,
    SEARCH_MAX_NEIGHBOURS = 32
};

/* One config's part in a search. */
struct trial {
    const void *config; /* the subject's own */
    const char *name;

    /* What planning and building it found. */
    void *built;           /* the subject's own */
    bool is_empty;         /* its grid has an axis of zero, so there was nothing to build */
    const uint8_t *access; /* KILN_READS..., for each slot that holds a buffer */
    unsigned untraced;     /* the same, for accesses that were traced to none */

    kiln_status status; /* why it was ruled out, or KILN_OK */
    char *reason;       /* on the heap; NULL if there is none, or no room for it */
    bool is_reported;
    int count;
    int64_t *samples; /* in nanoseconds, sorted */
    int64_t fastest;  /* the warm-up included */
};

struct search;

struct subject_ops {
    /* Works out the trial's call from the buffers, and again if they have moved. A failure here
     * or in `build` rules out only this trial. */
    kiln_status (*plan)(struct search *search, struct trial *trial);
    /* Any number of threads call this at once. */
    kiln_status (*build)(struct search *search, struct trial *trial);
    /* Queues one run between search_start_timer and search_stop_timer. KILN_ERROR_RESOURCES rules
     * out only this trial, and any other failure ends the search. */
    kiln_status (*run)(struct search *search, struct trial *trial);
    /* The trial is settled, or is the winner. */
    void (*report)(struct search *search, const struct trial *trial);
    /* Sets the config and the name of up to SEARCH_MAX_NEIGHBOURS trials. May be NULL. */
    kiln_status (*neighbours)(struct search *search, const struct trial *trial,
                              struct trial *neighbours, int *count);
};

enum search_outcome {
    SEARCH_MEASURED,
    SEARCH_UNOPPOSED, /* only one config can run */
    SEARCH_UNTIMED,   /* trials would not have been safe: `note` says why */
    SEARCH_EMPTY      /* there is nothing to launch */
};

/* The subject puts this first in a struct of its own, and fills in down to the results. */
struct search {
    const struct subject_ops *ops;
    struct rig *rig;
    struct buffer *buffers;
    int buffer_count;
    int threads;
    uint32_t flags;        /* KILN_TUNE_COMPARE, KILN_TUNE_EXHAUSTIVE, KILN_TUNE_CONTAINED */
    bool hooks_write;      /* so any buffer may change */
    bool is_detached;      /* the buffers are copies: what they point to may be gone */
    bool times_one;        /* a config is timed even if it has no rival */
    int chills;            /* before each run: more, if the host has much to queue */
    uint64_t measure_time; /* for one race, in nanoseconds */
    uint64_t descent_time;
    int64_t descent_floor; /* a winner that is briefer than this is left as it is */
    uint64_t copy_limit;
    double tolerance;

    struct arena arena;
    VECTOR(struct trial *) trials;
    struct trial *winner;
    enum search_outcome outcome;
    const char *note;
    bool has_run; /* whether any trial did */

    struct guard guard;
    int timer;
};

/* Under protect. */
struct trial *search_add(struct search *search, const void *config, const char *name);

/* If no config can run, the error gives each one's reason. */
kiln_status search_run(struct search *search);
/* Builds the trials that have been added, and no more. */
kiln_status search_build(struct search *search);
void search_release(struct search *search);

/* For the subject's `run`. */
kiln_status search_start_timer(struct search *search);
kiln_status search_stop_timer(struct search *search);

/* A percentile of the trial's samples, or 0 if it has none. */
int64_t trial_time(const struct trial *trial, int percent);
/* Rules the trial out, with the thread's message as the reason. */
void trial_fail(struct trial *trial, kiln_status status);

/* The stages that have files of their own. They work on a field of trials that are built. */

/* Times the field, and leaves the fastest first. Those that fail are ruled out. */
kiln_status search_race(struct search *search, struct trial **field, int count);
/* Runs each once, and rules out those whose output is not the commonest. */
kiln_status search_compare(struct search *search, struct trial **field, int count);

/* Runs a trial once, from the guarded contents. It returns KILN_OK if only the trial failed. */
kiln_status search_run_once(struct search *search, struct trial *trial, bool rewind_wholly);

#endif
