/* Hopper's asynchronous matrix product. Each warp of a warpgroup makes its own 16 rows.
 *
 * The result is computed at once, but the instruction keeps its registers and its shared memory
 * until a wgmma.wait_group retires it, and any use before that is a fault. So no program can tell
 * this from a product made at the last moment. */
#include "test/sim/machine/matrix.h"
#include "test/sim/machine/memory.h"
#include "test/sim/machine/race.h"
#include "test/sim/machine/tensor.h"

enum {
    CHUNK = 16,
    K_BYTES = 32,
    CORE_ROWS = 8, /* a core matrix is eight chunks */
};

/* A matrix in shared memory. Its rows are those of A, or the columns of B. */
struct tile {
    uint32_t start, leading, stride;
    uint32_t span;  /* of the swizzle, in bytes; one chunk if there is none */
    uint32_t phase; /* the descriptor's base offset */
    enum type type;
    bool transposed; /* a chunk runs across the rows, not along k */
};

static struct tile read_descriptor(struct warp *w, unsigned operand, enum type type,
                                   bool transposed) {
    static const uint32_t spans[] = {CHUNK, 128, 64, 32};
    uint64_t descriptor = get_uniform(w, operand, TYPE_U64), field = low_bits(14);
    return (struct tile){
        .start = (descriptor & field) * CHUNK,
        .leading = (descriptor >> 16 & field) * CHUNK,
        .stride = (descriptor >> 32 & field) * CHUNK,
        .phase = descriptor >> 49 & 7,
        .span = spans[descriptor >> 62],
        .type = type,
        .transposed = transposed,
    };
}

/* The manual's canonical layouts, before swizzling. */
static uint32_t offset_of(const struct tile *tile, unsigned row, unsigned k) {
    unsigned line = tile->transposed ? k : row;
    unsigned byte = (tile->transposed ? row : k) * bytes_of(tile->type);
    uint32_t between_lines = tile->stride, between_spans = tile->leading;
    if (tile->transposed && tile->span == CHUNK) {
        between_lines = tile->leading;
        between_spans = tile->stride;
    }
    return line / CORE_ROWS * between_lines + line % CORE_ROWS * tile->span +
           byte / tile->span * between_spans + byte % tile->span;
}

static const uint8_t *claim_chunk(struct warp *w, const struct tile *tile, unsigned row,
                                  unsigned k) {
    uint32_t address = swizzled(tile->start + offset_of(tile, row, k), tile->span, tile->phase);
    struct place place = locate(w, WHOLE_WARP, SPACE_SHARED, address, CHUNK, CHUNK);
    race_begin_read(w, WHOLE_WARP, address, CHUNK);
    APPEND(w->wgmma_chunks, (struct operand_chunk){w->wgmma_commits, address, w->pc});
    return place.bytes;
}

/* Reads `rows` rows from `first` on. Element (row, k) goes to out[row * row_step + k * k_step]. */
static void gather_tile(struct warp *w, const struct tile *tile, unsigned first, unsigned rows,
                        double *out, size_t row_step, size_t k_step) {
    unsigned size = bytes_of(tile->type), run = CHUNK / size;
    size_t step = tile->transposed ? row_step : k_step;
    for (unsigned row = 0; row < rows; row += tile->transposed ? run : 1) {
        for (unsigned k = 0; k < K_BYTES / size; k += tile->transposed ? 1 : run) {
            const uint8_t *chunk = claim_chunk(w, tile, first + row, k);
            double *target = out + row * row_step + k * k_step;
            for (unsigned i = 0; i < run; i++)
                target[i * step] = element_value(read_bytes(chunk + i * size, size), tile->type);
        }
    }
}

static void check_form(struct warp *w, const struct instruction *in) {
    if (in->type_count != 3 || in->m != 64 || in->n % 8 || in->n > MAX_N ||
        bits_of(in->types[0]) < 16 || in->k * bytes_of(in->types[1]) != K_BYTES ||
        in->k * bytes_of(in->types[2]) != K_BYTES)
        unsupported(w, "no such shape for these types");
    if (w->index / WARPGROUP * WARPGROUP + WARPGROUP > w->machine->warp_count)
        unsupported(w, "the warp is not part of a whole warpgroup");
    if (!w->wgmma_fenced)
        fault(w, WHOLE_WARP, CUDA_ERROR_LAUNCH_FAILED, "no wgmma.fence comes before this wgmma");
}

