/* A kernel's tuning, as the files of this folder share it. The rest of lib starts at tuning.h.
 *
 *     tuning.c      a warm launch: outer heuristics -> key -> choice -> inner heuristics -> grid
 *     setup.c       registration: decorators and options -> configs, rows, formulas
 *     given.c       configs as a host gives them; pin.c, the roster under a pin
 *     choose.c      a key with no choice yet: stored, nearest, untimed, or tuned
 *     candidates.c  the configs that a call may take: constraints, pruning, perf_model
 *     entry.c       one config, tried on a copy of a call
 *     contest.c     the kernel as the subject of a search; rig.c, the device as its rig
 *     store.c       results in memory and on disk
 *     prepare.c, background.c, query.c, metadata.c: the rest of the public functions
 *
 * Two locks guard it, and neither is taken inside the other. The module's guards the catalog, which
 * needs the evaluator. The tuning's own guards choices, results and jobs. */
#ifndef LIB_TUNE_TUNE_H
#define LIB_TUNE_TUNE_H

#include "autotune/argument.h"
#include "autotune/inductor.h"
#include "autotune/result.h"
#include "autotune/script.h"
#include "autotune/search.h"
#include "lib/launch.h"
#include "lib/tune/tuning.h"

#include <sys/types.h>

enum {
    TUNING_MAX_KEYS = 65536, /* that a kernel remembers a choice for */
    TUNING_MAX_KEY_LENGTH = 256,
    TUNING_MAX_HEURISTICS = 256,
    TUNING_MAX_JOBS = 8, /* keys waiting for the background, each with copies of its buffers */
    TUNING_MAX_FLIPS = 4 /* true-or-false heuristics that are prepared both ways */
};

/* The configs to choose from, under one pin. It lasts as long as the kernel. */
struct roster {
    VECTOR(const struct config *) configs;
    struct known pin;
    const struct config *only; /* set if there is nothing to decide */
    bool descends;
    struct digest identity; /* of all that a stored result depends on, but its key */
};

/* A key's config. It lasts as long as the kernel. */
struct choice {
    const struct config *config;
    enum term {
        FOR_GOOD,
        WHILE_CAPTURING,
        WHILE_FROZEN,
        WHILE_TUNING /* in the background */
    } term;
    kiln_origin origin;
    const char *note;
    const struct result *result; /* or NULL */
    unsigned generation;         /* WHILE_TUNING: of the process whose background has the job */
};

/* A thread's word that it is deciding a key. It lies on that thread's stack. */
struct claim {
    const uint64_t *words;
    pthread_t thread;
    struct claim *next;
};

struct background {
    struct job *jobs; /* the first may be under way */
    pthread_t thread;
    pid_t process; /* that the thread is in, or 0 if there is none to join */
    bool is_working, is_closing;
    atomic_bool compile_failed;
    kiln_status status;
    char *message;
};

struct tuning {
    /* What a warm launch reads. */
    const struct roster *_Atomic roster;
    struct memo choices;            /* a key's words -> struct choice */
    int room;                       /* kiln_args of stack, for all that heuristics and hooks make */
    VECTOR(struct heuristic) outer; /* the heuristics that run before the key is read */
    const struct formula *outer_formulas;
    VECTOR(struct formula) key;
    VECTOR(uint16_t) typed; /* the slots whose dtypes are part of the key */
    bool has_option_heuristics;
    kiln_tune_options options; /* with defaults filled in; its texts are not kept */
    struct catalog catalog;

    /* Fixed at registration. */
    kiln_kernel *kernel;
    const struct roster *unpinned;
    VECTOR(const char *) key_names;
    const bool *supplies, *resets;    /* for each slot */
    const struct tl_autotune *source; /* or NULL */
    const struct inductor *inductor;  /* NULL unless its decorator gives the configs */
    int listed_rows;
    struct grid_row *const *rows; /* of the listed configs */
    struct digest setup;          /* the roster's identity, less its configs */

    pthread_mutex_t lock;
    struct arena arena;
    struct claim *claims;
    unsigned claims_generation;              /* of the process whose threads made them */
    struct memo distinct_choices;            /* so that keys share them, and memory stays bounded */
    struct record *_Atomic records;          /* the newest first; read with no lock */
    const struct roster *_Atomic listed_for; /* whose results on disk have all been read */
    _Atomic uint32_t tuned_keys;
    struct background background;
};

/* tuning.c */

/* A call with its config applied. */
struct setting {
    const struct config *config; /* not the one asked for, if a heuristic changed an option */
    const struct script *script; /* what the source's hooks do, or NULL */
};

enum setting_kind {
    SET_PLAINLY,
    SET_FOR_TRIAL /* the script has the tuner's own hooks too */
};

/* Makes heuristics give the opposite of a true or false that depends on a value. */
struct flips {
    uint32_t mask; /* bit i flips the i-th of those */
    int seen;
};

static inline size_t tune_room(const struct tuning *tuning) {
    return (size_t)tuning->room * sizeof(kiln_arg);
}

/* These two point slots at values in `room`, of tune_room bytes. `flips` may be NULL. */
kiln_status tune_run_outer(struct call *call, kiln_arg *room, struct flips *flips);
kiln_status tune_set(struct call *call, const struct config *config, enum setting_kind kind,
                     kiln_arg *room, struct flips *flips, struct setting *setting);
