/* The values of an input file at the points of a field. */
#ifndef TW_COMPILE_FIT_H
#define TW_COMPILE_FIT_H

#include "lang/model.h"

/* Gives a box of a file that has been matched to a field, as an array with the field's indices. It refuses a missing
 * value for which the model gives no substitute. The caller frees *block, even after a failure. */
tw_status tw_file_fit(const tw_file *file, const tw_box *box, tw_array *array, void **block, tw_error *error);

/* Copies the whole of one of a program's external arrays, which stands for a file, into `to`. It may reject the model.
 */
void tw_file_copy(tw_unit *unit, const tw_array *external, const tw_array *to);

#endif
