/* What the writers of all formats share. */
#ifndef TW_IO_WRITER_H
#define TW_IO_WRITER_H

#include "io/output.h"

typedef struct tw_target {
    char *path;
    const tw_dataset *dataset;
    tw_notes notes;
} tw_target;

/* `state` is `size` zeroed bytes at first, and `target` outlives it. `frame`, `finish` and `secure` may be null.
 * `complete` is called only if a snapshot came and nothing failed. `release` is always called, and removes what is
 * incomplete. */
typedef struct tw_writer {
    size_t size;
    tw_status (*open)(void *state, const tw_target *target, tw_error *error);
    tw_status (*frame)(void *state, const tw_snapshot *snapshot, tw_error *error);
    tw_status (*finish)(void *state, const tw_snapshot *snapshot, tw_error *error);
    tw_status (*secure)(void *state, tw_error *error);
    tw_status (*complete)(void *state, tw_error *error);
    void (*release)(void *state);
    const char *lacks; /* in a build without this format, the packages that it needs */
} tw_writer;

extern const tw_writer tw_writer_netcdf, tw_writer_csv, tw_writer_folder, tw_writer_png, tw_writer_movie;

/* Fails unless a file can be put at `path` without replacing an input. Leaves nothing behind. */
tw_status tw_check_destination(const char *path, const tw_dataset *dataset, tw_error *error);

/* The values in each record of a measure. */
static inline int64_t tw_measure_width(const tw_dataset_measure *measure) {
    return tw_max(measure->length, 1);
}

#endif
