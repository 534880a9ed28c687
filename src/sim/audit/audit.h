/* Audits of a run. They refuse a region that holds no point, numbers beyond the precision's range and updates that
 * rounding swallows, and they warn of a field that the grid does not resolve. All are collective, and none changes the
 * state. */
#ifndef TW_SIM_AUDIT_AUDIT_H
#define TW_SIM_AUDIT_AUDIT_H

#include "scheme/audits.h"
#include "sim/simulation.h"

/* One pass over a field, on all ranks. */
typedef struct tw_survey {
    double low, high, mean;
    double jump; /* between neighbours, if it was asked for; on a grid that is cut, it is the whole range */
} tw_survey;

/* The rounding of a field along one shape. Sizes are root mean squares. */
typedef struct tw_drift {
    double loss;   /* in each step */
    double memory; /* the steps that an error lasts; 0 if there has been no sample */
    double error;
} tw_drift;

typedef struct tw_field_history {
    double low, high; /* over every survey so far */
    tw_survey latest;
    tw_survey anchor; /* the last that differed from the one before by more than rounding, and its step */
    int64_t moved_at;
    int64_t written_at; /* the step at which the caller last wrote it */
    bool is_written, is_warned;
    double faint_range; /* of an initial value that varies by only a few gaps; else 0 */

    tw_drift drifts[TW_SHAPES];
    tw_drift first_leap;             /* what rounding took from the initial rate */
    tw_drift first_push;             /* and from the initial force */
    double first_tolerance;          /* the error that the initial state could bear */
    double ringing;                  /* the greatest error of a wave, which only damping takes away */
    int64_t advanced_at;             /* the step of the drifts' errors */
    double increment;                /* the typical change in one step, in the last sample */
    double damping;                  /* the share of a velocity that a step takes, in the last sample */
    bool is_still;                   /* the last sample hardly changed */
    struct tw_sampled_point *points; /* this rank's, before a step */
    double lag;                      /* of the older level under leapfrog, when they were taken */
    bool is_sampled;                 /* before the step in hand */
    bool is_measured;                /* across some step */
} tw_field_history;

typedef struct tw_audit {
    tw_field_history *fields; /* by variable */
    int64_t next_step;        /* at which tw_audit_step has work to do */
    int64_t next_review;      /* the first step at which a pause is reviewed */
    bool has_stepped, is_sampling, has_rough_data;
} tw_audit;

/* ---- audit.c ---- */

/* Once the initial state, the step and the tables are ready. */
tw_status tw_audit_start(tw_simulation *sim, tw_error *error);
/* Before every step. It seldom has anything to do. */
tw_status tw_audit_step(tw_simulation *sim, tw_error *error);
/* When the caller gets the state. A pause that is not the run's end is reviewed each time that the steps double. */
tw_status tw_audit_result(tw_simulation *sim, bool is_end, tw_error *error);
/* When the caller has written a field. */
void tw_audit_note_write(tw_simulation *sim, const char *field);
/* Copies what the audits remember into one block, which the caller frees. It is null if there are no audits. */
tw_status tw_audit_save(const tw_simulation *sim, tw_audit **copy, tw_error *error);
void tw_audit_restore(tw_simulation *sim, const tw_audit *copy);

/* ---- survey.c ---- */

/* Of one array on the host. In place of the mean it gives the sum. */
tw_survey tw_survey_array(const tw_array *array, bool finds_jump, int threads);
tw_status tw_survey_value(const tw_simulation *sim, int value, bool finds_jump, tw_survey *survey, tw_error *error);
/* Interprets a task on this rank's share of its points, or of at most `most` of them, and stores nothing. It
 * leaves an exchange open. */
struct tw_row_piece;
tw_status tw_survey_task(tw_simulation *sim, const tw_task *task, int64_t most,
                         void (*take)(void *context, const struct tw_row_piece *piece), void *context, tw_error *error);

static inline double tw_greatest_size(double low, double high) {
    return -low > high ? -low : high;
}

/* ---- range.c ---- */

/* The distance between neighbouring values of a type, at about this size. */
double tw_gap_at(tw_type type, double size);
/* "; f32 holds values up to ...", for a message about a value that is not finite. It is empty in f64. */
const char *tw_range_hint(const tw_simulation *sim);
tw_status tw_audit_initial_range(tw_simulation *sim, tw_error *error);
tw_status tw_audit_final_range(tw_simulation *sim, tw_error *error);

/* ---- rounding.c ---- */

/* Each needs the field's latest survey. */
tw_status tw_sample_first_leap(tw_simulation *sim, int variable, tw_error *error);
tw_status tw_sample_before_step(tw_simulation *sim, int variable, tw_error *error);
tw_status tw_sample_after_step(tw_simulation *sim, int variable, tw_error *error);
tw_status tw_judge_rounding(tw_simulation *sim, int variable, bool is_end, tw_error *error);

/* ---- resolution.c ---- */

/* Each needs the field's latest survey, with its jump. The first two note in the audit whether its data are rough. */
tw_status tw_audit_data(tw_simulation *sim, int variable, tw_error *error);
tw_status tw_audit_wall_jump(tw_simulation *sim, int variable, tw_error *error);
tw_status tw_audit_resolution(tw_simulation *sim, int variable, tw_error *error);

#endif
