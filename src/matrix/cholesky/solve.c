/* Substitution with a tile low-rank factor. Threads share out the right-hand sides, in groups that stay in cache. */
#include <math.h>
#include <stdlib.h>

#include "array/scale.h"
#include "base/host.h"
#include "matrix/cholesky/factor.h"

enum { GROUP = 48 };

/* Some right-hand sides, and room for their product with the V of a tile. */
typedef struct group {
    const tw_cholesky *factor;
    double *x;
    int64_t columns, ld;
    double *weights;
    tw_cholesky_tally tally;
} group;

static tw_matrix_view rows_of_tile(const group *g, int64_t i) {
    return (tw_matrix_view){g->x + i * g->factor->facts.tile, g->ld, false};
}

static void divide(const group *g, int64_t i, int op) {
    const tw_cholesky *f = g->factor;
    f->blas.cblas_dtrsm(CblasColMajor, CblasLeft, CblasLower, op, CblasNonUnit, (int)tw_cholesky_rows(f, i),
                        (int)g->columns, 1, f->diagonal[i], (int)f->ld, rows_of_tile(g, i).data, (int)g->ld);
}

/* x[i] = L[i][i]^-1 (x[i] - the sum over j < i of U (V x[j])) */
static void substitute_forward(group *g) {
    const tw_cholesky *f = g->factor;
    for (int64_t i = 0; i < f->tiles; i++) {
        for (int64_t j = 0; j < i; j++) {
            const tw_low_rank *t = tw_cholesky_tile(f, i, j);
            if (!t->rank) continue;
            tw_matrix_view u = {t->u, f->ld, false}, v = {t->v, t->rank, false}, w = {g->weights, t->rank, false};
            tw_cholesky_multiply(&g->tally, t->rank, g->columns, f->facts.tile, 1, v, rows_of_tile(g, j), 0, w);
            tw_cholesky_multiply(&g->tally, tw_cholesky_rows(f, i), g->columns, t->rank, -1, u, w, 1,
                                 rows_of_tile(g, i));
        }
        divide(g, i, CblasNoTrans);
    }
}

/* x[j] = L[j][j]^-T (x[j] - the sum over i > j of V^T (U^T x[i])) */
static void substitute_back(group *g) {
    const tw_cholesky *f = g->factor;
    for (int64_t j = f->tiles - 1; j >= 0; j--) {
        for (int64_t i = j + 1; i < f->tiles; i++) {
            const tw_low_rank *t = tw_cholesky_tile(f, i, j);
            if (!t->rank) continue;
            tw_matrix_view u = {t->u, f->ld, true}, v = {t->v, t->rank, true}, w = {g->weights, t->rank, false};
            tw_cholesky_multiply(&g->tally, t->rank, g->columns, tw_cholesky_rows(f, i), 1, u, rows_of_tile(g, i), 0,
                                 w);
            tw_cholesky_multiply(&g->tally, f->facts.tile, g->columns, t->rank, -1, v, w, 1, rows_of_tile(g, j));
        }
        divide(g, j, CblasTrans);
    }
}

static void solve_group(group *g, tw_cholesky_system system) {
    g->weights = malloc((size_t)(g->factor->facts.tile * g->columns) * sizeof *g->weights);
    if (!g->weights) g->tally.status = tw_fail_memory(&g->tally.error);
    int64_t size = g->factor->facts.size;
    int exponents[GROUP] = {0}, of_matrix = g->factor->exponent * (system == TW_CHOLESKY_WHOLE ? 2 : 1);
    for (int64_t j = 0; j < g->columns; j++) {
        exponents[j] = tw_scale_exponent(tw_largest(g->x + j * g->ld, size));
        tw_scale_values(g->x + j * g->ld, size, -exponents[j]);
    }
    uint64_t mode = tw_denormals_flush();
    if (system != TW_CHOLESKY_UPPER) substitute_forward(g);
    if (system != TW_CHOLESKY_LOWER) substitute_back(g);
    tw_denormals_restore(mode);
    free(g->weights);
    for (int64_t j = 0; j < g->columns && g->tally.status == TW_OK; j++) {
        double unscaled = tw_largest(g->x + j * g->ld, size);
        tw_scale_values(g->x + j * g->ld, size, exponents[j] - of_matrix);
        if (unscaled != 0 && !isnormal(ldexp(unscaled, exponents[j] - of_matrix)))
            g->tally.status = tw_fail(&g->tally.error, TW_DIVERGED,
                                      "a solution is beyond the range of double precision: change its units");
    }
}

tw_status tw_cholesky_solve(const tw_cholesky *factor, tw_cholesky_system system, int64_t columns, double *x,
                            int64_t ld, tw_error *error) {
    int64_t size = factor->facts.size;
    if ((unsigned)system > TW_CHOLESKY_UPPER) return tw_fail(error, TW_INPUT, "the system is whole, lower or upper");
    if (columns < 0 || ld < size || ld > 1 << 30)
        return tw_fail(error, TW_INPUT, "%ld right-hand sides, %ld apart, do not suit a matrix of %ld rows",
                       (long)columns, (long)ld, (long)size);
    for (int64_t j = 0; j < columns; j++)
        for (int64_t i = 0; i < size; i++)
            if (!isfinite(x[i + j * ld]))
                return tw_fail(error, TW_INPUT, "row %ld of right-hand side %ld is not finite", (long)i, (long)j);
    TW_OPENBLAS_ON_ONE_THREAD;
    tw_status status = TW_OK;
#pragma omp parallel for schedule(dynamic) num_threads(factor->threads) if (columns > GROUP)
    for (int64_t first = 0; first < columns; first += GROUP) {
        group g = {.factor = factor, .x = x + first * ld, .columns = tw_min(GROUP, columns - first), .ld = ld};
        solve_group(&g, system);
        if (g.tally.status == TW_OK) continue;
#pragma omp critical(tw_cholesky_solve)
        status = tw_fail(error, g.tally.status, "%s", g.tally.error.message);
    }
    return status;
}
