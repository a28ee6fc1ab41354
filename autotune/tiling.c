/* The blocks and warps worth trying for an Inductor kernel: first those that Inductor itself would
 * try, so that Kiln never does worse; then Kiln's own; then a winner's neighbours. */
#include "autotune/inductor.h"

#include "base/bits.h"

#include <string.h>

enum {
    X = TL_AXIS_X,
    Y = TL_AXIS_Y,
    Z = TL_AXIS_Z,
    R0 = TL_AXIS_R0,
    R1 = TL_AXIS_R1,
    WARP = 32,
    MAX_WARPS = 32,
    VECTOR_BYTES = 16,
    MAX_PER_THREAD = 128, /* elements: more is slow to compile, and spills */
    MAX_FIELD = 16        /* about as many as a machine compiles at once */
};

static int64_t clamp(int64_t value, int64_t least, int64_t most) {
    return MIN(MAX(value, least), most);
}

/* Far more than any block, if it is not exact. */
static int64_t product(const int64_t *sizes, int first, int last) {
    double result = 1;
    for (int axis = first; axis <= last; axis++)
        result *= (double)MAX(sizes[axis], 1);
    return (int64_t)MIN(result, 0x1p60);
}

static int64_t area(const struct tiling *tiling) {
    return product(tiling->blocks, X, R1);
}

static int64_t row_size(const struct inductor *k) {
    return product(k->sizes, R0, R1);
}

static struct tiling fit(const struct inductor *k, struct tiling tiling) {
    for (int axis = 0; axis < TL_AXIS_COUNT; axis++) {
        int64_t block = INT64_C(1) << floor_log2((uint64_t)MAX(tiling.blocks[axis], 1));
        tiling.blocks[axis] = clamp(block, k->least[axis], k->most[axis]);
    }
    tiling.warps = 1 << ceil_log2((uint64_t)clamp(tiling.warps, 1, MAX_WARPS));
    return tiling;
}

static void add(const struct inductor *k, struct tilings *list, struct tiling tiling) {
    tiling = fit(k, tiling);
    for (const struct tiling *old = list->items; old < list->items + list->count; old++) {
        if (old->warps == tiling.warps && !memcmp(old->blocks, tiling.blocks, sizeof old->blocks))
            return;
    }
    if (list->count < INDUCTOR_MAX_TILINGS)
        list->items[list->count++] = tiling;
}

/* ---- Inductor's pointwise candidates ---- */

static void add_pointwise(const struct inductor *k, struct tilings *list, const int64_t request[3],
                          int per_warp) {
    static const int64_t grid_limits[] = {INT32_MAX, 65535, 65535};
    int64_t target = product(request, X, Z);
    target /= product(k->sizes, X, Z) < target ? 8 : 1;
    struct tiling t = fit(k, (struct tiling){{request[X], request[Y], request[Z]}, 1});
    for (int axis = X; axis <= Z; axis++) {
        while (t.blocks[axis] < k->most[axis] &&
               (area(&t) < target || t.blocks[axis] * grid_limits[axis] < k->sizes[axis]))
            t.blocks[axis] *= 2;
    }
    t.warps = (int)clamp(area(&t) / per_warp, area(&t) >= 128 ? 4 : 1, 8);
    while (t.blocks[X] < k->most[X] && (area(&t) < WARP * t.warps * k->least_per_thread ||
                                        k->sizes[X] / t.blocks[X] * WARP * t.warps > INT32_MAX))
        t.blocks[X] *= 2;
    add(k, list, t);
}

static void pointwise(const struct inductor *k, struct tilings *list) {
    int64_t b = clamp(product(k->sizes, X, Z) / 128, 256, 1024);
    int rank = k->sizes[Z] ? 3 : k->sizes[Y] ? 2 : 1;
    const struct {
        int rank;
        int64_t blocks[3];
        int per_warp;
    } requests[] = {
        {1, {b}, 256},          {1, {b / 2}, 64},     {2, {32, 32}, 256},   {2, {64, 64}, 256},
        {2, {256, 16}, 256},    {2, {16, 256}, 256},  {2, {b, 1}, 256},     {2, {1, b}, 256},
        {3, {16, 16, 16}, 256}, {3, {64, 8, 8}, 256}, {3, {8, 64, 8}, 256}, {3, {8, 8, 64}, 256},
        {3, {b, 1, 1}, 256},    {3, {1, b, 1}, 256},  {3, {1, 1, b}, 256},
    };
    for (int i = 0; i < COUNT_OF(requests); i++) {
        if (requests[i].rank != rank)
            continue;
        add_pointwise(k, list, requests[i].blocks, requests[i].per_warp);
        if (k->tries_one && !(k->tries_many && rank < 3))
            return;
    }
    for (int axis = 0; k->kernel->inductor->one_element_per_thread && axis < rank; axis++) {
        int64_t request[3] = {1, 1, 1};
        request[axis] = b / 4;
        add_pointwise(k, list, request, WARP);
    }
}

