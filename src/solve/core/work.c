/* A pool of memory that is reused from one set-up to the next, and a parallel for loop whose sums have the same bits on
 * any number of threads. */
#include "solve/core/work.h"

#include <omp.h>
#include <stdlib.h>
#include <string.h>

#include "base/counter.h"
#include "base/host.h"
#include "solve/core/sums.h"

enum { ALIGNMENT = 64 };

typedef struct tw_pool_block {
    struct tw_pool_block *next;
    char *memory;
    size_t bytes;
} tw_pool_block;

static char *align(char *memory, size_t alignment) {
    return memory + (alignment - (uintptr_t)memory % alignment) % alignment;
}

/* calloc leaves large blocks untouched, so each page goes to the thread that first uses it, or is never needed. */
static void renew(tw_pool_block *block, size_t bytes) {
    free(block->memory);
    block->memory = calloc(bytes + ALIGNMENT, 1);
    block->bytes = block->memory ? bytes : 0;
    tw_advise_huge_pages(block->memory, block->bytes);
}

static void *take(tw_pool *pool, size_t bytes, bool zeros) {
    tw_pool_block **link = pool->last_taken ? &pool->last_taken->next : &pool->first;
    if (!*link) *link = calloc(1, sizeof **link);
    tw_pool_block *block = *link;
    bool reused = block && block->memory && block->bytes >= bytes;
    if (block && !reused) renew(block, bytes);
    pool->failed = pool->failed || !block || !block->memory;
    if (pool->failed) return NULL;
    pool->last_taken = block;
    char *start = align(block->memory, ALIGNMENT);
    return reused && zeros ? memset(start, 0, bytes) : start;
}

void *tw_pool_take(tw_pool *pool, int64_t count, size_t size) {
    return take(pool, (size_t)count * size, false);
}

void *tw_pool_zeros(tw_pool *pool, int64_t count, size_t size) {
    return take(pool, (size_t)count * size, true);
}

void tw_pool_rewind(tw_pool *pool) {
    *pool = (tw_pool){.first = pool->first};
}

void tw_pool_free(tw_pool *pool) {
    for (tw_pool_block *block = pool->first, *next = NULL; block; block = next) {
        next = block->next;
        free(block->memory);
        free(block);
    }
    *pool = (tw_pool){0};
}

/* The items are cut into chunks that do not depend on the threads, and each chunk has its own totals. */
typedef struct loop {
    int64_t count, chunks;
    tw_loop_body *body;
    const void *job;
    tw_totals *totals;
} loop;

static void run_share(const loop *all, int thread, int threads) {
    int64_t chunk = all->chunks * thread / threads, end = all->chunks * (thread + 1) / threads;
    tw_loop_thread worker = {.thread = thread, .first = all->count * chunk / all->chunks};
    uint64_t mode = tw_denormals_flush();
    for (int64_t item = worker.first; chunk < end; chunk++) {
        worker.totals = (tw_totals){0};
        for (int64_t stop = all->count * (chunk + 1) / all->chunks; item < stop; item++)
            all->body(all->job, item, &worker);
        all->totals[chunk] = worker.totals;
    }
    tw_denormals_restore(mode);
}

tw_totals tw_parallel_for(int threads, int64_t count, tw_loop_body *body, const void *job) {
    tw_totals parts[TW_CHUNKS], totals = {0};
    if (count < 1) return totals;
    loop all = {count, tw_min(count, TW_CHUNKS), body, job, parts};
    if (threads > 1 && count > 1) {
        tw_counter arrivals = {0};
#pragma omp parallel num_threads(threads)
        {
            run_share(&all, omp_get_thread_num(), omp_get_num_threads());
            tw_team_barrier(&arrivals);
        }
    } else {
        run_share(&all, 0, 1);
    }
    for (int64_t chunk = 0; chunk < all.chunks; chunk++) tw_totals_add(&totals, &parts[chunk]);
    return totals;
}
