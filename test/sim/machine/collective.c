/* Instructions by which the lanes of a warp exchange values. None of them orders memory, except
 * bar.warp.sync. */
#include "test/sim/machine/memory.h"
#include "test/sim/machine/race.h"

static uint32_t members_of(struct warp *w, unsigned lane) {
    return (uint32_t)get(w, w->in->operand_count - 1)[lane] & w->active;
}

void run_active_mask(struct warp *w, const struct instruction *in) {
    (void)in;
    put_uniform(w, w->active);
}

/* The lane to read from, or -1 if that is out of range. */
static int shuffle_source(enum mode mode, int lane, int operand, int control) {
    int segment = control >> 8 & 31, first = lane & segment;
    int limit = first | (control & 31 & ~segment);
    if (mode == MODE_UP)
        return lane - operand >= limit ? lane - operand : -1;
    int source = mode == MODE_DOWN   ? lane + operand
                 : mode == MODE_BFLY ? lane ^ operand
                                     : first | (operand & ~segment);
    return source <= limit ? source : -1;
}

void run_shuffle(struct warp *w, const struct instruction *in) {
    const uint64_t *values = get(w, 1), *operands = get(w, 2), *controls = get(w, 3);
    const uint64_t *members = get(w, 4);
    uint64_t out[LANES];
    uint32_t in_range = 0;
    ALL (lane) {
        int source = shuffle_source(in->mode, lane, operands[lane] & 31, controls[lane] & 0xffff);
        in_range |= (uint32_t)(source >= 0) << lane;
        source = source >= 0 ? source : (int)lane;
        out[lane] = (members[lane] & w->active) >> source & 1 ? values[source] : POISON;
    }
    put(w, out);
    if (in->result_count > 1)
        put_predicate(w, 1, in_range);
}

void run_vote(struct warp *w, const struct instruction *in) {
    uint32_t votes = get_predicate(w, 1);
    uint64_t out[LANES];
    ALL (lane) {
        uint32_t members = members_of(w, lane), ayes = votes & members;
        out[lane] = in->mode == MODE_BALLOT ? ayes
                    : in->mode == MODE_ANY  ? ayes != 0
                                            : ayes == members || (in->mode == MODE_UNI && !ayes);
    }
    put(w, out);
}

void run_match(struct warp *w, const struct instruction *in) {
    const uint64_t *values = get(w, 1);
    uint64_t out[LANES];
    uint32_t unanimous = 0;
    ALL (lane) {
        uint32_t members = members_of(w, lane), same = 0;
        EACH_LANE (other, members)
            same |= (uint32_t)!extend(values[other] ^ values[lane], in->types[0]) << other;
        unanimous |= (uint32_t)(same == members) << lane;
        out[lane] = in->mode == MODE_ANY || same == members ? same : 0;
    }
    put(w, out);
    if (in->result_count > 1)
        put_predicate(w, 1, unanimous);
}

void run_warp_reduce(struct warp *w, const struct instruction *in) {
    const uint64_t *values = get(w, 1);
    uint64_t out[LANES], total = 0;
    uint32_t reduced = 0;
    EACH_LANE (lane, w->active) {
        uint32_t members = members_of(w, lane);
        if (members != reduced) {
            total = values[first_lane(members)];
            EACH_LANE (other, members & (members - 1))
                total = combine(w, in->mode, in->types[0], total, values[other]);
            reduced = members;
        }
        out[lane] = total;
    }
    put(w, out);
}

void run_elect(struct warp *w, const struct instruction *in) {
    (void)in;
    uint64_t leaders[LANES];
    uint32_t elected = 0;
    EACH_LANE (lane, w->active) {
        leaders[lane] = first_lane(members_of(w, lane));
        elected |= 1u << leaders[lane];
    }
    put(w, leaders);
    put_predicate(w, 1, elected);
}

void run_warp_sync(struct warp *w, const struct instruction *in) {
    (void)in;
    synchronize_lanes(w);
}