/* ---- Inductor's reduction candidates ---- */

/* Shares out `target` elements by doubling the axis that gains most, which then gains less. */
static struct tiling deal(const struct inductor *k, int64_t target) {
    struct tiling t = fit(k, (struct tiling){0});
    double scores[TL_AXIS_COUNT];
    memcpy(scores, k->scores, sizeof scores);
    while (area(&t) < target) {
        int best = -1;
        for (int axis = 0; axis < TL_AXIS_COUNT; axis++) {
            if (t.blocks[axis] < k->most[axis] && (best < 0 || scores[axis] > scores[best]))
                best = axis;
        }
        if (best < 0)
            break;
        t.blocks[best] *= 2;
        scores[best] /= 2;
    }
    return t;
}

static struct tiling rows_by_columns(const struct inductor *k, int64_t x, int64_t r) {
    if (k->sizes[Y])
        return deal(k, x * r);
    int64_t last = clamp(r, 1, k->most[R1]);
    return fit(k, (struct tiling){{[X] = x, [R0] = r / last, [R1] = last}, 1});
}

static struct tiling reduction_tiling(const struct inductor *k, int64_t x, int64_t r,
                                      bool is_heavy) {
    struct tiling t = rows_by_columns(k, x, r);
    int most = (r > 8192 ? 32 : 16) / (is_heavy ? 2 : 1);
    t.warps = (int)clamp((k->hint == HINT_INNER ? r : area(&t)) / 128, 2, most);
    return t;
}

static struct tiling with_warps(struct tiling tiling, int64_t warps) {
    tiling.warps = (int)clamp(warps, 1, MAX_WARPS);
    return tiling;
}

static struct tiling outer_tiling(const struct inductor *k, bool is_heavy) {
    int64_t x = k->sizes[X];
    int64_t r = row_size(k);
    if (x <= 1024)
        return reduction_tiling(k, clamp(x / 128, 2, 8), MIN(r, 64), is_heavy);
    if (x <= 32768)
        return reduction_tiling(k, 16, 32, is_heavy);
    if (k->size_parameters > 1)
        return reduction_tiling(k, 64, clamp(r / 64, 8, 64), is_heavy);
    if (k->size_parameters)
        return reduction_tiling(k, 64, k->loads >= 3 ? 1 : clamp(r / 128, 1, 8), is_heavy);
    int64_t columns = clamp(x / 4096, 64, 256);
    if (k->loads < 4 || r <= 128)
        return reduction_tiling(k, columns, 512 / columns, is_heavy);
    return with_warps(rows_by_columns(k, 32, r >= 2048 ? 64 : 32), 4);
}

static void looped(const struct inductor *k, struct tilings *list) {
    int64_t r = row_size(k);
    bool is_heavy = k->sizes[X] >= 1024 && k->loads + k->reductions >= 10;
    int64_t chunk = MIN(r, is_heavy ? 1024 : 2048);
    bool all = k->hint == HINT_DEFAULT || k->tries_many || k->sizes[Y];
    if (all || k->hint == HINT_INNER)
        add(k, list, reduction_tiling(k, r <= 2048 ? 2 : 1, chunk, is_heavy));
    if (all || k->hint == HINT_OUTER)
        add(k, list, outer_tiling(k, is_heavy));
    if (all || k->hint == HINT_OUTER_TINY)
        add(k, list, reduction_tiling(k, r <= 256 ? 512 / r : 1, chunk, is_heavy));
    if (all) {
        add(k, list, reduction_tiling(k, 64, 64, false));
        add(k, list, reduction_tiling(k, 8, 512, false));
        add(k, list, with_warps(rows_by_columns(k, 64, 4), 8));
    }
    if (k->tries_whole_rows && k->loads + k->reductions <= 8)
        add(k, list, reduction_tiling(k, MAX(4096 / r, 1), MIN(r, 32768), is_heavy));
}

