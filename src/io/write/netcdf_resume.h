/* The frames that a resumed run keeps from its earlier result file. That file may go on past the checkpoint, and NetCDF
 * cannot shorten a dimension, so they are copied into the new file. */
#ifndef TW_IO_WRITE_NETCDF_RESUME_H
#define TW_IO_WRITE_NETCDF_RESUME_H

#include "io/destination.h"
#include "io/write/journal.h"
#include "io/write/netcdf_layout.h"

typedef struct tw_earlier {
    FILE *stream;    /* null if there is no file to keep frames from */
    FILE *journal;   /* if not null the frames are found by it, and the library never sees the file */
    bool unreadable; /* there is a file, but it is locked, damaged or not NetCDF */
    int file, time;
    int64_t frames;
    double last_time;
    bool has_final_frame; /* its run finished at the checkpoint, with a frame that an unbroken run would not have */
} tw_earlier;

/* What the frames of a journal must share with the run that takes them. */
uint64_t tw_result_identity(const tw_result *result);

/* Finds no frames unless a file is a result of the checkpoint's model. If the destination lacks some, as it does after
 * a run that forgot to resume, the files that were kept beside it are tried too. */
tw_earlier tw_earlier_open(tw_result *result, const tw_destination *destination);

/* Copies the next frame, with the fixed fields left out, and enters it in `journal`. Returns the library's status. */
int tw_earlier_copy(tw_earlier *earlier, int64_t frame, tw_result *result, tw_journal *journal);

void tw_earlier_close(const tw_result *result, tw_earlier *earlier);

#endif
