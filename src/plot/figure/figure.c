/* Takes from a snapshot what each panel shows, and keeps the range of its values. */
#include <math.h>
#include <stdlib.h>

#include "array/slabs.h"
#include "plot/figure/page.h"
#include "plot/shrink.h"

/* With fewer records than this, a vector measure is a line through its latest. */
enum { FEWEST_IMAGE_RECORDS = 8 };

static size_t sketch_size(const tw_panel *panel) {
    size_t rows = panel->subject->rank == 1 ? 2 : (size_t)panel->area.height;
    return sizeof(tw_sketch) + rows * (size_t)panel->area.width * sizeof(double);
}

static tw_status allocate(tw_figure *figure, tw_error *error) {
    for (int i = 0; i < figure->panel_count; i++) {
        figure->panels[i].sketch = calloc(1, sketch_size(&figure->panels[i]));
        if (!figure->panels[i].sketch) return tw_fail_memory(error);
    }
    return tw_canvas_create(figure->width, figure->height, &figure->canvas, error);
}

tw_status tw_figure_create(const tw_dataset *dataset, tw_figure **figure, tw_error *error) {
    tw_figure *made = calloc(1, sizeof *made);
    if (!made) return tw_fail_memory(error);
    made->dataset = dataset;
    made->sequential = tw_colour_map_make(false);
    made->diverging = tw_colour_map_make(true);
    tw_figure_lay_out(made);
    tw_status status = allocate(made, error);
    if (status == TW_OK)
        *figure = made;
    else
        tw_figure_destroy(made);
    return status;
}

void tw_figure_destroy(tw_figure *figure) {
    if (!figure) return;
    for (int i = 0; i < figure->panel_count; i++) free(figure->panels[i].sketch);
    tw_canvas_destroy(figure->canvas);
    free(figure);
}

/* Each point stands in the middle of its cell. */
static tw_range edges_of(const tw_dimension *points) {
    return (tw_range){points->first - points->spacing / 2,
                      points->first + ((double)points->count - 0.5) * points->spacing};
}

static void sketch_line(const tw_panel *panel, tw_plane_window line) {
    tw_sketch *sketch = panel->sketch;
    sketch->kind = TW_SKETCH_LINE;
    sketch->bins = (int)tw_min(line.height, panel->area.width);
    tw_shrink_line(&line, sketch->bins, sketch->values);
}

typedef struct slice {
    const tw_panel *panel;
    const tw_snapshot *snapshot;
} slice;

/* The slice's first axis goes across the panel, and its second up. */
static tw_array look_at_slice(const void *context, const tw_box *part) {
    const slice *s = context;
    const tw_panel *panel = s->panel;
    tw_box box = {.hi = {1, 1, 1}};
    if (panel->cut >= 0) {
        box.lo[panel->cut] = panel->subject->field->dimensions[panel->cut].count / 2;
        box.hi[panel->cut] = box.lo[panel->cut] + 1;
    }
    box.lo[panel->across] = part->lo[0];
    box.hi[panel->across] = part->hi[0];
    if (panel->upright >= 0) {
        box.lo[panel->upright] = part->lo[1];
        box.hi[panel->upright] = part->hi[1];
    }
    tw_array array = tw_snapshot_look(s->snapshot, panel->subject->index, &box),
             view = tw_array_for_box(array.data, &(tw_array){.type = array.type, .rank = 2}, part);
    view.stride[0] = array.stride[panel->across];
    if (panel->upright >= 0) view.stride[1] = array.stride[panel->upright];
    return view;
}

static void sketch_field(const tw_panel *panel, const tw_snapshot *snapshot) {
    const tw_dimension *dimensions = panel->subject->field->dimensions;
    tw_sketch *sketch = panel->sketch;
    tw_plane_window window = {dimensions[panel->across].count, 1, TW_MOST_FETCHED, look_at_slice,
                              .context = &(slice){panel, snapshot}};
    sketch->across = edges_of(&dimensions[panel->across]);
    if (panel->upright < 0) {
        sketch_line(panel, window);
        return;
    }
    window.width = dimensions[panel->upright].count;
    sketch->down = edges_of(&dimensions[panel->upright]);
    if (!tw_points_down(&dimensions[panel->upright])) sketch->down = (tw_range){sketch->down.hi, sketch->down.lo};
    sketch->kind = TW_SKETCH_IMAGE;
    tw_shrink_plane_through(&window, panel->area.width, panel->area.height, sketch->values);
}

