/* What the readers of all formats share. */
#ifndef TW_IO_READ_READER_H
#define TW_IO_READ_READER_H

#include <stdio.h>

#include "io/load.h"

/* A regular file that is not empty, open at its start. */
typedef struct tw_input_file {
    const char *path;
    const tw_input_request *request;
    tw_metadata *metadata; /* null if it is not wanted */
    FILE *file;
    int64_t size, held; /* of the file; of the memory, that earlier files have taken */
    const tw_notes *notes;
    tw_error *error;
    const struct tw_excerpt *excerpt; /* null if the whole array is wanted */
} tw_input_file;

/* Opens the file at `path`. The caller closes it. */
tw_status tw_input_file_open(tw_input_file *source);

/* Yields TW_INPUT, with a message that starts with the file's name. */
#define tw_refuse(source, format, ...) tw_fail((source)->error, TW_INPUT, "%s: " format, (source)->path, ##__VA_ARGS__)
#define tw_refuse_changed(source) tw_refuse(source, "it has changed since it was first opened")

/* Fills a packed array with the values in a box of the outline. If there are several boxes, they come in C order, and
 * one may start in the row where the last ended. */
typedef tw_status tw_box_reader(void *state, const tw_array *outline, const tw_box *box, const tw_array *array);

/* Reads whatever is wanted of the file. A shape of more than three dimensions loses those of length 1. */
tw_status tw_input_file_read(const tw_input_file *source, tw_type type, int rank, const int64_t *shape,
                             tw_box_reader *read, void *state, tw_array *array);

/* A box of the outline, in a shape that differs only by axes of length 1. False if it differs by more. */
bool tw_reshape_box(const tw_array *outline, const tw_box *box, int rank, const int64_t *shape, int64_t *lo,
                    int64_t *hi);

/* A reader that fails may leave the array allocated. */
typedef tw_status tw_reader(const tw_input_file *source, tw_array *array);
tw_reader tw_read_npy, tw_read_npz, tw_read_table, tw_read_netcdf, tw_read_png, tw_read_jpeg, tw_read_segy;

#endif
