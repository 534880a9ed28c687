/* An ffmpeg process that turns pictures into a .mp4 or .gif file. */
#ifndef TW_IO_WRITE_ENCODER_H
#define TW_IO_WRITE_ENCODER_H

#include <sys/types.h>

#include "io/destination.h"
#include "plot/figure/figure.h"

/* Starts as {0}. */
typedef struct tw_encoder {
    tw_replacement replacement;
    pid_t process;
    int input; /* open while there is a process */
    FILE *log;
} tw_encoder;

tw_status tw_encoder_start(tw_encoder *encoder, const char *path, tw_picture size, tw_error *error);
tw_status tw_encoder_send(tw_encoder *encoder, tw_picture picture, tw_error *error);

/* Waits for the movie, and puts it in place. */
tw_status tw_encoder_commit(tw_encoder *encoder, tw_destination *destination, tw_error *error);

/* Ends the process, and removes a movie that was not committed. */
void tw_encoder_release(tw_encoder *encoder);

#endif
