/* Adaptive randomised approximation, in the blocked form of Martinsson and Voronin (2016), which keeps what is left of
 * the tile: T = Q B + R, with Q orthonormal and orthogonal to R. Each round samples the range of R, and moves it into
 * Q B. Since |R| is known exactly, and the rounded factors are checked against T at the end, the bound is certain: luck
 * can only cost rank. The eigenvectors W of B B^H are the left singular vectors of B, and T ~ (Q W)(W^H B). Squaring
 * loses singular values below 1e-8 of the largest, which floats could not carry anyway. */
#include "matrix/tlr/factor.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "matrix/tlr/layout.h"

enum { BLOCK = 16, PLAIN = CblasNoTrans, ADJOINT = CblasConjTrans };

/* The share of the allowed squared error that may stay in R. The smaller, the nearer the ranks are to the SVD's. */
static const double unsampled_share = 0.1;

bool tw_factoriser_create(tw_factoriser *f, const tw_blas *blas, int parts, int side) {
    double **arrays[] = {&f->tile, &f->rest,  &f->q,      &f->b,       &f->gram,
                         &f->left, &f->right, &f->sample, &f->weights, &f->squares};
    int count = blas ? TW_COUNT(arrays) : 1;
    int64_t each = tw_parts_covering((int64_t)parts * side * side, 8) * 8;
    double *memory = (double *)tw_floats_allocate(2 * each * count);
    *f = (tw_factoriser){.blas = blas, .parts = parts};
    for (int i = 0; memory && i < count; i++) *arrays[i] = memory + i * each;
    return memory;
}

void tw_factoriser_release(tw_factoriser *f) {
    free(f->tile);
}

double tw_sum_of_squares(const double *values, int64_t count) {
    double sums[8] = {0};
    int64_t i = 0;
    for (; i + 8 <= count; i += 8)
        for (int lane = 0; lane < 8; lane++) sums[lane] += values[i + lane] * values[i + lane];
    for (; i < count; i++) sums[0] += values[i] * values[i];
    return sums[0] + sums[1] + sums[2] + sums[3] + sums[4] + sums[5] + sums[6] + sums[7];
}

/* c = op(a) op(b), or with `subtract`, c -= op(a) op(b). c is m x n. */
static void multiply(const tw_factoriser *f, int op_a, int op_b, int m, int n, int k, const double *a, const double *b,
                     double *c, bool subtract) {
    const double alpha[] = {subtract ? -1 : 1, 0}, beta[] = {subtract, 0};
    int lda = op_a == PLAIN ? m : k;
    int ldb = op_b == PLAIN ? k : n;
    if (f->parts == 2)
        f->blas->cblas_zgemm(CblasColMajor, op_a, op_b, m, n, k, alpha, a, lda, b, ldb, beta, c, m);
    else
        f->blas->cblas_dgemm(CblasColMajor, op_a, op_b, m, n, k, *alpha, a, lda, b, ldb, *beta, c, m);
}

static bool orthonormalise(const tw_factoriser *f, double *y, int columns) {
    double tau[2 * BLOCK];
    const tw_blas *blas = f->blas;
    if (f->parts == 2)
        return !blas->LAPACKE_zgeqrf(LAPACK_COL_MAJOR, f->m, columns, (double complex *)y, f->m,
                                     (double complex *)tau) &&
               !blas->LAPACKE_zungqr(LAPACK_COL_MAJOR, f->m, columns, columns, (double complex *)y, f->m,
                                     (double complex *)tau);
    return !blas->LAPACKE_dgeqrf(LAPACK_COL_MAJOR, f->m, columns, y, f->m, tau) &&
           !blas->LAPACKE_dorgqr(LAPACK_COL_MAJOR, f->m, columns, columns, y, f->m, tau);
}

/* Adds `more` columns to the k of Q, from Y = R R^H R G: the power sharpens a slowly falling spectrum. `b` is B^H. */
static bool extend(const tw_factoriser *f, int k, int more, uint64_t seed) {
    int m = f->m, n = f->n;
    double *y = f->q + (int64_t)f->parts * m * k, *b = f->b + (int64_t)f->parts * n * k;
    for (int i = 0; i < f->parts * n * more; i++)
        f->sample[i] = (double)(int64_t)tw_hash_word(tw_hash_word(seed, (uint64_t)k), (uint64_t)i) * 0x1p-63;
    multiply(f, PLAIN, PLAIN, m, more, n, f->rest, f->sample, y, false);
    multiply(f, ADJOINT, PLAIN, n, more, m, f->rest, y, f->sample, false);
    multiply(f, PLAIN, PLAIN, m, more, n, f->rest, f->sample, y, false);
    if (!orthonormalise(f, y, more)) return false;
    if (k) { /* where Y lacks rank, its basis was completed with no regard for Q */
        multiply(f, ADJOINT, PLAIN, k, more, m, f->q, y, f->weights, false);
        multiply(f, PLAIN, PLAIN, m, more, k, f->q, f->weights, y, true);
        if (!orthonormalise(f, y, more)) return false;
    }
    multiply(f, ADJOINT, PLAIN, n, more, m, f->rest, y, b, false);
    multiply(f, PLAIN, ADJOINT, m, n, more, y, b, f->rest, true);
    return true;
}

