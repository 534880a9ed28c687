/* Writes a run's frames on a thread of its own, from a copy, while the steps go on. Only one frame is under way at a
 * time. An output remembers a failure, so its next frame, checkpoint or finish reports it. */
#ifndef TW_JOB_FRAME_WRITER_H
#define TW_JOB_FRAME_WRITER_H

#include "job/job.h"

/* Passes a snapshot to every output, on the calling thread. */
tw_status tw_write_outputs(const tw_ensemble *ensemble, const tw_snapshot *snapshot, bool is_finish, tw_error *error);

/* Writes a frame of a member that is alone in its job. It returns early if that is worth a copy of the fields. */
tw_status tw_write_frame(tw_member *member, const tw_snapshot *snapshot, tw_error *error);

/* Waits until the outputs have taken every frame. Call it before any other use of them. Both accept null. */
void tw_frame_writer_wait(struct tw_frame_writer *writer);
void tw_frame_writer_destroy(struct tw_frame_writer *writer);

#endif
