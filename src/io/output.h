/* Where a run's results go, in the format that the path's ending names. */
#ifndef TW_IO_OUTPUT_H
#define TW_IO_OUTPUT_H

#include "array/dataset.h"

/* A new set of destinations that spares the dataset's inputs. The caller closes it, even after a failure. */
tw_status tw_dataset_destinations(const tw_dataset *dataset, const tw_notes *notes, tw_destinations **destinations,
                                  tw_error *error);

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
