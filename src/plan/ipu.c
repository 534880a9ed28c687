/* The planner for Graphcore's IPU, which is bulk-synchronous in hardware: all tiles compute on their own memory, wait
 * for each other, and exchange. An exchange is cheap and memory is scarce, so halos are one task deep, and are filled
 * before each task that reads them. */
#include <math.h>
#include <string.h>

#include "plan/split.h"
#include "scheme/lowering.h"

enum { MOST_TILES = 1 << 20 };

const tw_ipu_device *tw_ipu_device_named(const char *name) {
    static const tw_ipu_device mk2 = {1472, 6, 624e3, 1.33e9, 8e12, 320e9};
    return name && !strcmp(name, "ipu-mk2") ? &mk2 : NULL;
}

/* All but the planes on which every updated field is pinned. */
static int64_t updated_points(const tw_pde *pde, int axis) {
    int64_t lo = INT64_MAX, hi = 0;
    TW_EACH (field, pde->variables) {
        if (!field->updated || !(field->axes >> axis & 1)) continue;
        lo = tw_min(lo, tw_has_dirichlet_points(field, axis, 0));
        hi = tw_max(hi,
                    tw_pde_extent(pde, field->axes, field->parity).hi[axis] - tw_has_dirichlet_points(field, axis, 1));
    }
    if (lo != INT64_MAX) return tw_max(hi - lo, 0);
    return axis < pde->rank ? pde->axes[axis].count : 1;
}

static tw_status cut_slab(const tw_compiled *compiled, int tiles, int chips, int64_t thickness, tw_split *split,
                          tw_error *error) {
    int last = split->rank - 1;
    tw_partition slab = {0};
    for (int axis = 0; axis < TW_AXES; axis++) {
        slab.points[axis] = axis == last ? thickness : split->points[axis];
        slab.periodic[axis] = compiled->scheme->program.domain.periodic[axis] && (axis != last || chips == 1);
    }
    if (tw_volume(slab.points) < 1 || !tw_partition_choose(&slab, tiles, (int64_t[]){1, 1, 1}))
        return tw_fail_at(compiled, error, TW_INPUT, NULL,
                          "a slab of %.0f updated points, %lld thick along %s, cannot be cut into exactly %d blocks: "
                          "use a larger grid%s",
                          tw_volume(slab.points), (long long)thickness, compiled->pde->axes[last].name, tiles,
                          chips > 1 ? " or fewer devices" : "");
    tw_split_add(split, &slab);
    return TW_OK;
}

/* How far a task reads one buffer, away from the walls and their one-sided differences. */
typedef struct footprint {
    int64_t below[TW_AXES], above[TW_AXES];
    bool has_corners;
} footprint;

static footprint find_footprint(const tw_task *task, int access) {
    const tw_formula *formula = &task->formulas[TW_INTERIOR];
    footprint reads = {0};
    for (int i = 0; i < formula->count; i++) {
        if (formula->code[i].node->op != TW_LOAD || formula->code[i].source != access) continue;
        const int64_t *offset = formula->code[i].node->offset;
        for (int axis = 0; axis < TW_AXES; axis++) {
            reads.below[axis] = tw_max(reads.below[axis], -offset[axis]);
            reads.above[axis] = tw_max(reads.above[axis], offset[axis]);
        }
        reads.has_corners |= (offset[0] != 0) + (offset[1] != 0) + (offset[2] != 0) > 1;
    }
    return reads;
}

/* The points of an array over `axes` that a block holds, with `extra` more along each. */
static double points_with(const int64_t block[TW_AXES], const int64_t extra[TW_AXES], unsigned axes) {
    double points = 1;
    for (int axis = 0; axis < TW_AXES; axis++)
        if (axes >> axis & 1) points *= (double)(block[axis] + extra[axis]);
    return points;
}

static double points_around(const int64_t block[TW_AXES], const int64_t extra[TW_AXES], unsigned axes, bool corners) {
    double own = points_with(block, (int64_t[TW_AXES]){0}, axes), faces = 0;
    for (int axis = 0; axis < TW_AXES; axis++)
        if (axes >> axis & 1) faces += own / (double)block[axis] * (double)extra[axis];
    return corners ? points_with(block, extra, axes) - own : faces;
}

static bool is_written(const tw_routine *step, int buffer, const tw_program *program) {
    int family = program->buffers.items[buffer].family;
    TW_EACH (task, step->tasks)
        TW_EACH (access, (*task)->accesses)
            if (access->writes &&
                (access->buffer == buffer || (family >= 0 && program->buffers.items[access->buffer].family == family)))
                return true;
    return false;
}

/* The most planes that any of `parts` in a row along this axis reads from the others. */
static int64_t planes_read(const footprint *reads, int axis, int64_t parts, bool periodic) {
    int64_t below = reads->below[axis], above = reads->above[axis];
    if (parts == 1) return 0;
    return parts == 2 && !periodic ? tw_max(below, above) : below + above;
}