/* W replaces `gram`, and the squared singular values go to `squares`, both with the smallest first. */
static bool find_singular_vectors(const tw_factoriser *f, int k) {
    multiply(f, ADJOINT, PLAIN, k, k, f->n, f->b, f->b, f->gram, false);
    return f->parts == 2
               ? !f->blas->LAPACKE_zheevd(LAPACK_COL_MAJOR, 'V', 'L', k, (double complex *)f->gram, k, f->squares)
               : !f->blas->LAPACKE_dsyevd(LAPACK_COL_MAJOR, 'V', 'L', k, f->gram, k, f->squares);
}

static void round_to_floats(double *values, int64_t count) {
    for (int64_t i = 0; i < count; i++) values[i] = (float)values[i];
}

/* Makes T ~ left right^H from the largest `rank` of the k singular vectors, and returns the squared error. */
static double truncate_to(const tw_factoriser *f, int k, int rank) {
    const double *w = f->gram + (int64_t)f->parts * k * (k - rank);
    int64_t size = (int64_t)f->parts * f->m * f->n;
    multiply(f, PLAIN, PLAIN, f->m, rank, k, f->q, w, f->left, false);
    multiply(f, PLAIN, PLAIN, f->n, rank, k, f->b, w, f->right, false);
    round_to_floats(f->left, (int64_t)f->parts * f->m * rank);
    round_to_floats(f->right, (int64_t)f->parts * f->n * rank);
    memcpy(f->rest, f->tile, (size_t)size * sizeof *f->rest);
    multiply(f, PLAIN, ADJOINT, f->m, f->n, rank, f->left, f->right, f->rest, true);
    return tw_sum_of_squares(f->rest, size);
}

static bool keep(const tw_factoriser *f, int rank, double error, tw_factors *factors) {
    int64_t left = (int64_t)f->parts * f->m * rank, right = (int64_t)f->parts * f->n * rank;
    float *values = tw_floats_allocate(left + right);
    if (!values) return false;
    for (int64_t i = 0; i < left; i++) values[i] = (float)f->left[i];
    for (int64_t i = 0; i < right; i++) values[left + i] = (float)(i % f->parts ? -f->right[i] : f->right[i]);
    *factors = (tw_factors){rank, error, values};
    return true;
}

/* If LAPACK gives up, the tile stays dense, which is always right. */
bool tw_factorise(tw_factoriser *f, double allowed, uint64_t seed, tw_factors *factors) {
    int full = (int)tw_min(f->m, f->n), largest = (f->m * f->n - 1) / (f->m + f->n), k = 0;
    int64_t size = (int64_t)f->parts * f->m * f->n;
    double rest = tw_sum_of_squares(f->tile, size);
    *factors = (tw_factors){.rank = rest <= allowed ? 0 : TW_TLR_DENSE, .error = rest};
    if (rest <= allowed || !largest) return true;
    memcpy(f->rest, f->tile, (size_t)size * sizeof *f->rest);
    while (k < full && rest > unsampled_share * allowed) {
        int more = (int)tw_min(BLOCK, full - k);
        if (!extend(f, k, more, seed)) return true;
        k += more;
        rest = tw_sum_of_squares(f->rest, size);
        if (k >= largest + BLOCK / 2 && rest > allowed) return true;
    }
    if (!find_singular_vectors(f, k)) return true;
    int rank = k;
    for (double dropped = rest; rank > 1; rank--) {
        dropped += f->squares[k - rank];
        if (!(dropped <= allowed)) break;
    }
    /* Rounding may tip the error over, and one more vector brings it back unless rounding is all that is left. */
    for (int last = (int)tw_min(rank + 1, tw_min(k, largest)); rank <= last; rank++) {
        double error = truncate_to(f, k, rank);
        if (error <= allowed) return keep(f, rank, error, factors);
    }
    return true;
}
