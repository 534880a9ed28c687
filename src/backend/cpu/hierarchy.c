/* Times one simple loop on arrays that fit each level of the memory hierarchy, on all threads at once. */
#include "backend/cpu/hierarchy.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/cache.h"
#include "base/host.h"

enum { LINE = 64, ROUNDS = 4, BYTES_A_ROUND = 16 << 20 };

static const double typical_nanoseconds[TW_LEVELS] = {0.2, 0.6, 1.5, 4};

TW_SIMD_CLONES static void add_arrays(float *restrict sums, const float *restrict terms, size_t count) {
#pragma omp simd
    for (size_t i = 0; i < count; i++) sums[i] += terms[i];
}

/* Nanoseconds a line. Other programs only ever slow a round, so the fastest counts. */
static double time_level(char *memory, size_t share, size_t bytes, int threads) {
    size_t count = bytes / 2 / LINE * LINE / sizeof(float), sweeps = 1 + BYTES_A_ROUND / bytes;
    double least = INFINITY;
    for (int round = 0; round < ROUNDS; round++) {
        double total = 0;
#pragma omp parallel for num_threads(threads) schedule(static) reduction(+ : total)
        for (int thread = 0; thread < threads; thread++) {
            float *own = (float *)(memory + (size_t)thread * share);
            double start = tw_seconds();
            for (size_t sweep = 0; sweep < sweeps; sweep++) add_arrays(own, own + count, count);
            total += tw_seconds() - start;
        }
        least = fmin(least, total / threads);
    }
    return 1e9 * least * LINE / (double)(sweeps * bytes);
}

/* Each thread's share of an array that is too large for the third cache. */
static size_t memory_share(int threads) {
    return (size_t)tw_min(tw_max(4 * tw_host_cache_bytes(3) / threads, 16 << 20), 64 << 20) / TW_HUGE_PAGE *
           TW_HUGE_PAGE;
}

/* False if there is no memory. */
static bool measure(tw_hierarchy *found, int threads) {
    size_t share = memory_share(threads), all = share * (size_t)threads;
    char *memory = aligned_alloc(TW_HUGE_PAGE, all);
    if (!memory) return false;
    tw_advise_huge_pages(memory, all);
#pragma omp parallel for num_threads(threads) schedule(static)
    for (int thread = 0; thread < threads; thread++) memset(memory + (size_t)thread * share, 0, share);
    const double sizes[TW_LEVELS] = {found->bytes[TW_FIRST_CACHE] / 2, found->bytes[TW_SECOND_CACHE] / 3,
                                     3 * found->bytes[TW_SECOND_CACHE], (double)share};
    for (int level = 0; level < TW_LEVELS; level++) {
        double time = time_level(memory, share, (size_t)fmin(sizes[level], (double)share), threads);
        found->nanoseconds[level] = level ? fmax(time, found->nanoseconds[level - 1]) : time;
    }
    free(memory);
    return true;
}

/* The third cache's size may be reported for a whole package, or for a host of which this is a virtual part. So a
 * thread counts on half of its share, and on no more than 8 MB. */
tw_hierarchy tw_find_hierarchy(int threads, double most_bytes) {
    double third = fmin((double)tw_host_cache_bytes(3) / 2 / threads, 8 << 20);
    tw_hierarchy found = {.bytes = {(double)tw_host_cache_bytes(1), (double)tw_host_cache_bytes(2)}};
    found.bytes[TW_THIRD_CACHE] = found.bytes[TW_SECOND_CACHE] + third;
    memcpy(found.nanoseconds, typical_nanoseconds, sizeof found.nanoseconds);
    tw_cache_key name = tw_cache_make_key(tw_cache_hash_processor((uint64_t)threads), "", "speeds");
    if (tw_cache_load_value(&name, found.nanoseconds, sizeof found.nanoseconds)) return found;
    if ((double)memory_share(threads) * threads > most_bytes) return found;
    if (measure(&found, threads)) tw_cache_store(&name, found.nanoseconds, sizeof found.nanoseconds);
    return found;
}
