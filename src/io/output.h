/* Where a run's results go, in the format that the path's ending names. */
#ifndef TW_IO_OUTPUT_H
#define TW_IO_OUTPUT_H

#include "base/array.h"
#include "base/error.h"

/* Point i lies at first + i*spacing. */
typedef struct tw_dimension {
    const char *axis;
    bool staggered;
    int64_t count;
    double first, spacing;
} tw_dimension;

typedef struct tw_dataset_field {
    const char *name;
    tw_type type;
    bool fixed; /* never updated */
    int rank;
    tw_dimension dimensions[TW_AXES];
} tw_dataset_field;

typedef struct tw_dataset_measure {
    const char *name;
    int64_t length; /* of a vector; 0 for a number */
    bool own_clock; /* else it is recorded with each frame */
} tw_dataset_measure;

typedef struct tw_dataset_setting {
    const char *name, *value;
} tw_dataset_setting;

/* What a run will produce. It outlives the output. */
typedef struct tw_dataset {
    const char *title, *model_text, *version;
    int setting_count, param_count, field_count, measure_count, input_count;
    const tw_dataset_setting *settings, *params;
    const tw_dataset_field *fields;
    const tw_dataset_measure *measures;
    const char *const *inputs; /* paths that no output may replace */
    const char *sweep_name;    /* null without a sweep */
    int member_count;          /* 1 without a sweep */
    const double *sweep_values;
    bool is_resumable;   /* there is or will be a checkpoint that counts on its frames */
    int64_t kept_frames; /* a resumed run: how many frames came before it, of which the last was at `kept_until` */
    double kept_until;
} tw_dataset;

/* Every record of one measure so far: `count` times, and max(length, 1) values at each. */
typedef struct tw_series {
    int64_t count;
    const double *times, *values;
} tw_series;

enum { TW_MOST_FETCHED = 1 << 18 };

/* One member's state, borrowed for one call: an array for each field and a series for each measure. Fields that lie
 * elsewhere have no `data`, and `fetch` gives a view of any box of up to TW_MOST_FETCHED points. */
typedef struct tw_snapshot {
    int member;
    double time;
    const tw_array *fields;
    const tw_series *measures;
    tw_array (*fetch)(void *context, int field, const tw_box *box);
    void *context;
} tw_snapshot;

typedef struct tw_output tw_output;

/* Finds what faults it can before the run starts, and damages no earlier file in doing so. */
tw_status tw_output_open(const char *path, const tw_dataset *dataset, const tw_notes *notes, tw_output **output,
                         tw_error *error);

/* Calls come one at a time, from any thread. A member's frames come in order, and then its finish, with the state of
 * its last frame. Members interleave, differ in their times, and may fail before their first frame. */
tw_status tw_output_frame(tw_output *output, const tw_snapshot *snapshot, tw_error *error);
tw_status tw_output_finish(tw_output *output, const tw_snapshot *snapshot, tw_error *error);

/* Waits until the frames so far, which a checkpoint is about to count on, would outlast a kill or a power cut. */
tw_status tw_output_secure(tw_output *output, tw_error *error);

/* Completes the file and frees the output, even when it fails. Accepts null. */
tw_status tw_output_close(tw_output *output, tw_error *error);

#endif
