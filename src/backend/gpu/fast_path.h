/* What the three parts of the fast path share: fused_shape.c ranks the shapes of fused kernel that suit a model,
 * fused_tune.c compiles them and times them, and fused_launch.c launches the one in use. */
#ifndef TW_BACKEND_GPU_FAST_PATH_H
#define TW_BACKEND_GPU_FAST_PATH_H

#include "backend/gpu/engine.h"
#include "backend/gpu/fused.h"
#include "base/cache.h"

enum { TW_FUSED_CANDIDATES = 24, TW_FUSED_MOST_TRIALS = 8 };

typedef struct tw_fused_candidate {
    tw_fused_shape shape;
    double cycles;
    double pressure; /* its estimated registers, over the most that a thread may have */
} tw_fused_candidate;

/* The shapes that fit a device and should pay, fastest first. */
typedef struct tw_fused_ranking {
    tw_fused_candidate candidates[TW_FUSED_CANDIDATES];
    int count;
    double general_cycles; /* the estimate for the general path */
    const char *why_none;
} tw_fused_ranking;

/* A fused kernel that is ready to launch. It is {0} for the general path. */
typedef struct tw_fused_kernel {
    tw_fused *fused;
    int candidate;
    tw_device_kernel *kernel;
    tw_address tiles[TW_FUSED_PARTS];
    int tile_counts[TW_FUSED_PARTS]; /* only the whole has any, unless overlapping an exchange should pay */
} tw_fused_kernel;

/* How far the tuning has come. The cache keeps it between runs. */
typedef struct tw_fused_progress {
    int best;       /* among the candidates; their count stands for the general path */
    int next;       /* the candidate to try next */
    int trials;     /* of fused kernels so far; one more than the most once the general path has had its turn */
    double spilled; /* the least pressure at which a candidate has spilled */
} tw_fused_progress;

typedef struct tw_gpu_fast_path {
    bool has_started;
    int steps_before; /* it started */
    tw_fused_ranking ranking;
    tw_fused_progress progress;
    tw_cache_key name;
    tw_fused_kernel best;
    tw_fused_kernel rivals[TW_FUSED_MOST_TRIALS]; /* that are compiled, and wait for their trials, in order */
    int rival_count;
    double best_seconds_a_step; /* 0 until it is timed */
    double stepping, compiling; /* the seconds spent on each */
    tw_address *spares;         /* by buffer: the second array that an output is written to */
    tw_address *maps;           /* by task */
    tw_address starts;
    int64_t start_capacity;
} tw_gpu_fast_path;

/* TILEWAVE_GPU_TILE: whether it is set at all, whether it fixes the shape, and whether it is `tune`. */
bool tw_fused_has_setting(void);
bool tw_fused_shape_is_forced(void);
bool tw_fused_tunes_at_once(void);

/* Whether one step of the grid takes long enough for a fused kernel to be worth compiling at once. */
bool tw_fused_grid_is_large(const tw_grid *grid);

/* Why no fused kernel can be used, whatever its shape, or null. */
const char *tw_fused_obstacle(const tw_grid *grid, const tw_engine_options *options);
tw_status tw_fused_rank_shapes(const tw_grid *grid, const tw_engine_options *options, const tw_device_facts *device,
                               tw_fused_ranking *ranking, tw_error *error);

/* The first candidate from `from` on that is less likely to spill than one that did, or else their count. */
int tw_fused_next_candidate(const tw_fused_ranking *ranking, int from, double spilled);

/* Queues all the calls on the device: runs of whole steps in the fused kernel, and the rest on the general path.
 * With `exchanges`, it also exchanges the halos that they need, during the first pass if they begin with one. */
tw_status tw_fused_launch_calls(tw_gpu_engine *engine, const tw_fused_kernel *kernel, const tw_call *calls, int count,
                                bool exchanges, tw_error *error);

/* Whether the tuner would time these calls. */
bool tw_fused_is_timed(const tw_gpu_engine *engine, const tw_call *calls, int count);

#endif
