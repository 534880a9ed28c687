/* The figure of the final state, as a PNG file. */
#include "plot/png.h"
#include "io/write/writer.h"
#include "plot/figure/figure.h"

typedef struct still {
    const tw_target *target;
    tw_figure *figure;
} still;

static tw_status still_open(void *state, const tw_target *target, tw_error *error) {
    still *s = state;
    s->target = target;
    TW_TRY(tw_png_available(error));
    return tw_figure_create(target->dataset, &s->figure, error);
}

static tw_status still_finish(void *state, const tw_snapshot *snapshot, tw_error *error) {
    (void)error;
    tw_figure_update(((still *)state)->figure, snapshot);
    return TW_OK;
}

static tw_status still_complete(void *state, tw_error *error) {
    still *s = state;
    tw_replacement replacement;
    TW_TRY(tw_png_write(tw_figure_draw(s->figure), s->target->path, &replacement, error));
    return tw_destination_commit(s->target->destination, &replacement, false, error);
}

static void still_release(void *state) {
    tw_figure_destroy(((still *)state)->figure);
}

const tw_writer tw_writer_png = {
    .size = sizeof(still),
    .open = still_open,
    .finish = still_finish,
    .complete = still_complete,
    .release = still_release,
};
