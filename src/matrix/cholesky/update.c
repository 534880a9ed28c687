/* The left-looking update of one tile. Each earlier column j takes U_ij (V_ij V_kj^T) U_kj^T from it. The core is
 * folded into the U of higher rank, so a term is only as wide as the lower rank. Terms are gathered side by side,
 *
 *     tile -= [ left_1 left_2 ... ] [ right_1 right_2 ... ]^T,
 *
 * and cost two batches of thin products and one square product. So the factor is read from memory once for each tile,
 * where sampling the sum without forming it would read it again for every block of test vectors. */
#include <string.h>

#include "matrix/cholesky/factor.h"

typedef struct products {
    tw_gemm_shape shapes[TW_STACKED_RANK];
    const void *a[TW_STACKED_RANK], *b[TW_STACKED_RANK];
    void *c[TW_STACKED_RANK];
} products;

typedef struct stack {
    products cores, folds;
    int64_t terms, width, core_elements;
} stack;

void tw_cholesky_multiply(tw_cholesky_tally *tally, int64_t m, int64_t n, int64_t k, double alpha, tw_matrix_view a,
                          tw_matrix_view b, double beta, tw_matrix_view c) {
    if (tally->status != TW_OK) return;
    tw_gemm_batch batch = {.dtype = TW_FLOAT64, .alpha = {alpha}, .beta = {beta}, .count = 1, .threads = 1};
    batch.op_a = a.transposed ? TW_GEMM_TRANSPOSE : TW_GEMM_PLAIN;
    batch.op_b = b.transposed ? TW_GEMM_TRANSPOSE : TW_GEMM_PLAIN;
    tw_gemm_shape shape = {m, n, k, a.ld, b.ld, c.ld};
    tally->status = tw_gemm_strided(&batch, &shape, a.data, 0, b.data, 0, c.data, 0, &tally->error);
    tally->flops += 2.0 * m * n * k;
}

static void add_product(products *list, int64_t at, tw_gemm_shape shape, const double *a, const double *b, double *c) {
    list->shapes[at] = shape;
    list->a[at] = a;
    list->b[at] = b;
    list->c[at] = c;
}

static void multiply_all(tw_cholesky_tally *tally, const products *list, int64_t count, tw_gemm_op op_b) {
    if (tally->status != TW_OK) return;
    tw_gemm_batch batch = {.dtype = TW_FLOAT64, .op_b = op_b, .alpha = {1}, .count = count, .threads = 1};
    tally->status = tw_gemm_varying(&batch, list->shapes, list->a, list->b, list->c, &tally->error);
    for (const tw_gemm_shape *s = list->shapes; s < list->shapes + count; s++) tally->flops += 2.0 * s->m * s->n * s->k;
}

static void add_term(tw_cholesky_workspace *work, stack *s, int64_t i, int64_t k, int64_t j) {
    const tw_cholesky *f = work->factor;
    const tw_low_rank *in_i = tw_cholesky_tile(f, i, j), *in_k = tw_cholesky_tile(f, k, j);
    bool folds_left = in_i->rank >= in_k->rank;
    const tw_low_rank *high = folds_left ? in_i : in_k;
    const tw_low_rank *low = folds_left ? in_k : in_i;
    if (!low->rank) return;
    double *core = work->small[0] + s->core_elements;
    double *folded = (folds_left ? work->left : work->right) + s->width * f->ld;
    double *copied = (folds_left ? work->right : work->left) + s->width * f->ld;
    int64_t rows = tw_cholesky_rows(f, folds_left ? i : k), p = high->rank, q = low->rank;
    add_product(&s->cores, s->terms, (tw_gemm_shape){p, q, f->facts.tile, p, q, p}, high->v, low->v, core);
    add_product(&s->folds, s->terms, (tw_gemm_shape){rows, q, p, f->ld, p, f->ld}, high->u, core, folded);
    memcpy(copied, low->u, (size_t)(q * f->ld) * sizeof *copied);
    s->terms++;
    s->width += q;
    s->core_elements += p * q;
}

void tw_cholesky_update(tw_cholesky_workspace *work, int64_t i, int64_t k) {
    const tw_cholesky *f = work->factor;
    stack s;
    for (int64_t j = 0; j < k;) {
        s.terms = s.width = s.core_elements = 0;
        while (j < k && s.width < TW_STACKED_RANK) add_term(work, &s, i, k, j++);
        if (!s.terms) break;
        multiply_all(&work->tally, &s.cores, s.terms, TW_GEMM_TRANSPOSE);
        multiply_all(&work->tally, &s.folds, s.terms, TW_GEMM_PLAIN);
        tw_cholesky_multiply(&work->tally, tw_cholesky_rows(f, i), tw_cholesky_rows(f, k), s.width, -1,
                             (tw_matrix_view){work->left, f->ld, false}, (tw_matrix_view){work->right, f->ld, true}, 1,
                             (tw_matrix_view){work->tile, f->ld, false});
    }
}
