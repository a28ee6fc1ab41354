/* Interpreters, runs and budgets.
 *
 * Each scratch run has a number, its epoch, which its values carry. Before a run changes an object
 * of another epoch it notes the object's bytes in a journal and gives it private arrays. Ending the
 * run puts the bytes back; so does py_lasting, for as long as it takes. */
#include "base/heap.h"
#include "base/thread.h"
#include "codegen/python/internal.h"

struct py_change {
    struct py_change *older, *newer;
    unsigned char *object, *other_bytes;
    size_t size;
};

struct job {
    struct py *py;
    void (*body)(struct py *py, void *data);
    void *data;
};

static void limit_memory(struct arena *arena) {
    if (arena->limit)
        return;
    arena->limit = PY_MAX_MEMORY;
    arena->limit_name = "the evaluator's memory";
}

static void define_library(void *py) {
    py_define_library(py);
}

struct py *py_create(void *host) {
    struct py *py = heap_alloc(1, sizeof *py);
    if (!py)
        return NULL;
    py->host = host;
    py->shelf = &py->own_shelf;
    py->arena = &py->lasting;
    limit_memory(&py->lasting);
    if (protect(define_library, py) != KILN_OK) {
        py_destroy(py);
        return NULL;
    }
    return py;
}

void py_destroy(struct py *py) {
    if (!py)
        return;
    arena_release(&py->lasting);
    shelf_release(&py->own_shelf);
    heap_free(py);
}

void *py_host(const struct py *py) {
    return py->host;
}

struct arena *py_arena(struct py *py) {
    return py->arena;
}

bool py_is_lasting(const struct py *py) {
    return py->epoch == 0;
}

bool py_is_older(const struct py *py, uint64_t epoch) {
    return py->epoch != 0 && epoch != py->epoch;
}

void py_save_for_undo(struct py *py, void *object, size_t size) {
    struct py_change *change = NEW(py->arena, struct py_change);
    *change = (struct py_change){.older = py->journal,
                                 .object = object,
                                 .other_bytes = arena_copy(py->arena, object, 1, size),
                                 .size = size};
    if (py->journal)
        py->journal->newer = change;
    py->journal = change;
}

/* Undoes a change, or does it again. */
static void toggle(struct py_change *change) {
    for (size_t i = 0; i < change->size; i++) {
        unsigned char byte = change->object[i];
        change->object[i] = change->other_bytes[i];
        change->other_bytes[i] = byte;
    }
}

/* Undoes every change after `kept`, and returns the oldest of them. */
static struct py_change *undo(struct py *py, struct py_change *kept) {
    struct py_change *oldest = NULL;
    for (; py->journal != kept; py->journal = py->journal->older) {
        oldest = py->journal;
        toggle(oldest);
    }
    if (kept)
        kept->newer = NULL;
    return oldest;
}

static void redo(struct py *py, struct py_change *oldest) {
    for (struct py_change *change = oldest; change; change = change->newer) {
        toggle(change);
        py->journal = change;
    }
}

void py_touch(struct py *py, struct py_value *value) {
    if (!py_is_older(py, value->epoch))
        return;
    py_save_for_undo(py, value, sizeof *value);
    if (value->kind == PY_DICT || value->kind == PY_SET) {
        value->table.entries = arena_copy(py->arena, value->table.entries,
                                          (size_t)value->table.count, sizeof(struct py_entry));
        value->table.capacity = value->table.count;
        value->table.index = NULL;
    } else {
        value->items =
            arena_copy(py->arena, value->items, (size_t)value->count, sizeof(struct py_value *));
        value->capacity = value->count;
    }
    value->epoch = py->epoch;
}

static void run_job(void *data) {
    struct job *job = data;
    job->body(job->py, job->data);
}

kiln_status py_protect(struct py *py, void (*body)(struct py *py, void *data), void *data) {
    struct py_position at = py->at;
    py->raised = (struct py_raised){0};
    kiln_status status = protect(run_job, &(struct job){py, body, data});
    py->at = at;
    return status;
}

/* Runs a body with new values going to `scratch`, or lasting if it is NULL. */
static kiln_status run_in(struct py *py, struct arena *scratch, struct job *job) {
    struct arena *arena = py->arena;
    uint64_t epoch = py->epoch;
    struct py_position at = py->at;
    struct py_change *kept = py->journal;
    struct py_change *hidden = scratch ? NULL : undo(py, NULL);

    py->arena = scratch ? scratch : &py->lasting;
    py->epoch = scratch ? ++py->epochs : 0;
    py->at.handling = NULL;
    py->raised = (struct py_raised){0};
    kiln_status status = protect_on_large_stack(run_job, job);

    if (scratch) {
        undo(py, kept);
        py->raised = (struct py_raised){0};
    }
    redo(py, hidden);
    py->arena = arena;
    py->epoch = epoch;
    py->at = at;
    return status;
}

kiln_status py_run(struct py *py, struct arena *scratch, void (*body)(struct py *py, void *data),
                   void *data) {
    int64_t steps = py->steps;
    py->steps = PY_MAX_STEPS;
    if (scratch)
        limit_memory(scratch);
    kiln_status status = run_in(py, scratch, &(struct job){py, body, data});
    py->steps = steps;
    return status;
}

void py_lasting(struct py *py, void (*body)(struct py *py, void *data), void *data) {
    kiln_status status = run_in(py, NULL, &(struct job){py, body, data});
    if (status != KILN_OK)
        fail_with(status);
}

bool py_is_transient(const struct py *py, kiln_status status) {
    if (status == KILN_ERROR_LIMIT)
        return !py->raised.is_certain;
    return status == KILN_ERROR_MEMORY || status == KILN_ERROR_IO || status == KILN_ERROR_INTERNAL;
}

void py_charge(struct py *py, int64_t steps) {
    if (steps > py->steps) {
        py->steps = 0;
        py_fail(py, KILN_ERROR_LIMIT, "past the limit on evaluation steps (%d)", PY_MAX_STEPS);
    }
    py->steps -= steps;
}

void py_descend(struct py *py) {
    py_charge(py, 1);
    if (++py->at.nesting > PY_MAX_NESTING)
        py_fail(py, KILN_ERROR_LIMIT, "past the limit on evaluation nesting (%d)", PY_MAX_NESTING);
}

void py_ascend(struct py *py) {
    py->at.nesting--;
}
