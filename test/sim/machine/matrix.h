/* One warp's matrix product, shared by mma and wgmma: gather the operands, multiply, scatter.
 *
 * In every fragment, lane 4g + t holds parts of row g (for B, of column g), and t chooses among
 * that row's elements. Sums are kept in double, which also holds those of 8-bit integers exactly.
 */
#ifndef SIM_MACHINE_MATRIX_H
#define SIM_MACHINE_MATRIX_H

#include "test/sim/machine/machine.h"

enum {
    MAX_M = 16,
    MAX_N = 256,
    MAX_K = 32,
};

struct product {
    unsigned m, n, k;
    double a[MAX_M][MAX_K], b[MAX_K][MAX_N], sum[MAX_M][MAX_N];
};

/* The element in the low bits. */
double element_value(uint64_t bits, enum type type);

/* Each faults unless the operand has the right number of registers. */
void gather_a(struct warp *w, struct product *product, unsigned operand, enum type type);
void gather_sum(struct warp *w, struct product *product, unsigned operand, enum type type);

/* Adds a times b to the sum, and puts that in the result's registers. */
void multiply_and_scatter(struct warp *w, struct product *product, enum type type);

#endif
