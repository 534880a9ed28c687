/* The figure of every frame, as a movie. A run's frames are encoded as they come. A sweep's members come in any order,
 * so their panels wait in a temporary file, and picture k is drawn at the end from frame k of each. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "io/write/encoder.h"
#include "io/write/writer.h"

typedef struct spooled_member {
    int slot; /* among the members shown */
    int64_t frames;
} spooled_member;

typedef struct movie {
    const tw_target *target;
    tw_figure *figure;
    tw_encoder encoder;
    FILE *spool;
    spooled_member *members;
    int slot_count;
    int64_t most_frames;
} movie;

static tw_status fail_spool(const movie *m, tw_error *error) {
    return tw_fail(error, TW_SYSTEM, "cannot keep the frames of %s in a temporary file: %s", m->target->path,
                   strerror(errno));
}

static tw_status open_spool(movie *m, tw_error *error) {
    int count = m->target->dataset->member_count;
    m->members = calloc((size_t)count, sizeof *m->members);
    if (!m->members) return tw_fail_memory(error);
    for (int member = 0; member < count; member++)
        if (tw_figure_member_state(m->figure, member, &(size_t){0})) m->members[member].slot = m->slot_count++;
    m->spool = tmpfile();
    return m->spool ? TW_OK : fail_spool(m, error);
}

static tw_status movie_open(void *state, const tw_target *target, tw_error *error) {
    movie *m = state;
    m->target = target;
    if (target->dataset->kept_frames > 0) {
        tw_note(&target->notes, "%s will show only the resumed part of the run", target->path);
        target->destination->why_kept = "a movie cannot be carried on";
    }
    TW_TRY(tw_figure_create(target->dataset, &m->figure, error));
    TW_TRY(tw_encoder_start(&m->encoder, target->path, tw_figure_size(m->figure), error));
    return target->dataset->sweep_name ? open_spool(m, error) : TW_OK;
}

static bool seek_panel(const movie *m, int member, int64_t frame, size_t size) {
    return fseeko(m->spool, (frame * m->slot_count + m->members[member].slot) * (off_t)size, SEEK_SET) == 0;
}

static tw_status movie_frame(void *state, const tw_snapshot *snapshot, tw_error *error) {
    movie *m = state;
    tw_figure_update(m->figure, snapshot);
    if (!m->spool) return tw_encoder_send(&m->encoder, tw_figure_draw(m->figure), error);
    size_t size = 0;
    const void *panel = tw_figure_member_state(m->figure, snapshot->member, &size);
    int64_t frame = m->members[snapshot->member].frames++;
    m->most_frames = tw_max(m->most_frames, frame + 1);
    if (!panel || (seek_panel(m, snapshot->member, frame, size) && fwrite(panel, size, 1, m->spool) == 1)) return TW_OK;
    return fail_spool(m, error);
}

/* A member that has run out of frames stays at its last. */
static tw_status send_spooled(movie *m, int64_t frame, tw_error *error) {
    for (int member = 0; member < m->target->dataset->member_count; member++) {
        size_t size = 0;
        void *panel = tw_figure_member_state(m->figure, member, &size);
        if (!panel || frame >= m->members[member].frames) continue;
        if (!seek_panel(m, member, frame, size) || fread(panel, size, 1, m->spool) != 1) return fail_spool(m, error);
    }
    return tw_encoder_send(&m->encoder, tw_figure_draw(m->figure), error);
}

static tw_status movie_complete(void *state, tw_error *error) {
    movie *m = state;
    for (int64_t frame = 0; frame < m->most_frames; frame++) TW_TRY(send_spooled(m, frame, error));
    return tw_encoder_commit(&m->encoder, m->target->destination, error);
}

static void movie_release(void *state) {
    movie *m = state;
    tw_encoder_release(&m->encoder);
    tw_figure_destroy(m->figure);
    if (m->spool) fclose(m->spool);
    free(m->members);
}

const tw_writer tw_writer_movie = {
    .size = sizeof(movie),
    .open = movie_open,
    .frame = movie_frame,
    .complete = movie_complete,
    .release = movie_release,
};
