/* Reading an array from a user's file, in the format that its ending names. */
#ifndef TW_IO_LOAD_H
#define TW_IO_LOAD_H

#include "base/array.h"
#include "base/error.h"

/* Gives a packed f32 or f64 array of the file's own shape, whose `data` the caller frees. A table has rank 2.
 * `variable` picks one from a NetCDF file, and may be null. Every message names the file. */
tw_status tw_load(const char *path, const char *variable, const tw_notes *notes, tw_array *array, tw_error *error);

#endif
