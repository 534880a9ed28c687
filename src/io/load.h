/* Reading an array from a user's file, in the format that its ending names. Every message names the file. */
#ifndef TW_IO_LOAD_H
#define TW_IO_LOAD_H

#include "base/input.h"

/* Gives a packed f32 or f64 array of the file's own shape, whose `data` the caller frees. A table has rank 2. Gaps are
 * NaN, and `metadata` names the first; it starts as {0}, and the caller releases it. If it is null, a gap that the
 * format marks is refused. Earlier files already hold `held` bytes of the memory. */
tw_status tw_load_whole(const tw_input_request *request, int64_t held, const tw_notes *notes, tw_array *array,
                        tw_metadata *metadata, tw_error *error);

/* The same with no metadata, for a path and a variable, which may be null. */
tw_status tw_load(const char *path, const char *variable, const tw_notes *notes, tw_array *array, tw_error *error);

/* The request, less whatever makes no difference to that format, so that equal ones are read once. */
tw_input_request tw_load_normalise(const tw_input_request *request);

/* Whether the path has the ending of some format, and whether that format is a text table. */
bool tw_load_knows(const char *path);
bool tw_load_is_table(const char *path);

/* ---- By parts ---- */

/* The same as tw_load_whole, but it gives the type and shape alone, with null `data`. Unless `parts` is 0, it still
 * makes all the checks of the values and gives all the notes, holding about that fraction of the values at a time. */
tw_status tw_load_outline(const tw_input_request *request, const tw_notes *notes, int parts, tw_array *array,
                          tw_metadata *metadata, tw_error *error);

/* Gives a packed array of one box, whose `data` the caller frees. The outline may have gained or lost axes of length 1.
 * A picture or a table is decoded from its start to the box's last row, so a fault beyond that goes unseen. */
tw_status tw_load_box(const tw_input_request *request, const tw_array *outline, const tw_box *box, tw_array *array,
                      tw_error *error);

/* Shows all the values in C order, in about `parts` packed pieces. */
typedef void tw_visitor(void *context, const tw_array *piece);
tw_status tw_load_in_turn(const tw_input_request *request, int parts, tw_visitor *visit, void *context,
                          tw_error *error);

#endif