static void set_states(struct warp *w, unsigned operand, uint32_t state) {
    for (unsigned i = 0; i < w->in->operands[operand].count; i++) {
        uint32_t number = register_of(w, operand, i);
        if (w->machine->program->registers.items[number].origin == ORIGIN_DECLARED)
            w->states[number] = state;
    }
}

/* Products on one accumulator follow each other with no wait. */
static void gather_accumulator(struct warp *w, struct product *product) {
    for (unsigned i = 0; i < w->in->result_count; i++)
        if (w->states[w->in->registers[i]] == REGISTER_UNSET)
            settle_register(w, w->in->registers[i], false);
    set_states(w, 0, REGISTER_READY);
    if (get_uniform(w, 3, TYPE_PRED)) {
        gather_sum(w, product, 0, w->in->types[0]);
    } else {
        for (unsigned row = 0; row < product->m; row++)
            memset(product->sum[row], 0, product->n * sizeof(double));
    }
}

static void negate_a(struct product *product) {
    for (unsigned row = 0; row < product->m; row++)
        for (unsigned k = 0; k < product->k; k++)
            product->a[row][k] = -product->a[row][k];
}

/* The operands are d, a, b and scale-d; then for floats the signs of a and b; then for 16-bit
 * floats whether a, if it is in shared memory, and b are transposed. */
void run_wgmma(struct warp *w, const struct instruction *in) {
    check_form(w, in);
    bool a_in_registers = in->operands[1].count > 1, may_transpose = bits_of(in->types[1]) == 16;
    struct product product;
    product.m = MAX_M;
    product.n = in->n;
    product.k = in->k;

    if (a_in_registers) {
        gather_a(w, &product, 1, in->types[1]);
    } else {
        struct tile a =
            read_descriptor(w, 1, in->types[1], may_transpose && get_uniform(w, 6, TYPE_PRED));
        gather_tile(w, &a, w->index % WARPGROUP * MAX_M, MAX_M, (double *)product.a, MAX_K, 1);
    }
    bool b_transposed = may_transpose && get_uniform(w, a_in_registers ? 6 : 7, TYPE_PRED);
    struct tile b = read_descriptor(w, 2, in->types[2], b_transposed);
    gather_tile(w, &b, 0, in->n, (double *)product.b, 1, MAX_N);
    if (is_float(in->types[1]) && get_uniform(w, 4, TYPE_S32) != get_uniform(w, 5, TYPE_S32))
        negate_a(&product);
    gather_accumulator(w, &product);
    multiply_and_scatter(w, &product, in->types[0]);

    uint32_t claim = REGISTER_IN_FLIGHT + 2 * w->wgmma_commits;
    set_states(w, 0, claim);
    if (a_in_registers)
        set_states(w, 1, claim + 1);
}

void run_wgmma_fence(struct warp *w, const struct instruction *in) {
    (void)in;
    w->wgmma_fenced = true;
}

void run_wgmma_commit(struct warp *w, const struct instruction *in) {
    (void)in;
    w->wgmma_commits++;
}

void run_wgmma_wait(struct warp *w, const struct instruction *in) {
    (void)in;
    uint32_t latest = get_uniform(w, 0, TYPE_U32);
    if (w->wgmma_commits - w->wgmma_retired > latest)
        w->wgmma_retired = w->wgmma_commits - latest;
    size_t kept = 0;
    EACH (chunk, w->wgmma_chunks) {
        if (chunk->group < w->wgmma_retired)
            race_end_read(w->block, stamp_now(w, WHOLE_WARP, chunk->pc), chunk->shared, CHUNK);
        else
            w->wgmma_chunks.items[kept++] = *chunk;
    }
    w->wgmma_chunks.count = kept;
    synchronize_lanes(w);
}