static void persistent_rows(const struct inductor *k, struct tilings *list) {
    static const int64_t rows[] = {1, 8, 32, 128};
    int64_t r = row_size(k);
    int count = 1;
    while (count < COUNT_OF(rows) && rows[count] <= product(k->sizes, X, Y) &&
           rows[count] <= 4096 / r)
        count++;
    enum reduction_hint hint = k->tries_many ? HINT_DEFAULT : k->hint;
    if (hint == HINT_OUTER) {
        add(k, list, reduction_tiling(k, rows[count - 1], r, true));
    } else if (hint == HINT_OUTER_TINY) {
        add(k, list, reduction_tiling(k, r <= 256 ? 512 / r : 1, r, false));
    } else if (hint != HINT_INNER || r < 256) {
        for (int i = 0; i < count; i++)
            add(k, list, reduction_tiling(k, rows[i], r, true));
    } else if (r > 1024 || k->sizes[X] < 1024 || k->mix_rows) {
        add(k, list, reduction_tiling(k, 1, r, true));
    } else {
        add(k, list, with_warps(rows_by_columns(k, 1024 / r, r), 1));
    }
}

static void mix_order(const struct inductor *k, struct tilings *list) {
    struct tilings plain = {0};
    persistent_rows(k, &plain);
    int64_t r = row_size(k);
    for (struct tiling *t = plain.items; t < plain.items + plain.count; t++) {
        t->blocks[X] = clamp(k->mix_rows / 32, r <= 512 ? 4 : 1, 16);
        add(k, list, with_warps(*t, r <= 1024 ? t->warps / 2 : t->warps));
        add(k, list, with_warps(*t, r <= 1024 ? 2 : 2 * t->warps));
    }
}

/* A few tiles that suit tensor cores, in place of Inductor's long list. */
static void products(const struct inductor *k, struct tilings *list) {
    static const struct tiling tiles[] = {
        {{[X] = 64, [Y] = 64, [R0] = 32}, 4},
        {{[X] = 32, [Y] = 32, [R0] = 64}, 2},
        {{[X] = 128, [Y] = 64, [R0] = 64}, 4},
        {{[X] = 128, [Y] = 128, [R0] = 64}, 8},
    };
    for (int i = 0; i < COUNT_OF(tiles); i++)
        add(k, list, tiles[i]);
}

void tilings_of_inductor(const struct inductor *k, struct tilings *list) {
    if (k->is_product)
        products(k, list);
    else if (k->decorator == DECORATOR_POINTWISE)
        pointwise(k, list);
    else if (k->mix_rows)
        mix_order(k, list);
    else if (k->is_persistent)
        persistent_rows(k, list);
    else
        looped(k, list);
}

/* ---- Kiln's own ----
 *
 * These kernels wait on memory, so what counts is how many bytes each thread has in flight: whole
 * vectors of the narrowest type, and several of them. */

static bool is_reasonable(const struct inductor *k, struct tiling tiling) {
    tiling = fit(k, tiling);
    int64_t threads = (int64_t)WARP * tiling.warps;
    return area(&tiling) <= threads * MAX_PER_THREAD &&
           (area(&tiling) >= threads || tiling.warps == 1);
}

/* With as many warps as give each thread so many elements. */
static void offer(const struct inductor *k, struct tilings *list, struct tiling tiling,
                  int per_thread) {
    tiling = fit(k, tiling);
    tiling = with_warps(tiling, area(&tiling) / WARP / per_thread);
    if (list->count < MAX_FIELD && is_reasonable(k, tiling))
        add(k, list, tiling);
}

static void wide_lines(const struct inductor *k, struct tilings *list, int vector) {
    for (int per_thread = vector; per_thread <= 4 * vector; per_thread *= 2) {
        for (int warps = 2; warps <= 4; warps *= 2)
            offer(k, list, (struct tiling){{(int64_t)WARP * warps * per_thread}, 0}, per_thread);
    }
}

