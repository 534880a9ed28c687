/* How a model would be split among many processors, and what a step would then cost. No grid is allocated.
 *
 * The conventions are those of tilewave.h. Every time here is a prediction: docs/plan.md gives the model behind it. */
#ifndef TILEWAVE_PLAN_H
#define TILEWAVE_PLAN_H

#include "tilewave.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A *part* is a rank or a tile, and has one block. Lengths from `rank` on are 1. */
typedef struct tw_split {
    int rank;
    int64_t points[3]; /* that are shared out */
    int64_t blocks[3]; /* along each axis */
    int64_t smallest_block[3], largest_block[3];
    double balance; /* the mean block's points over the largest's */

    int64_t halo[3];      /* its depth along each axis; 0 where ranks do not cut it */
    double halo_bytes;    /* that the busiest part exchanges, each way, for each step */
    double repeated_work; /* points that it computes in its halo, for each of its own */

    double bytes, available_bytes; /* of memory, for the largest part */
    int fits;

    int reductions; /* in a step */
    int solves;     /* likewise. Their time and their working memory are left out */
    double compute_seconds, exchange_seconds, synchronisation_seconds;
    double step_seconds; /* the sum of those three */
} tw_split;

/* ---- Clusters ---- */

/* What each rank has. Zero means the default, so start from {0}. A null pointer means all the defaults. */
typedef struct tw_cluster {
    int ranks;                       /* 1 */
    int threads;                     /* 1 */
    double memory_bytes;             /* 4e9 for each thread */
    double core_flops;               /* one core's peak in f32, a second: 100e9 */
    double memory_bytes_per_second;  /* 10e9 for each thread */
    double network_bytes_per_second; /* each way: 5e9 */
    double latency_seconds;          /* of a message: 2e-6 */
} tw_cluster;

typedef struct tw_cluster_plan {
    tw_cluster cluster; /* with the defaults filled in */
    tw_split split;
    int steps_a_pass; /* between exchanges */
    int messages;     /* that the busiest rank sends for each pass */
} tw_cluster_plan;

/* The blocks and halos are those of a run of the `cpu` back end on this many ranks. A grid too small for
 * them all is refused. Of the options, only `notes` is used. */
tw_status tw_plan_cluster(const tw_model *model, const tw_options *options, const tw_cluster *cluster,
                          tw_cluster_plan *plan, tw_error *error);

/* ---- Graphcore's IPU. Tilewave plans for it, and does not run on it. ---- */

typedef struct tw_ipu_device {
    int tiles, workers; /* on a chip, and on a tile */
    double tile_bytes, clock_hertz;
    double tile_exchange_bytes_per_second; /* of all a chip's tiles together */
    double chip_exchange_bytes_per_second;
} tw_ipu_device;

/* The figures of a chip that is known by name: "ipu-mk2". Null for any other. */
const tw_ipu_device *tw_ipu_device_named(const char *name);

typedef struct tw_ipu_plan {
    tw_split split; /* `blocks` is the cut of the slab that has the largest block */
    int64_t thinnest_slab, thickest_slab;
    double chip_halo_bytes; /* that the busiest chip exchanges with others, each way, for each step */
} tw_ipu_plan;

/* Cuts the points that a step updates into one slab for each chip, along the last axis, and each slab into a block for
 * each tile. Of the options, only `notes` is used. */
tw_status tw_plan_ipu(const tw_model *model, const tw_options *options, const tw_ipu_device *device, int chips,
                      tw_ipu_plan *plan, tw_error *error);

#ifdef __cplusplus
}
#endif

#endif
