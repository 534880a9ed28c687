/* Compiles the fused kernel, and autotunes its shape. Every shape gives the same bits, so a long run times each in
 * turn on its own steps. The fastest is remembered in the cache folder for that model, grid and device. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "backend/gpu/fast_path.h"
#include "base/cache.h"
#include "base/hash.h"
#include "base/host.h"

enum { LEAST_TRIAL_STEPS = 48 };
static const double seconds_before_tuning = 5;

static void free_spares(const tw_gpu_engine *engine) {
    for (int n = 0; n < TW_FUSED_NODES; n++) tw_device_free(engine->device, engine->fast_path->spares[n]);
    memset(engine->fast_path->spares, 0, sizeof engine->fast_path->spares);
}

/* A fused kernel cannot write where other blocks still read, so each output has a second array. */
static tw_status allocate_spares(const tw_gpu_engine *engine, tw_error *error) {
    tw_gpu_fast_path *fast_path = engine->fast_path;
    for (int n = 0; n < fast_path->fused.node_count; n++) {
        if (!fast_path->fused.nodes[n].is_output) continue;
        tw_array layout = tw_gpu_layout(engine->grid, fast_path->fused.nodes[n].buffer);
        size_t bytes = tw_grid_device_bytes(engine->grid, &layout);
        TW_TRY(tw_device_allocate(engine->device, bytes, &fast_path->spares[n], error));
        tw_device_zero(engine->device, fast_path->spares[n], bytes);
    }
    return TW_OK;
}

static tw_status build(const tw_gpu_engine *engine, tw_error *error) {
    tw_gpu_fast_path *fast_path = engine->fast_path;
    tw_text source = {0};
    tw_module *module = NULL;
    tw_error why;
    if (allocate_spares(engine, &why) != TW_OK) {
        tw_note(engine->options->notes, "note: not time-tiled: %s", why.message);
        free_spares(engine);
        return TW_OK;
    }
    tw_gpu_print_prelude(engine->grid, &source);
    tw_fused_print(&fast_path->fused, &source);
    tw_status status =
        source.failed ? tw_fail_memory(error) : tw_device_compile_flushing(engine->device, source.data, &module, error);
    free(source.data);
    TW_TRY(status);
    TW_TRY(tw_module_kernel(module, "fused_steps", &fast_path->kernel, error));
    if (tw_device_kernel_about(fast_path->kernel)->block_threads >= fast_path->fused.shape.threads) return TW_OK;
    tw_note(engine->options->notes, "note: not time-tiled: a tile does not fit the device");
    fast_path->kernel = NULL;
    return TW_OK;
}

/* Switches to a shape of the list. That leaves no kernel if the shape is the general path's, or does not suit the
 * model. */
static tw_status adopt(const tw_gpu_engine *engine, int index, tw_error *error) {
    tw_fused_shape shape = tw_fused_shapes(engine->grid)[index];
    engine->fast_path->kernel = NULL;
    free_spares(engine);
    if (!shape.steps || tw_fused_plan_worthwhile(engine->grid, engine->options->step, shape,
                                                 tw_device_about(engine->device), &engine->fast_path->fused))
        return TW_OK;
    return build(engine, error);
}

/* The index of the shape that won before, or -1. */
static int recall(const tw_gpu_engine *engine) {
    tw_text source = {0};
    tw_gpu_print_kernels(engine->grid, &source, NULL);
    tw_fused_print(&engine->fast_path->fused, &source);
    uint64_t shapes = tw_hash(0, tw_fused_shapes(engine->grid), TW_FUSED_SHAPES * sizeof(tw_fused_shape));
    uint64_t context = tw_hash_text(shapes, tw_device_about(engine->device)->name);
    engine->fast_path->name = tw_cache_make_key(tw_hash_word(context, tw_device_about(engine->device)->kind),
                                                source.data ? source.data : "", "tile");
    free(source.data);
    char *kept = NULL;
    size_t size = 0;
    int index = tw_cache_load(&engine->fast_path->name, &kept, &size) ? (unsigned char)kept[0] : -1;
    free(kept);
    return index < TW_FUSED_SHAPES ? index : -1;
}

tw_status tw_gpu_fast_path_open(tw_gpu_engine *engine, tw_error *error) {
    tw_fused *fused = NULL;
    const char *why_none = NULL;
    TW_TRY(tw_gpu_plan_fast_path(engine->grid, engine->options, tw_device_about(engine->device), &fused, &why_none,
                                 error));
    if (!fused) return TW_OK;
    tw_gpu_fast_path *fast_path = engine->fast_path = calloc(1, sizeof *fast_path);
    if (fast_path) fast_path->fused = *fused;
    free(fused);
    if (!fast_path) return tw_fail_memory(error);
    int known = tw_fused_shape_is_forced() ? -1 : recall(engine);
    fast_path->trial = tw_fused_shape_is_forced() || (known >= 0 && !tw_fused_has_setting()) ? TW_FUSED_SHAPES : 0;
    fast_path->seconds = tw_fused_has_setting() ? seconds_before_tuning : 0;
    fast_path->best = TW_FUSED_SHAPES - 1;
    fast_path->best_seconds_a_step = INFINITY;
    return known >= 0 ? adopt(engine, known, error) : build(engine, error);
}

void tw_gpu_fast_path_close(tw_gpu_fast_path *fast_path) {
    free(fast_path);
}

/* Moves on to the next shape that suits the model and spills no registers. The last, the general path, always does. */
static tw_status begin_trial(const tw_gpu_engine *engine, tw_error *error) {
    tw_gpu_fast_path *fast_path = engine->fast_path;
    for (;; fast_path->trial++) {
        TW_TRY(adopt(engine, fast_path->trial, error));
        if (fast_path->trial == TW_FUSED_SHAPES - 1 ||
            (fast_path->kernel && !tw_device_kernel_about(fast_path->kernel)->local_bytes))
            return tw_device_wait(engine->device, error);
    }
}

static tw_status end_trial(const tw_gpu_engine *engine, double seconds_a_step, tw_error *error) {
    tw_gpu_fast_path *fast_path = engine->fast_path;
    if (seconds_a_step < fast_path->best_seconds_a_step) {
        fast_path->best_seconds_a_step = seconds_a_step;
        fast_path->best = fast_path->trial;
    }
    fast_path->trial++;
    if (fast_path->trial < TW_FUSED_SHAPES) return TW_OK;
    tw_cache_store(&fast_path->name, &(char){(char)fast_path->best}, 1);
    return adopt(engine, fast_path->best, error);
}

tw_status tw_gpu_fast_path_run(tw_gpu_engine *engine, const tw_call *calls, int count, tw_error *error) {
    tw_gpu_fast_path *fast_path = engine->fast_path;
    int steps = 0;
    for (int i = 0; i < count; i++) steps += calls[i].opens_step;
    bool is_trial =
        fast_path->trial < TW_FUSED_SHAPES && fast_path->seconds >= seconds_before_tuning && steps >= LEAST_TRIAL_STEPS;
    if (is_trial) TW_TRY(begin_trial(engine, error));
    double start = tw_seconds();
    tw_fused_launch_calls(engine, calls, count);
    TW_TRY(tw_device_wait(engine->device, error));
    double seconds = tw_seconds() - start;
    fast_path->seconds += seconds;
    return is_trial ? end_trial(engine, seconds / steps, error) : TW_OK;
}