static void sketch_measure(const tw_panel *panel, const tw_series *series, int64_t length) {
    tw_sketch *sketch = panel->sketch;
    int64_t count = series->count;
    if (!count) return;
    sketch->across = (tw_range){-0.5, (double)length - 0.5};
    if (count < FEWEST_IMAGE_RECORDS) {
        tw_array latest = tw_array_packed((void *)(series->values + (count - 1) * length), TW_F64, 1, &length);
        sketch_line(panel, tw_plane_window_on(&latest));
        return;
    }
    tw_array records = tw_array_packed((void *)series->values, TW_F64, 2, (int64_t[]){count, length});
    double interval = (series->times[count - 1] - series->times[0]) / (double)(count - 1);
    sketch->down = edges_of(&(tw_dimension){.count = count, .first = series->times[0], .spacing = interval});
    sketch->kind = TW_SKETCH_RECORD;
    tw_shrink_plane(&records, panel->area.height, panel->area.width, sketch->values);
}

static int value_count(const tw_panel *panel) {
    const tw_sketch *sketch = panel->sketch;
    if (sketch->kind == TW_SKETCH_NONE) return 0;
    return sketch->kind == TW_SKETCH_LINE ? 2 * sketch->bins : panel->area.width * panel->area.height;
}

/* Returns false if some values cannot be drawn. */
static bool include_values(const tw_panel *panel, tw_range *range) {
    bool all = true;
    for (int i = 0, count = value_count(panel); i < count; i++) {
        double value = panel->sketch->values[i];
        all &= tw_is_drawable(value);
        if (!tw_is_drawable(value)) continue;
        if (value < range->lo) range->lo = value;
        if (value > range->hi) range->hi = value;
    }
    return all;
}

/* The direct wave of a shot record is far stronger than its echoes. So halve the range while that clips few pixels. */
static tw_range clip_outliers(const tw_panel *panel, tw_range range) {
    enum { MOST_HALVINGS = 8, CLIPPED_PERCENT = 4 };
    if (range.lo >= 0 || range.hi <= 0) return range;
    double limit = fmax(-range.lo, range.hi);
    for (int halving = 0, count = value_count(panel); halving < MOST_HALVINGS; halving++) {
        int beyond = 0;
        for (int i = 0; i < count; i++) beyond += fabs(panel->sketch->values[i]) > limit / 2;
        if (beyond > count / 100 * CLIPPED_PERCENT) break;
        limit /= 2;
    }
    return (tw_range){fmax(range.lo, -limit), fmin(range.hi, limit)};
}

/* A range that has to grow during a run takes a quarter more than it needs, so that it seldom grows again. */
static void widen(tw_subject *subject, tw_range needed, bool generously) {
    if (needed.lo > needed.hi) return;
    if (!subject->seen) subject->values = needed;
    tw_range *range = &subject->values;
    double spare = generously ? 0.25 : 0;
    if (needed.lo < range->lo) range->lo = needed.lo - spare * fmin(range->hi - needed.lo, fabs(needed.lo));
    if (needed.hi > range->hi) range->hi = needed.hi + spare * fmin(needed.hi - range->lo, fabs(needed.hi));
    subject->seen = true;
}

static void update_subject(tw_figure *figure, tw_subject *subject, const tw_snapshot *snapshot) {
    tw_range needed = {INFINITY, -INFINITY};
    bool sound = true, sweep = figure->dataset->sweep_name;
    for (const tw_panel *panel = figure->panels; panel < figure->panels + figure->panel_count; panel++) {
        if (panel->subject != subject || panel->member != snapshot->member) continue;
        panel->sketch->time = snapshot->time;
        if (subject->field)
            sketch_field(panel, snapshot);
        else
            sketch_measure(panel, &snapshot->measures[subject->index],
                           figure->dataset->measures[subject->index].length);
        sound &= include_values(panel, &needed);
        if (panel->sketch->kind == TW_SKETCH_RECORD) needed = clip_outliers(panel, needed);
    }
    if (sound || !sweep) widen(subject, needed, !sweep); /* a member that diverged must not flatten the others */
}

void tw_figure_update(tw_figure *figure, const tw_snapshot *snapshot) {
    for (int i = 0; i < figure->subject_count; i++) update_subject(figure, &figure->subjects[i], snapshot);
}

void *tw_figure_member_state(const tw_figure *figure, int member, size_t *size) {
    for (int i = 0; i < figure->panel_count; i++) {
        *size = sketch_size(&figure->panels[i]);
        if (figure->panels[i].member == member) return figure->panels[i].sketch;
    }
    return NULL;
}

tw_picture tw_figure_size(const tw_figure *figure) {
    return (tw_picture){figure->width, figure->height, NULL};
}
