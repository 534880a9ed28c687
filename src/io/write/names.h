/* Names for what a writer adds to a file, which keep clear of the user's. */
#ifndef TW_IO_WRITE_NAMES_H
#define TW_IO_WRITE_NAMES_H

#include "io/output.h"

typedef struct tw_name {
    char text[257];
} tw_name;

/* Whether a field, measure or axis has this name. */
bool tw_name_is_declared(const tw_dataset *dataset, const char *name);

/* Candidate number `attempt`, from 0: time, time_1, time_2... A long stem is cut so that the rest fits. */
tw_name tw_name_candidate(const char *stem, const char *suffix, int attempt);

/* The suffix that names the positions of a measure's receivers along an axis: _x. */
tw_name tw_axis_suffix(const char *axis);

#endif
