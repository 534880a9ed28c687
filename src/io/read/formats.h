/* The table of the formats that Tilewave reads. */
#ifndef TW_IO_READ_FORMATS_H
#define TW_IO_READ_FORMATS_H

#include "base/text.h"
#include "io/read/reader.h"
#include "tilewave_array.h"

/* Reads a whole file in its own type and rank, for the matrix commands and tw_ndarray_load. */
typedef tw_status tw_ndarray_reader(const char *path, tw_ndarray *array, tw_error *error);
tw_ndarray_reader tw_map_npy, tw_read_fits;

/* A format has at least one of the two readers. tw_ndarray_load uses `read` if there is no `read_ndarray`. */
typedef struct tw_input_format {
    const char *endings[6]; /* at most five, so that a null follows them */
    tw_reader *read;        /* null if a model's `load` cannot read the format */
    tw_ndarray_reader *read_ndarray;
    bool has_names;      /* of variables, arrays or columns */
    bool has_frames;     /* among which `t=` chooses */
    bool checks_nothing; /* its header and the length of the file leave nothing to check in the values */
} tw_input_format;

/* The format that the path's ending names, or null. */
const tw_input_format *tw_input_format_of(const char *path);

/* Appends each ending that `load` reads, with a space before it. */
void tw_list_loadable_endings(tw_text *text);

#endif
