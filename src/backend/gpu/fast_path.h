/* What the three parts of the fast path share: fused_shape.c finds the shapes of fused kernel that suit a model,
 * fused_tune.c compiles them and times them, and fused_launch.c launches the one in use. */
#ifndef TW_BACKEND_GPU_FAST_PATH_H
#define TW_BACKEND_GPU_FAST_PATH_H

#include "backend/gpu/engine.h"
#include "base/cache.h"

enum { TW_FUSED_SHAPES = 12 };

typedef struct tw_gpu_fast_path {
    tw_fused fused;
    tw_device_kernel *kernel;          /* null while the general path is in use */
    tw_address spares[TW_FUSED_NODES]; /* by node: the second array that an output is written to */
    int trial;                         /* the next shape to time, or TW_FUSED_SHAPES once the choice is made */
    int best;                          /* the fastest shape so far */
    double seconds;                    /* spent stepping so far */
    double best_seconds_a_step;
    tw_cache_key name; /* of the cache entry that records the fastest shape */
} tw_gpu_fast_path;

/* The TW_FUSED_SHAPES candidates for a grid, in order of preference. The last has no steps: it is the general path. */
const tw_fused_shape *tw_fused_shapes(const tw_grid *grid);

/* Plans a fused kernel of this shape. Gives null if it fits the device and should pay, and otherwise why not. */
const char *tw_fused_plan_worthwhile(const tw_grid *grid, const tw_routine *step, tw_fused_shape shape,
                                     const tw_device_facts *device, tw_fused *fused);

/* TILEWAVE_GPU_TILE: whether it is set at all, and whether it fixes the shape. */
bool tw_fused_has_setting(void);
bool tw_fused_shape_is_forced(void);

/* Queues all the calls on the device: whole groups of steps in the fused kernel, and the rest on the general path. */
void tw_fused_launch_calls(const tw_gpu_engine *engine, const tw_call *calls, int count);

#endif
