/* A study of convergence: the model is run as written, and again with every spacing halved, several times, and with
 * steps that shrink to match. The conventions are those of tilewave.h. */
#ifndef TILEWAVE_CONVERGE_H
#define TILEWAVE_CONVERGE_H

#include "tilewave.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Start from {0}. */
typedef struct tw_study_options {
    int runs; /* from 3 to 8; 0 for 4, or for 3 if a fourth would be costly */
    tw_watcher watcher;
} tw_study_options;

/* Lengths from the grid's rank on are 1. */
typedef struct tw_study_run {
    int64_t counts[3]; /* of each axis, as its statement would give them */
    int64_t steps;
    double time; /* at its end */
    double dt;   /* the mean, if the step varies */
} tw_study_run;

typedef enum tw_convergence {
    TW_ASYMPTOTIC,     /* the differences between runs fall at a steady order */
    TW_EXACT,          /* they are only rounding, or the tolerance of a solve, so there is no order */
    TW_NOT_ASYMPTOTIC, /* they fall, but at no steady order: the error is a rough, wide estimate */
    TW_NOT_CONVERGING  /* they do not fall, so nothing bounds the error: it is given as three times the runs' spread */
} tw_convergence;

/* A measure at the end of each run. Each array has `length` numbers, and `values` has so many for each run in turn. */
typedef struct tw_study_measure {
    const char *name;
    int64_t length;
    int is_vector;
    tw_convergence verdict;
    double order;               /* observed in the last three runs; NaN if there is none */
    const double *value;        /* of the finest run */
    const double *error;        /* an estimate of how far that is from the limit */
    const double *extrapolated; /* the limit, by Richardson's rule; `value` unless the verdict is TW_ASYMPTOTIC */
    const double *values;
} tw_study_measure;

typedef struct tw_study tw_study;

/* `expect` lines are not tested. A measure that is not in the asymptotic range gets a warning, and is no failure. */
tw_status tw_study_create(const tw_model *model, const tw_options *options, const tw_study_options *study_options,
                          tw_study **study, tw_error *error);
void tw_study_destroy(tw_study *study);

/* These count from 0, the coarsest run first, and give null past the last. All results are the study's own. */
const tw_study_run *tw_study_run_at(const tw_study *study, int index);
const tw_study_measure *tw_study_measure_at(const tw_study *study, int index);
const char *tw_study_input(const tw_study *study, int index); /* the path of a file that the model loads */
const char *tw_study_json(const tw_study *study);
const char *tw_study_table(const tw_study *study);

/* Writes a PNG with a panel for each of the first 64 measures. */
tw_status tw_study_draw(const tw_study *study, const char *path, tw_error *error);

#ifdef __cplusplus
}
#endif

#endif
