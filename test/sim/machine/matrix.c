/* mma.sync, and the instructions that move its fragments. */
#include "test/sim/machine/matrix.h"

#include "test/sim/machine/memory.h"
#include "test/sim/machine/race.h"

enum {
    ROW_BYTES = 16, /* of an 8x8 matrix of 16-bit elements */
    PRODUCTS_PER_CYCLE = 512,
};

double element_value(uint64_t bits, enum type type) {
    return is_float(type) ? float_decode(bits, type) : (double)(int64_t)extend(bits, type);
}

static unsigned per_register(enum type type) {
    return MAX(32 / bits_of(type), 1);
}

/* A fragment's registers, for a matrix of `elements`. */
static const uint32_t *fragment(struct warp *w, unsigned operand, unsigned elements,
                                enum type type) {
    unsigned count = elements / LANES / per_register(type);
    if (w->in->operands[operand].count != count)
        fault(w, WHOLE_WARP, CUDA_ERROR_ILLEGAL_INSTRUCTION, "operand %u needs %u registers",
              operand + 1, count);
    if (w->active != ALL_LANES)
        fault(w, WHOLE_WARP, CUDA_ERROR_ILLEGAL_INSTRUCTION, "a matrix needs all 32 lanes");
    return w->in->registers + w->in->operands[operand].first;
}

/* Element i of a lane's fragment. */
static double fragment_value(const struct warp *w, const uint32_t *registers, unsigned lane,
                             unsigned i, enum type type) {
    unsigned packed = per_register(type);
    return element_value(w->registers[registers[i / packed]][lane] >> i % packed * bits_of(type),
                         type);
}

/* The four lanes of a row hold a run of k between them, a register's worth each. */
static unsigned k_of(unsigned run, unsigned lane, unsigned i, unsigned packed) {
    return (4 * run + lane % 4) * packed + i % packed;
}

void gather_a(struct warp *w, struct product *p, unsigned operand, enum type type) {
    const uint32_t *registers = fragment(w, operand, p->m * p->k, type);
    unsigned packed = per_register(type), halves = p->m / 8;
    for (unsigned i = 0; i < p->m * p->k / LANES; i++) {
        unsigned half = i / packed % halves, run = i / packed / halves;
        ALL (lane)
            p->a[8 * half + lane / 4][k_of(run, lane, i, packed)] =
                fragment_value(w, registers, lane, i, type);
    }
}

static void gather_b(struct warp *w, struct product *p, unsigned operand, enum type type) {
    const uint32_t *registers = fragment(w, operand, p->k * p->n, type);
    unsigned packed = per_register(type);
    for (unsigned i = 0; i < p->k * p->n / LANES; i++) {
        ALL (lane)
            p->b[k_of(i / packed, lane, i, packed)][lane / 4] =
                fragment_value(w, registers, lane, i, type);
    }
}

static double *sum_of(struct product *p, unsigned lane, unsigned i) {
    return &p->sum[8 * (i / 2 % 2) + lane / 4][8 * (i / 4) + 2 * (lane % 4) + i % 2];
}

void gather_sum(struct warp *w, struct product *p, unsigned operand, enum type type) {
    const uint32_t *registers = fragment(w, operand, p->m * p->n, type);
    for (unsigned i = 0; i < p->m * p->n / LANES; i++) {
        ALL (lane)
            *sum_of(p, lane, i) = fragment_value(w, registers, lane, i, type);
    }
}

static void multiply(struct product *p) {
    for (unsigned row = 0; row < p->m; row++) {
        for (unsigned first = 0; first < p->n; first += 8) {
            double sums[8];
            memcpy(sums, &p->sum[row][first], sizeof sums);
            for (unsigned k = 0; k < p->k; k++)
                for (unsigned i = 0; i < 8; i++)
                    sums[i] += p->a[row][k] * p->b[k][first + i];
            memcpy(&p->sum[row][first], sums, sizeof sums);
        }
    }
}

static uint64_t sum_bits(double sum, enum type type, bool saturate) {
    if (is_float(type))
        return float_encode(sum, type, ROUND_EVEN);
    return (uint64_t)(int64_t)(saturate ? MAX(MIN(sum, INT32_MAX), INT32_MIN) : sum);
}

void multiply_and_scatter(struct warp *w, struct product *p, enum type type) {
    const uint32_t *registers = fragment(w, 0, p->m * p->n, type);
    unsigned packed = per_register(type);
    bool saturate = has(w->in, FLAG_SATFINITE);
    multiply(p);
    for (unsigned r = 0; r < w->in->result_count; r++) {
        uint64_t out[LANES] = {0};
        for (unsigned i = 0; i < packed; i++) {
            ALL (lane)
                out[lane] |= sum_bits(*sum_of(p, lane, r * packed + i), type, saturate)
                             << i * bits_of(type);
        }
        write_register(w, registers[r], out);
    }
    w->cycles += p->m * p->n * p->k / PRODUCTS_PER_CYCLE;
}

