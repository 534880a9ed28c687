/* A model before it is compiled: its text, and the params, settings and arrays that the caller has overridden. */
#ifndef TW_COMPILE_MODEL_H
#define TW_COMPILE_MODEL_H

#include "lang/model.h"
#include "tilewave_mpi.h"

struct tw_model {
    char *name, *folder, *text;
    size_t length;
    bool is_file;
    tw_override *overrides; /* it owns their strings */
    int override_count;
    struct tw_array_override *arrays;
    int array_count;
    tw_ranks *ranks;
    tw_refinement refinement;
};

/* A hash of the text and all the overrides, by which ranks check that they were given the same model. */
uint64_t tw_model_hash(const tw_model *model);

#endif