kiln_status tune_grid(const struct call *call, const struct config *config, int64_t grid[3]);
/* Fills the config's row from the host's row_grid, once. */
kiln_status tune_ask_row(struct tuning *tuning, const struct config *config);
/* Gives a status that a host's callback returned a message. */
kiln_status tune_blame_hook(const struct call *call, const char *hook, kiln_status status);
/* Runs a config's own pre_hook. */
kiln_status tune_config_hook(const struct call *call, struct setting setting, struct stage *stage);

/* The key of a call whose outer heuristics have run. */
static inline int tune_key_length(const struct tuning *tuning) {
    return tuning->key.count + 1;
}

kiln_status tune_key_words(const struct call *call, uint64_t *words);
/* Under protect. */
struct key tune_key_describe(struct arena *arena, const struct call *call);

/* setup.c */

/* Inside the scope's `run`: completes a roster that has its configs and pin. */
void tune_finish_roster(struct tuning *tuning, struct roster *roster);

/* given.c */

/* The catalog's config for one that a host describes. */
kiln_status tune_intern(struct tuning *tuning, const kiln_config *given,
                        const struct config **config);
/* Inside the scope's `run`: a host's config as a draft, once it is known to be sound. */
struct draft tune_draft(struct py *py, struct tuning *tuning, const kiln_config *given);

/* entry.c */

/* A call with slots of its own, in an arena, so that a config can be tried on it. */
struct entry {
    struct call call;
    kiln_arg *room;
    struct setting setting;
    int64_t grid[3];
    bool is_empty;
};

/* Under protect. */
struct entry *entry_new(struct arena *arena, const struct call *call);
/* Applies the config, and works out and checks the grid. */
kiln_status entry_plan(struct entry *entry, const struct config *config, enum setting_kind kind);

/* candidates.c */

struct candidates {
    VECTOR(const struct config *) configs;
};

/* Unless it is there already. */
void candidates_add(struct arena *arena, struct candidates *candidates,
                    const struct config *config);

/* What is left of the roster for this call; never none. Under protect. */
struct candidates tune_candidates(struct arena *arena, const struct call *call,
                                  const struct roster *roster);
/* The config with this text, if a call with these candidates may take it. Under protect. */
const struct config *tune_find_candidate(struct tuning *tuning, const struct roster *roster,
                                         struct candidates candidates, const char *text);
/* Under protect. */
bool tune_meets_constraints(struct arena *arena, const struct call *call,
                            const struct config *config);

/* choose.c */

enum purpose {
    TO_LAUNCH,
    TO_TUNE,    /* now, and with no launch to follow */
    TO_RESOLVE, /* with no tuning */
    TO_FINISH   /* the tuning that a launch left to the background */
};

/* For a call whose outer heuristics have run. */
kiln_status tune_choose(const struct call *call, enum purpose purpose, struct choice *choice);
/* Whether a launch may still use a choice that was made earlier. */
bool tune_still_holds(const struct call *call, const struct choice *choice);
/* Makes every key be decided again. The tuning's lock is held. */
void tune_forget(struct tuning *tuning);

/* contest.c */

/* What a contest found. Its strings live in the caller's arena. */
struct verdict {
    const struct config *winner;
    enum search_outcome outcome;
    const char *note;
    struct result result;
};

/* All of these run under protect. */
struct verdict contest_run(struct arena *arena, const struct call *call,
                           const struct roster *roster, struct candidates candidates,
                           enum purpose purpose);
void contest_time(struct arena *arena, const struct call *call, const struct config *config,
                  uint64_t percentiles[3]);
/* Fails with the reason why each candidate cannot run. */
_Noreturn void contest_explain(struct arena *arena, const struct call *call,
                               struct candidates candidates);

/* Each buffer of a call that call_copy made. */
struct buffers {
    VECTOR(struct buffer) list;
};

struct buffers tune_list_buffers(struct arena *arena, const struct call *copy);

/* rig.c */

struct stream_rig {
    struct rig rig;
    kiln_runtime *runtime;
    kiln_stream stream;
    uint64_t chill_bytes;
    void *chill_memory;
    uint64_t turn_end;
    device_mark marks[RIG_TIMERS][2];
};

struct stream_rig stream_rig_of(kiln_runtime *runtime, kiln_stream stream);
void stream_rig_release(struct stream_rig *rig);

/* store.c. These run under protect. What they return lasts. */

/* The result for a key: imported, found earlier, or in a cache. NULL if there is none. */
const struct result *store_find(struct tuning *tuning, const struct roster *roster,
                                const struct key *key);
/* Waits for any other machine that is tuning the key, and says whether one has. Until the arena is
 * released, others wait for this one. */
bool store_lease(struct arena *arena, struct tuning *tuning, const struct roster *roster,
                 const struct key *key);
/* Keeps a copy, and writes it to the caches if that can be done. */
const struct result *store_add(struct tuning *tuning, const struct roster *roster,
                               const struct result *result);

struct result_list {
    VECTOR(const struct result *) results;
};

/* One result for each key that has any. */
struct result_list store_list(struct arena *arena, struct tuning *tuning,
                              const struct roster *roster);

/* background.c */

/* Each queues work for the kernel's thread, on a copy of the call. */
kiln_status background_tune(const struct call *call);
kiln_status background_compile(const struct call *call, const struct config *config);
/* Drops the jobs that have not started, and waits for the one that has. */
void background_close(struct tuning *tuning);

/* protect(body, data), with the tuning's lock held; and the failure passed on. */
void tune_locked(struct tuning *tuning, void (*body)(void *data), void *data);

#endif
