/* Array overrides: arrays that a caller gives in place of the files that a model loads. */
#ifndef TW_COMPILE_ARRAY_OVERRIDES_H
#define TW_COMPILE_ARRAY_OVERRIDES_H

#include "compile/model.h"

void tw_array_overrides_release(tw_model *model);
uint64_t tw_array_overrides_hash(const tw_model *model, uint64_t hash);

/* A list of the arrays that a model has loaded so far. It starts as null. Both calls may reject the model. */
typedef struct tw_taken_array tw_taken_array;

/* The unit's own copy of the array for a `load`, or null if it is to read a file. */
const tw_file *tw_array_override_take(const tw_model *model, tw_unit *unit, tw_taken_array **taken,
                                      const tw_input_request *request);
void tw_array_overrides_require_taken(const tw_model *model, tw_unit *unit, const tw_taken_array *taken);

#endif
