/* Memory bandwidth, by the four kernels of McCalpin's STREAM. Static schedules give each thread the same part of the
 * arrays in every loop, the one that it touched first. */
#include <math.h>
#include <stdlib.h>

#include "base/host.h"
#include "machine/probes.h"

typedef struct streams {
    double *a, *b, *c;
    int64_t count;
    int threads;
} streams;

enum kernel { COPY, SCALE, SUM, TRIAD, KERNELS };

/* A round of the four kernels multiplies a by q^2 + 2q, which stays in range for this many rounds. */
static const double q = 0.5;
enum { MOST_ROUNDS = 100 };

static double start_value(int64_t i) {
    return (double)(1 + i % 1021);
}

static void run_range(const streams *s, enum kernel kernel, int64_t first, int64_t end) {
    double *a = s->a, *b = s->b, *c = s->c;
    if (kernel == COPY) {
#pragma omp simd
        for (int64_t i = first; i < end; i++) c[i] = a[i];
    } else if (kernel == SCALE) {
#pragma omp simd
        for (int64_t i = first; i < end; i++) b[i] = q * c[i];
    } else if (kernel == SUM) {
#pragma omp simd
        for (int64_t i = first; i < end; i++) c[i] = a[i] + b[i];
    } else {
#pragma omp simd
        for (int64_t i = first; i < end; i++) a[i] = b[i] + q * c[i];
    }
}

static double bytes_a_second(const streams *s, enum kernel kernel) {
    double start = tw_seconds();
#pragma omp parallel for num_threads(s->threads) schedule(static)
    for (int part = 0; part < s->threads; part++)
        run_range(s, kernel, s->count * part / s->threads, s->count * (part + 1) / s->threads);
    int arrays = kernel == COPY || kernel == SCALE ? 2 : 3;
    return (double)(arrays * s->count) * sizeof(double) / (tw_seconds() - start);
}

static void fill(const streams *s) {
#pragma omp parallel for num_threads(s->threads) schedule(static)
    for (int64_t i = 0; i < s->count; i++) {
        s->a[i] = start_value(i);
        s->b[i] = s->c[i] = 0;
    }
}

static bool is_near(double value, double expected) {
    return fabs(value - expected) <= 1e-12 * expected;
}

static bool is_valid(const streams *s, int rounds) {
    double growth = q * q + 2 * q, before_last = pow(growth, rounds - 1);
    int64_t wrong = 0;
#pragma omp parallel for num_threads(s->threads) schedule(static) reduction(+ : wrong)
    for (int64_t i = 0; i < s->count; i++) {
        double a = before_last * start_value(i);
        wrong += !is_near(s->a[i], growth * a) || !is_near(s->b[i], q * a) || !is_near(s->c[i], (1 + q) * a);
    }
    return wrong == 0;
}

tw_status tw_stream_measure(int64_t count, double seconds, tw_machine *machine, tw_error *error) {
    /* The gap keeps the three arrays from competing for the same cache sets. */
    int64_t pitch = count + 1160;
    double *memory = malloc(3 * (size_t)pitch * sizeof *memory);
    if (!memory) return tw_fail_memory(error);
    streams s = {memory, memory + pitch, memory + 2 * pitch, count, machine->threads};
    fill(&s);

    double best[KERNELS] = {0}, end = tw_seconds() + seconds;
    int rounds = 0;
    do {
        for (enum kernel kernel = COPY; kernel < KERNELS; kernel++)
            best[kernel] = fmax(best[kernel], bytes_a_second(&s, kernel));
    } while (++rounds < MOST_ROUNDS && tw_seconds() < end);

    bool valid = is_valid(&s, rounds);
    free(memory);
    if (!valid) return tw_fail(error, TW_SYSTEM, "the memory test gave a wrong result");
    machine->copy = best[COPY];
    machine->scale = best[SCALE];
    machine->sum = best[SUM];
    machine->triad = best[TRIAD];
    return TW_OK;
}
