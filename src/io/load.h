/* Reading an array from a user's file, in the format that its ending names. */
#ifndef TW_IO_LOAD_H
#define TW_IO_LOAD_H

#include "base/array.h"
#include "base/error.h"

/* Gives a packed f32 or f64 array of the file's own shape, whose `data` the caller frees. A table has rank 2.
 * `variable` picks one from a NetCDF file, and may be null. Every message names the file. */
tw_status tw_load(const char *path, const char *variable, const tw_notes *notes, tw_array *array, tw_error *error);

/* The same, when earlier files already hold so many bytes of the memory. */
tw_status tw_load_beside(int64_t held, const char *path, const char *variable, const tw_notes *notes, tw_array *array,
                         tw_error *error);

/* ---- By parts ---- */

/* The same as tw_load, but it gives the type and shape alone, with null `data`. Unless `parts` is 0, it still makes all
 * the checks of the values and gives all the notes, holding about that fraction of the values at a time. */
tw_status tw_load_outline(const char *path, const char *variable, const tw_notes *notes, int parts, tw_array *array,
                          tw_error *error);

/* Gives a packed array of one box, whose `data` the caller frees. The outline may have gained or lost axes of length 1.
 * A picture or a table is decoded from its start to the box's last row, so a fault beyond that goes unseen. */
tw_status tw_load_box(const char *path, const char *variable, const tw_array *outline, const tw_box *box,
                      tw_array *array, tw_error *error);

/* Shows all the values in C order, in about `parts` packed pieces. */
typedef void tw_visitor(void *context, const tw_array *piece);
tw_status tw_load_in_turn(const char *path, const char *variable, int parts, tw_visitor *visit, void *context,
                          tw_error *error);

#endif