static void wide_tiles(const struct inductor *k, struct tilings *list, int vector) {
    static const int64_t shapes[][2] = {{64, 16},  {32, 16},  {16, 64}, {64, 64},
                                        {128, 32}, {32, 128}, {1024, 2}};
    for (int i = 0; i < COUNT_OF(shapes); i++)
        offer(k, list, (struct tiling){{shapes[i][X], shapes[i][Y], 1}, 0}, 2 * vector);
    offer(k, list, deal(k, 512), 2);
    offer(k, list, deal(k, 2048), vector);
    offer(k, list, deal(k, 16384), 8 * vector);
}

static void wide_rows(const struct inductor *k, struct tilings *list, int vector) {
    int64_t r = MIN(row_size(k), 32768);
    for (int per_thread = 4 * vector; per_thread >= vector; per_thread /= 2) {
        /* Whole rows, enough of them for two warps; then a loop over parts of a row. */
        int64_t elements = (int64_t)2 * WARP * per_thread;
        offer(k, list, rows_by_columns(k, MAX(elements / r, 1), r), per_thread);
        for (int64_t part = elements; part <= 2 * elements; part *= 2)
            offer(k, list, rows_by_columns(k, MAX(part / r, 1), MIN(part, r)), per_thread);
    }
    /* A row for each warp needs no barrier. */
    offer(k, list, rows_by_columns(k, 4, MIN(r, WARP * 4 * vector)),
          (int)clamp(r / WARP, vector, 4 * vector));
}

/* Across rows, a thread's sums stay in its own registers, so a short block of rows is enough. */
static void wide_columns(const struct inductor *k, struct tilings *list, int vector) {
    for (int64_t x = 2 * vector; x <= 32 * vector; x *= 2) {
        offer(k, list, rows_by_columns(k, x, 128 * vector / x), vector);
        offer(k, list, rows_by_columns(k, x, 256 * vector / x), 4 * vector);
    }
}

void tilings_of_kiln(const struct inductor *k, struct tilings *list) {
    int vector = VECTOR_BYTES / k->narrowest;
    struct tiling halved = list->items[0];
    halved.blocks[R0] /= 2;
    if (k->decorator == DECORATOR_POINTWISE) {
        (k->sizes[Y] ? wide_tiles : wide_lines)(k, list, vector);
        return;
    }
    /* Inductor does this where registers limit occupancy; here the clock decides. */
    if (k->scales_rows && halved.blocks[R0] > 64)
        add(k, list, halved);
    bool is_across = k->hint == HINT_OUTER || k->hint == HINT_OUTER_TINY ||
                     (k->hint == HINT_DEFAULT && k->scores[X] > k->scores[R0]);
    (is_across ? wide_columns : wide_rows)(k, list, vector);
}

/* Neighbours: one step along each coordinate, and the pairs of steps that keep each thread's share
 * the same, since the ridge of good configs runs that way. */

static struct tiling scaled(struct tiling tiling, int axis, bool up) {
    tiling.blocks[axis] = up ? tiling.blocks[axis] * 2 : tiling.blocks[axis] / 2;
    return tiling;
}

static bool can_scale(const struct inductor *k, const struct tiling *tiling, int axis, bool up) {
    return up ? tiling->blocks[axis] < k->most[axis] : tiling->blocks[axis] > k->least[axis];
}

static void add_reasonable(const struct inductor *k, struct tilings *list, struct tiling tiling) {
    if (is_reasonable(k, tiling))
        add(k, list, tiling);
}

void tilings_around(const struct inductor *k, struct tiling centre, struct tilings *list) {
    for (int direction = 0; direction < 2; direction++) {
        bool up = !direction;
        int warps = up ? centre.warps * 2 : centre.warps / 2;
        add_reasonable(k, list, with_warps(centre, warps));
        for (int axis = 0; axis < TL_AXIS_COUNT; axis++) {
            if (!can_scale(k, &centre, axis, up))
                continue;
            struct tiling moved = scaled(centre, axis, up);
            add_reasonable(k, list, moved);
            add_reasonable(k, list, with_warps(moved, warps));
            for (int other = axis + 1; other < TL_AXIS_COUNT; other++) {
                if (can_scale(k, &centre, other, !up))
                    add_reasonable(k, list, scaled(moved, other, !up));
            }
        }
    }
}
