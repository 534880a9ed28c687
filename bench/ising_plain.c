/* The baseline for `tilewave ising`: checkerboard Metropolis as a plain OpenMP loop, with one byte and one random
 * number a spin. It is what a careful person writes: a fast generator, a table of integer thresholds, and no branch or
 * modulo.
 *
 *     cc -O3 -march=native -fopenmp ising_plain.c -o ising_plain -lm && ./ising_plain SIZE TEMPERATURE SWEEPS */
#include <math.h>
#include <omp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* SplitMix64, of Steele, Lea and Flood. */
static uint64_t next(uint64_t *state) {
    uint64_t z = *state += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}

/* Spins are 0 or 1, and a threshold goes by the number of unlike neighbours. */
static void update(uint8_t *spins, long n, long half_sweep, const uint64_t *thresholds) {
#pragma omp parallel for
    for (long i = 0; i < n; i++) {
        uint8_t *row = spins + i * n;
        const uint8_t *above = spins + (i ? i - 1 : n - 1) * n, *below = spins + (i + 1 < n ? i + 1 : 0) * n;
        uint64_t key = (uint64_t)(half_sweep * n + i), state = next(&key);
        for (long j = (i + half_sweep) & 1; j < n; j += 2) {
            int s = row[j], left = row[j ? j - 1 : n - 1], right = row[j + 1 < n ? j + 1 : 0];
            int unlike = (s ^ above[j]) + (s ^ below[j]) + (s ^ left) + (s ^ right);
            row[j] = (uint8_t)(s ^ (next(&state) >> 1 < thresholds[unlike]));
        }
    }
}

static double energy(const uint8_t *spins, long n) {
    long unlike = 0;
    for (long i = 0; i < n; i++)
        for (long j = 0; j < n; j++)
            unlike += (spins[i * n + j] ^ spins[(i + 1) % n * n + j]) + (spins[i * n + j] ^ spins[i * n + (j + 1) % n]);
    return 2.0 * unlike / n / n - 2;
}

int main(int count, char **words) {
    if (count != 4) return fputs("usage: ising_plain SIZE TEMPERATURE SWEEPS\n", stderr), 2;
    long n = strtol(words[1], NULL, 10), sweeps = strtol(words[3], NULL, 10);
    uint64_t thresholds[5];
    for (int k = 0; k < 5; k++) thresholds[k] = (uint64_t)ldexp(fmin(exp((4 * k - 8) / strtod(words[2], NULL)), 1), 63);
    uint8_t *spins = malloc((size_t)(n * n));
    if (!spins) return 1;
    memset(spins, 1, (size_t)(n * n));
    double start = omp_get_wtime();
    for (long half_sweep = 0; half_sweep < 2 * sweeps; half_sweep++) update(spins, n, half_sweep, thresholds);
    double seconds = omp_get_wtime() - start;
    printf("{\"flips_per_ns\": %g, \"energy\": %.9g}\n", 1e-9 * n * n * sweeps / seconds, energy(spins, n));
    free(spins);
    return 0;
}
