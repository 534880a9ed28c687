/* What the writers of all formats share. */
#ifndef TW_IO_WRITE_WRITER_H
#define TW_IO_WRITE_WRITER_H

#include "io/destination.h"
#include "io/output.h"

typedef struct tw_target {
    char *path;
    const tw_dataset *dataset;
    tw_notes notes;
    tw_destinations *destinations;
    tw_destination *destination; /* null for a folder, which opens one for each of its files */
} tw_target;

/* `state` is `size` zeroed bytes at first, and `target` outlives it. Only `open` and `release` are required.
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

extern const tw_writer tw_writer_netcdf, tw_writer_csv, tw_writer_folder, tw_writer_png, tw_writer_movie,
    tw_writer_collection, tw_writer_segy;

/* For a resumed run that has found this many of its earlier frames. If some are missing it says so, and the file that
 * is there will be kept. */
void tw_report_kept_frames(const tw_target *target, int64_t frames);

#endif
