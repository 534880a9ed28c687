/* Chooses the shape of fused kernel that a run starts with: its steps, threads in a block and cells for each thread.
 * It is the one in TILEWAVE_GPU_TILE, or else the first of a fixed list that fits the device and should pay. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backend/gpu/fast_path.h"

enum { LEAST_POINTS = 1 << 21, SPARE_REGISTERS = 52, MOST_BLOCKS = 65535 };

/* A shape pays only if this share of each tile's cells give results, and the valid region is this share of the grid. */
static const double least_useful_share = 0.4, least_valid_share = 0.6;

/* Each is {steps, threads, cells}, for grids of two axes and then of three. */
static const tw_fused_shape shapes[2][TW_FUSED_SHAPES] = {{{12, 128, 4},
                                                           {8, 128, 4},
                                                           {16, 128, 4},
                                                           {12, 256, 2},
                                                           {8, 256, 2},
                                                           {6, 128, 4},
                                                           {6, 256, 2},
                                                           {4, 128, 4},
                                                           {4, 256, 2},
                                                           {3, 256, 2},
                                                           {2, 256, 2}},
                                                          {{4, 256, 8},
                                                           {4, 512, 4},
                                                           {4, 256, 4},
                                                           {3, 256, 4},
                                                           {3, 512, 4},
                                                           {3, 256, 8},
                                                           {6, 256, 8},
                                                           {2, 256, 4},
                                                           {2, 512, 2},
                                                           {2, 256, 8},
                                                           {1, 256, 4}}};

const tw_fused_shape *tw_fused_shapes(const tw_grid *grid) {
    return shapes[grid->program->domain.rank == 3];
}

static const char *plan_for_device(const tw_grid *grid, const tw_routine *step, tw_fused_shape shape,
                                   const tw_device_facts *device, tw_fused *fused) {
    const char *obstacle = tw_fused_plan(grid, step, shape, fused);
    if (obstacle) return obstacle;
    bool fits =
        shape.threads <= device->block_threads && (int64_t)tw_fused_shared_bytes(fused) <= device->shared_bytes &&
        fused->interior.hi[0] < INT32_MAX / 2 && fused->interior.hi[1] < INT32_MAX &&
        fused->interior.hi[2] < INT32_MAX && (grid->program->domain.rank == 2 || fused->interior.hi[1] <= MOST_BLOCKS);
    return fits ? NULL : "a tile does not fit the device";
}

const char *tw_fused_plan_worthwhile(const tw_grid *grid, const tw_routine *step, tw_fused_shape shape,
                                     const tw_device_facts *device, tw_fused *fused) {
    const char *obstacle = plan_for_device(grid, step, shape, device, fused);
    if (obstacle) return obstacle;
    if (grid->steps_a_pass && shape.steps > grid->steps_a_pass) return "the halos are exchanged too often";
    double useful = 1, valid = 1;
    for (int axis = 0; axis < grid->program->domain.rank; axis++) {
        useful *= axis ? 1 - 2.0 * (double)fused->reach[axis] / (double)fused->tile[axis] : 1;
        valid *= (double)(fused->valid.hi[axis] - fused->valid.lo[axis]) / (double)tw_grid_domain(grid).intervals[axis];
    }
    if (useful < least_useful_share || fused->stage_count < 2) return "the stencil is too wide for the tiles";
    if (valid < least_valid_share) return "too little of the grid is clear of walls and sources";
    bool fits = tw_fused_registers(fused) + SPARE_REGISTERS <= tw_min(255, 65536 / shape.threads);
    return fits ? NULL : "the step's planes do not fit in registers";
}

static const char *setting(void) {
    const char *chosen = getenv("TILEWAVE_GPU_TILE");
    return chosen ? chosen : "";
}

bool tw_fused_has_setting(void) {
    return *setting() != '\0';
}

bool tw_fused_shape_is_forced(void) {
    return *setting() && strcmp(setting(), "tune") != 0;
}

static bool read_shape(const char *text, tw_fused_shape *shape) {
    int end = 0;
    return sscanf(text, "%2d,%4d,%1d%n", &shape->steps, &shape->threads, &shape->cells, &end) == 3 && !text[end] &&
           shape->steps > 0 && shape->threads > 0 && shape->threads % TW_FUSED_LANES == 0 && shape->cells > 0 &&
           shape->cells <= TW_FUSED_MOST_CELLS;
}

static const char *plan_first(const tw_grid *grid, const tw_routine *step, const tw_device_facts *device,
                              tw_fused *fused) {
    tw_domain block = tw_grid_domain(grid);
    const int64_t *intervals = block.intervals;
    if (!*setting() && (double)intervals[0] * (double)intervals[1] * (double)intervals[2] < LEAST_POINTS)
        return "the grid fits in the device's cache";
    const char *obstacle = "";
    for (const tw_fused_shape *shape = tw_fused_shapes(grid); obstacle && shape->steps; shape++)
        obstacle = tw_fused_plan_worthwhile(grid, step, *shape, device, fused);
    return obstacle;
}

tw_status tw_gpu_plan_fast_path(const tw_grid *grid, const tw_engine_options *options, const tw_device_facts *device,
                                tw_fused **fused, const char **why_none, tw_error *error) {
    tw_fused_shape shape = {0};
    *fused = NULL;
    *why_none = options->obstacle;
    if (!strcmp(setting(), "off")) *why_none = "TILEWAVE_GPU_TILE is off";
    if (options->matrix_form) *why_none = "the matrix form was asked for";
    if (*why_none) return TW_OK;
    if (tw_fused_shape_is_forced() && !read_shape(setting(), &shape))
        return tw_fail(error, TW_INPUT,
                       "TILEWAVE_GPU_TILE must be off, tune, or STEPS,THREADS,CELLS with THREADS a multiple of 32 and "
                       "CELLS at most %d",
                       TW_FUSED_MOST_CELLS);
    tw_fused *planned = malloc(sizeof *planned);
    if (!planned) return tw_fail_memory(error);
    *why_none = shape.steps ? plan_for_device(grid, options->step, shape, device, planned)
                            : plan_first(grid, options->step, device, planned);
    if (*why_none)
        free(planned);
    else
        *fused = planned;
    return TW_OK;
}