static void add_exchange(const tw_scheme *scheme, int buffer, const footprint *reads, int chips, tw_ipu_plan *plan) {
    const tw_buffer *form = &scheme->program.buffers.items[buffer];
    tw_split *split = &plan->split;
    int64_t by_tile[TW_AXES], by_chip[TW_AXES];
    for (int axis = 0; axis < TW_AXES; axis++) {
        int slabs = axis == split->rank - 1 ? chips : 1;
        bool periodic = scheme->program.domain.periodic[axis];
        by_tile[axis] = planes_read(reads, axis, split->blocks[axis] * slabs, periodic);
        by_chip[axis] = planes_read(reads, axis, slabs, periodic);
        split->halo[axis] = tw_max(split->halo[axis], tw_max(reads->below[axis], reads->above[axis]));
    }
    if (!is_written(scheme->step, buffer, &scheme->program)) return; /* its halo is filled once */
    double size = (double)tw_type_size(form->type);
    split->halo_bytes += size * points_around(split->largest_block, by_tile, form->traits, reads->has_corners);
    plan->chip_halo_bytes += size * points_around(split->points, by_chip, form->traits, false);
}

static void find_exchanges(const tw_scheme *scheme, int chips, tw_ipu_plan *plan) {
    TW_EACH (each, scheme->step->tasks) {
        const tw_task *task = *each;
        if (task->on_wall || (task->kind != TW_TASK_UPDATE && task->kind != TW_TASK_REDUCE)) continue;
        for (int i = 0; i < task->accesses.count; i++) {
            footprint reads = find_footprint(task, i);
            add_exchange(scheme, task->accesses.items[i].buffer, &reads, chips, plan);
        }
    }
}

/* The fields, and whatever else a step touches. A file would be brought to the working precision. */
static double tile_bytes(const tw_scheme *scheme, const tw_split *split) {
    const tw_program *program = &scheme->program;
    const int64_t extra[] = {2 * split->halo[0], 2 * split->halo[1], 2 * split->halo[2]};
    double bytes = 0;
    for (int b = 0; b < program->buffers.count; b++) {
        const tw_buffer *buffer = &program->buffers.items[b];
        bool is_kept = tw_routine_touches(scheme->step, b);
        TW_EACH (carried, scheme->carried)
            is_kept |= carried->value >= 0 && program->values.items[carried->value].buffer == b;
        if (is_kept)
            bytes += (double)tw_type_size(buffer->external ? program->type : buffer->type) *
                     points_with(split->largest_block, extra, buffer->traits);
    }
    return bytes;
}

/* Workers share a block's rows and take turns at the clock, so the tile is as slow as its busiest one. */
static double points_waited_for(const tw_split *split, int workers) {
    double row = split->rank > 1 ? (double)split->largest_block[split->rank - 1] : 1;
    return ceil(tw_volume(split->largest_block) / row / workers) * workers * row;
}

static tw_status plan_chips(const tw_compiled *compiled, const tw_ipu_device *device, int chips, tw_ipu_plan *plan,
                            tw_error *error) {
    tw_split *split = &plan->split;
    split->rank = compiled->pde->rank;
    for (int axis = 0; axis < TW_AXES; axis++) split->points[axis] = updated_points(compiled->pde, axis);
    int64_t length = split->points[split->rank - 1];
    plan->thinnest_slab = length / chips;
    plan->thickest_slab = (length + chips - 1) / chips;
    TW_TRY(cut_slab(compiled, device->tiles, chips, plan->thinnest_slab, split, error));
    TW_TRY(cut_slab(compiled, device->tiles, chips, plan->thickest_slab, split, error));
    find_exchanges(compiled->scheme, chips, plan);
    split->bytes = tile_bytes(compiled->scheme, split);
    split->available_bytes = device->tile_bytes;

    tw_step_work work = tw_find_step_work(compiled);
    split->compute_seconds =
        work.instructions / tw_volume(split->points) * points_waited_for(split, device->workers) / device->clock_hertz;
    split->exchange_seconds = split->halo_bytes * device->tiles / device->tile_exchange_bytes_per_second +
                              plan->chip_halo_bytes / device->chip_exchange_bytes_per_second;
    tw_split_finish(split, &work, (double)chips * device->tiles);
    if (compiled->scheme->precision == TW_F64)
        tw_note(&compiled->unit.notes,
                "warning: the IPU has no f64 arithmetic in hardware, and the predicted time is at "
                "the rate of f32: give --precision f32");
    return TW_OK;
}

tw_status tw_plan_ipu(const tw_model *model, const tw_options *options, const tw_ipu_device *device, int chips,
                      tw_ipu_plan *plan, tw_error *error) {
    *plan = (tw_ipu_plan){0};
    if (!device || device->tiles < 1 || device->tiles > MOST_TILES || device->workers < 1 ||
        !(device->tile_bytes > 0 && device->clock_hertz > 0 && device->tile_exchange_bytes_per_second > 0 &&
          device->chip_exchange_bytes_per_second > 0))
        return tw_fail(error, TW_INPUT, "a device needs positive figures, and at most %d tiles", MOST_TILES);
    if (chips < 1) return tw_fail(error, TW_INPUT, "there must be at least one chip, not %d", chips);
    tw_outline outline;
    tw_status status = tw_outline_compile(model, options, 1, 1, &outline, error);
    if (status == TW_OK) status = plan_chips(outline.compiled, device, chips, plan, error);
    tw_outline_release(&outline);
    return status;
}