/* A row of A is 16 or 32 bytes, except in f64. */
static bool is_mma_shape(const struct instruction *in) {
    enum type type = in->types[1];
    unsigned row = in->k * bytes_of(type);
    if (in->type_count != 4 || in->n != 8 || bits_of(type) != bits_of(in->types[2]) ||
        bits_of(in->types[0]) < 16 || bits_of(in->types[3]) < 16)
        return false;
    if (type == TYPE_F64)
        return (in->k == 4 && in->m == 8) ||
               (in->m == 16 && (in->k == 4 || in->k == 8 || in->k == 16));
    return in->m == 16 ? row == 16 || row == 32 : in->m == 8 && in->k == 16 && row == 16;
}

void run_mma(struct warp *w, const struct instruction *in) {
    if (!is_mma_shape(in))
        unsupported(w, "no such shape for these types");
    struct product product;
    product.m = in->m;
    product.n = in->n;
    product.k = in->k;
    gather_a(w, &product, 1, in->types[1]);
    gather_b(w, &product, 2, in->types[2]);
    gather_sum(w, &product, 3, in->types[3]);
    multiply_and_scatter(w, &product, in->types[0]);
}

typedef uint16_t small_matrix[8][8];

/* Lane 4g + t holds elements 2t and 2t + 1 of row g, or transposed of column g. */
static uint16_t *element_in(small_matrix matrix, unsigned lane, unsigned i, bool transposed) {
    unsigned g = lane / 4, along = 2 * (lane % 4) + i;
    return transposed ? &matrix[along][g] : &matrix[g][along];
}

static void put_matrix(struct warp *w, unsigned element, small_matrix matrix, bool transposed) {
    uint64_t out[LANES];
    ALL (lane)
        out[lane] = *element_in(matrix, lane, 0, transposed) |
                    (uint32_t)*element_in(matrix, lane, 1, transposed) << 16;
    put_element(w, element, out);
}

static void get_matrix(struct warp *w, unsigned element, small_matrix matrix, bool transposed) {
    const uint64_t *values = get_element(w, 1, element);
    ALL (lane) {
        *element_in(matrix, lane, 0, transposed) = (uint16_t)values[lane];
        *element_in(matrix, lane, 1, transposed) = (uint16_t)(values[lane] >> 16);
    }
}

static void check_small_matrices(struct warp *w, const struct instruction *in, unsigned operand) {
    if (in->m != 8 || in->n != 8 || in->types[0] != TYPE_B16 || in->vector > 4)
        unsupported(w, "only 8x8 matrices of b16 are modelled");
    fragment(w, operand, in->vector * 64, TYPE_B16);
}

/* Lane 8i + r gives the address of row r of matrix i. */
void run_load_matrix(struct warp *w, const struct instruction *in) {
    check_small_matrices(w, in, 0);
    small_matrix matrices[4];
    for (unsigned lane = 0; lane < 8u * in->vector; lane++) {
        uint32_t address = locate_shared(w, 1, lane, ROW_BYTES, ROW_BYTES);
        race_read(w, WHOLE_WARP, address, ROW_BYTES, false);
        memcpy(matrices[lane / 8][lane % 8], w->block->shared + address, ROW_BYTES);
    }
    for (unsigned i = 0; i < in->vector; i++)
        put_matrix(w, i, matrices[i], has(in, FLAG_TRANS));
}

void run_store_matrix(struct warp *w, const struct instruction *in) {
    check_small_matrices(w, in, 1);
    small_matrix matrices[4];
    for (unsigned i = 0; i < in->vector; i++)
        get_matrix(w, i, matrices[i], has(in, FLAG_TRANS));
    for (unsigned lane = 0; lane < 8u * in->vector; lane++) {
        uint32_t address = locate_shared(w, 0, lane, ROW_BYTES, ROW_BYTES);
        const uint16_t *row = matrices[lane / 8][lane % 8];
        race_write(w, WHOLE_WARP, address, ROW_BYTES, false, row);
        memcpy(w->block->shared + address, row, ROW_BYTES);
    }
}

void run_transpose_matrix(struct warp *w, const struct instruction *in) {
    check_small_matrices(w, in, 0);
    small_matrix matrix;
    get_matrix(w, 0, matrix, false);
    put_matrix(w, 0, matrix, true);
}
