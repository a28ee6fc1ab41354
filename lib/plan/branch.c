/* Letting the independent actions of a graph run side by side.
 *
 * A graph gets its edges from the streams that it was captured on, so each action is given one of a
 * few lanes, and the actions on other lanes that it must wait for. Two actions conflict if one
 * writes to a storage that the other uses. Each action has a clock: for every lane, the last action
 * there that is known to finish before it. */
#include "base/bits.h"
#include "lib/kernel.h"
#include "lib/plan/schedule.h"

#include <string.h>

enum {
    WINDOW = 64 /* an action further back than this is taken to conflict, which bounds the work */
};

/* The host may give one piece of memory as several inputs or constants. */
static bool overlap(const struct site *a, const struct site *b, int given_bases) {
    if (a->base < given_bases && b->base < given_bases)
        return true;
    return a->base == b->base && a->offset < b->offset + b->bytes &&
           b->offset < a->offset + a->bytes;
}

bool branch_conflict(const struct action *a, const struct action *b, int given_bases) {
    if (a->is_barrier || b->is_barrier)
        return true;
    for (int i = 0; i < a->references.count; i++) {
        for (int k = 0; k < b->references.count; k++) {
            const struct reference *x = &a->references.items[i];
            const struct reference *y = &b->references.items[k];
            if ((x->is_written || y->is_written) && overlap(&x->site, &y->site, given_bases))
                return true;
        }
    }
    return false;
}

/* Only what Inductor generates is sure to touch nothing but its arguments. */
void branch_note_effects(struct action *action) {
    const kiln_kernel *kernel = action->kernel;
    const kiln_binary *binary = action->event.binary;
    bool is_generated = kernel && kernel->info.category && !kernel->options.launch_flags &&
                        strcmp(kernel->info.category, "user_autotune") != 0;
    action->is_barrier = !action->written && !(is_generated && binary);
    for (int i = 0; !action->is_barrier && i < action->references.count; i++) {
        struct reference *reference = &action->references.items[i];
        reference->is_written =
            action->written ? reference->position < action->written
                            : binary->access[kernel->positions[reference->position]] & ~KILN_READS;
    }
}

/* For each lane, the last action before `index` that it conflicts with, or -1. */
static void find_needs(const struct action *actions, int index, const int *forgotten,
                       int given_bases, int *needs) {
    memcpy(needs, forgotten, SCHEDULE_LANES * sizeof *needs);
    for (int i = index - 1; i >= MAX(index - WINDOW, 0); i--)
        if (i > needs[actions[i].lane] &&
            branch_conflict(&actions[i], &actions[index], given_bases))
            needs[actions[i].lane] = i;
}

/* Adds what finishes before an action, and with `inclusive` the action too, to a clock. */
static void advance(int *clock, const struct action *actions, int index, bool inclusive) {
    if (index < 0)
        return;
    for (int lane = 0; lane < SCHEDULE_LANES; lane++)
        clock[lane] = MAX(clock[lane], actions[index].clock[lane]);
    if (inclusive)
        clock[actions[index].lane] = MAX(clock[actions[index].lane], index);
}

/* The latest lane that adds no wait; or if all do, the one that has been idle longest. */
static int choose_lane(const int *clock, const int *tails) {
    int free = -1;
    int idlest = 0;
    for (int lane = 0; lane < SCHEDULE_LANES; lane++) {
        if (tails[lane] <= clock[lane] && (free < 0 || tails[lane] > tails[free]))
            free = lane;
        if (tails[lane] < tails[idlest])
            idlest = lane;
    }
    return free >= 0 ? free : idlest;
}

static void assign(struct action *actions, int index, const int *needs, int *tails) {
    struct action *action = &actions[index];
    int implied[SCHEDULE_LANES];
    for (int lane = 0; lane < SCHEDULE_LANES; lane++)
        action->clock[lane] = implied[lane] = -1;
    for (int lane = 0; lane < SCHEDULE_LANES; lane++) {
        advance(action->clock, actions, needs[lane], true);
        advance(implied, actions, needs[lane], false);
    }
    action->lane = choose_lane(action->clock, tails);
    advance(action->clock, actions, tails[action->lane], true);
    advance(implied, actions, tails[action->lane], true);
    for (int lane = 0; lane < SCHEDULE_LANES; lane++) {
        action->awaits[lane] = needs[lane] > implied[lane] ? &actions[needs[lane]] : NULL;
        if (action->awaits[lane])
            action->awaits[lane]->is_awaited = true;
    }
    tails[action->lane] = index;
}

bool branch_out(struct action *actions, int count, int given_bases) {
    int tails[SCHEDULE_LANES];
    int forgotten[SCHEDULE_LANES];
    bool has_branches = false;
    for (int lane = 0; lane < SCHEDULE_LANES; lane++)
        tails[lane] = forgotten[lane] = -1;
    for (int i = 0; i < count; i++) {
        int needs[SCHEDULE_LANES];
        if (i > WINDOW)
            forgotten[actions[i - WINDOW - 1].lane] = i - WINDOW - 1;
        find_needs(actions, i, forgotten, given_bases, needs);
        assign(actions, i, needs, tails);
        has_branches |= actions[i].lane != 0;
    }
    return has_branches;
}
