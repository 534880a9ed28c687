/* gp_dense SITES.f64 COUNT VARIANCE RANGE NUGGET: the likelihood of rows of (latitude, longitude, value), under the
 * exponential covariance along great circles, by LAPACK's dense Cholesky. Prints it, and the seconds that the
 * factorisation alone took. */
#include <cblas.h>
#include <lapacke.h>
#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

static void fill(size_t n, double (*sites)[3], double variance, double range, double nugget, double *sigma) {
    double(*half)[5] = malloc(n * sizeof *half); /* sines and cosines of half of each angle, and cos(latitude) */
    for (size_t i = 0; i < n; i++) {
        double north = sites[i][0] * M_PI / 360, east = sites[i][1] * M_PI / 360, *h = half[i];
        h[0] = sin(north), h[1] = cos(north), h[2] = sin(east), h[3] = cos(east), h[4] = cos(2 * north);
    }
#pragma omp parallel for schedule(dynamic, 16)
    for (size_t j = 0; j < n; j++)
        for (size_t i = j; i < n; i++) {
            const double *p = half[i], *q = half[j];
            double north = p[0] * q[1] - p[1] * q[0], east = p[2] * q[3] - p[3] * q[2];
            double distance = 2 * 6371 * asin(fmin(1, sqrt(north * north + p[4] * q[4] * east * east)));
            sigma[i + j * n] = variance * exp(-distance / range) + (i == j ? nugget : 0);
        }
    free(half);
}

int main(int words, char **word) {
    if (words != 6) return fputs("usage: gp_dense SITES.f64 COUNT VARIANCE RANGE NUGGET\n", stderr), 2;
    size_t n = (size_t)atol(word[2]);
    double(*sites)[3] = malloc(n * sizeof *sites), *sigma = malloc(n * n * sizeof *sigma);
    FILE *file = fopen(word[1], "rb");
    if (!sites || !sigma || !file || fread(sites, sizeof *sites, n, file) != n) perror(word[1]), exit(1);
    fill(n, sites, atof(word[3]), atof(word[4]), atof(word[5]), sigma);

    double start = omp_get_wtime();
    if (LAPACKE_dpotrf_work(LAPACK_COL_MAJOR, 'L', (int)n, sigma, (int)n))
        return fputs("not positive definite\n", stderr), 1;
    double seconds = omp_get_wtime() - start, loglik = 0;
    cblas_dtrsv(CblasColMajor, CblasLower, CblasNoTrans, CblasNonUnit, (int)n, sigma, (int)n, &sites[0][2], 3);
    for (size_t i = 0; i < n; i++) loglik -= sites[i][2] * sites[i][2] / 2 + log(sigma[i + i * n]) + log(2 * M_PI) / 2;
    printf("{\"loglik\": %.17g, \"seconds\": %g, \"core\": \"%s\"}\n", loglik, seconds, openblas_get_corename());
}
