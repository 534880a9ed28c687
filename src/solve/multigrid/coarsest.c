/* Expands the coarsest stencil to a dense matrix, factors it as L U without pivoting, and inverts both triangles, so
 * that each later solve is two matrix-vector products, which a device can do in parallel. */
#include "solve/multigrid/coarsest.h"

/* The off-diagonal entries are a[row * n + column]. As in the banded solver, pivots come from the rows' sums. */
typedef struct dense {
    int64_t n;
    double *a, *sums, *sizes;
} dense;

static void expand(const tw_stencil *matrix, const dense *to) {
    int64_t length = matrix->shape[2];
    for (int64_t row = 0; row < to->n; row++) {
        int64_t line = row / length, i = row % length;
        to->sums[row] = tw_stencil_entries(matrix, line, TW_SLOT_SUM)[i];
        to->sizes[row] = fabs(to->sums[row]);
        for (int k = 0; k < matrix->count; k++) {
            const int *offset = matrix->offset[k];
            int64_t column = tw_stencil_neighbour(matrix, line, offset) * length + tw_wrap(i + offset[2], length);
            to->a[row * to->n + column] += tw_stencil_entries(matrix, line, TW_SLOTS + k)[i];
        }
    }
}

static void subtract_multiple(double *to, double factor, const double *from, int64_t first, int64_t end) {
#pragma omp simd
    for (int64_t i = first; i < end; i++) to[i] -= factor * from[i];
}

/* Leaves the pivot's reciprocal on the diagonal, and the multipliers below it. */
static void eliminate(const dense *m, int64_t k) {
    double *row = m->a + k * m->n, pivot = m->sums[k], size = m->sizes[k];
    int64_t end = m->n;
    while (end > k + 1 && row[end - 1] == 0) end--;
    for (int64_t j = k + 1; j < end; j++) {
        pivot -= row[j];
        size += fabs(row[j]);
    }
    row[k] = fabs(pivot) > 1e-11 * size ? 1 / pivot : 0;
    for (int64_t i = k + 1; i < m->n; i++) {
        double *below = m->a + i * m->n;
        if (below[k] == 0) continue;
        double change = row[k] == 0 ? below[k] : below[k] * row[k] * m->sums[k];
        m->sums[i] -= change;
        m->sizes[i] += fabs(change);
        below[k] *= row[k];
        subtract_multiple(below, below[k], row, k + 1, end);
    }
}

/* Each column of an inverse is a combination of those found before it, since L^-1 L = I and U^-1 U = I. */
static void invert(const dense *m, double *table) {
    int64_t n = m->n;
    for (int64_t j = n - 1; j >= 0; j--)
        for (int64_t i = j + 1; i < n; i++) {
            double multiplier = m->a[i * n + j];
            if (multiplier == 0) continue;
            table[j * n + i] -= multiplier;
            subtract_multiple(table + j * n, multiplier, table + i * n, i + 1, n);
        }
    for (int64_t j = 0; j < n; j++) {
        double reciprocal = m->a[j * n + j];
        table[j * n + j] = reciprocal;
        for (int64_t k = 0; k < j; k++)
            if (m->a[k * n + j] != 0)
                subtract_multiple(table + j * n, m->a[k * n + j] * reciprocal, table + k * n, 0, k + 1);
    }
}

double *tw_coarsest_table(const tw_stencil *matrix, tw_pool *pool) {
    int64_t n = tw_stencil_points(matrix);
    double *table = tw_pool_zeros(pool, n * n, sizeof *table), *work = tw_pool_zeros(pool, n * (n + 2), sizeof *work);
    if (pool->failed) return NULL;
    dense m = {n, work, work + n * n, work + n * (n + 1)};
    expand(matrix, &m);
    for (int64_t k = 0; k < n; k++) eliminate(&m, k);
    invert(&m, table);
    return table;
}
