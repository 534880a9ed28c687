/* The figure of the final state, as a PNG file. */
#include <png.h>

#include "base/file.h"
#include "base/library.h"
#include "io/figure/figure.h"
#include "io/provenance.h"
#include "io/writer.h"

#define FUNCTIONS(F) F(png_image_write_to_stdio)

typedef struct still {
    FUNCTIONS(TW_FUNCTION_POINTER)
    const tw_target *target;
    tw_figure *figure;
} still;

static tw_status still_open(void *state, const tw_target *target, tw_error *error) {
    static const char *const names[] = {FUNCTIONS(TW_FUNCTION_NAME) NULL};
    still *s = state;
    s->target = target;
    TW_TRY(tw_library_open(TW_PNG_SONAME, "libpng-dev", names, s, error));
    return tw_figure_create(target->dataset, &s->figure, error);
}

static tw_status still_finish(void *state, const tw_snapshot *snapshot, tw_error *error) {
    (void)error;
    tw_figure_update(((still *)state)->figure, snapshot);
    return TW_OK;
}

/* Cairo can write PNG too, but only with thorough compression, which takes longer than a small run does. */
static tw_status still_complete(void *state, tw_error *error) {
    still *s = state;
    tw_picture picture = tw_figure_draw(s->figure);
    png_image image = {.version = PNG_IMAGE_VERSION,
                       .width = (png_uint_32)picture.width,
                       .height = (png_uint_32)picture.height,
                       .format = PNG_FORMAT_RGB,
                       .flags = PNG_IMAGE_FLAG_FAST};
    tw_replacement replacement;
    TW_TRY(tw_replacement_open(s->target->path, &replacement, error));
    bool encoded = s->png_image_write_to_stdio(&image, replacement.file, 0, picture.rgb, 0, NULL);
    if (encoded) tw_png_sign(replacement.file);
    if (encoded || ferror(replacement.file))
        return tw_destination_commit(s->target->destination, &replacement, false, error);
    tw_replacement_abandon(&replacement);
    return tw_fail(error, TW_SYSTEM, "cannot write %s: %s", s->target->path, image.message);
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
