/* A whole run: its members, their records, and what they share. */
#ifndef TW_RUN_JOB_H
#define TW_RUN_JOB_H

#include <stdatomic.h>

#include "io/output.h"
#include "run/simulation.h"

/* One measure's records. */
typedef struct tw_history {
    int64_t count, capacity, width;
    double *times, *values;
} tw_history;

/* What is kept of a member when it has ended. */
typedef struct tw_outcome {
    tw_status status;
    bool has_begun;
    int64_t steps, steps_taken; /* the second leaves out those before a checkpoint */
    double time, dt, seconds;
    double *measures; /* the last record of each, end to end */
    char *message;
} tw_outcome;

typedef struct tw_team {
    const tw_model *model;
    const tw_job *job;
    tw_options options;
    tw_shelf shelf;
    tw_simulation *leader; /* the first member that compiled, kept for its names and its kernels */
    tw_dataset dataset;
    tw_output **outputs;
    tw_outcome *outcomes;
    int members;
    bool side_by_side;     /* each member has one thread */
    double seconds, began; /* of stepping; when the first member began */
    double cell_updates;   /* of the members that have ended */
    int members_done;
    atomic_bool interrupted;
} tw_team;

typedef struct tw_member {
    tw_team *team;
    tw_simulation *sim;
    int number;
    tw_history *histories;
    tw_series *series;
    tw_array *fields;
    int64_t frames; /* so far, and the time of the last */
    double frame_time;
    bool stopped; /* by a `stop` */
    tw_outcome *outcome;
} tw_member;

/* member.c */
tw_status tw_member_create(tw_member *member, tw_error *error);
void tw_member_release(tw_member *member);
tw_status tw_member_run(tw_member *member, tw_error *error);
tw_status tw_history_reserve(tw_history *history, int64_t count, tw_error *error);

/* dataset.c. The description lies in the leader's unit. */
tw_status tw_describe_dataset(tw_team *team, tw_error *error);
tw_dataset_field tw_describe_field(const tw_simulation *sim, const tw_variable *variable);
/* Refuses a member whose fields or measures differ in shape from the leader's. */
tw_status tw_require_same_layout(const tw_team *team, const tw_simulation *sim, tw_error *error);

/* checkpoint.c */
tw_status tw_checkpoint_save(const tw_member *member, const char *path, tw_error *error);
tw_status tw_checkpoint_restore(tw_member *member, const char *path, tw_error *error);

/* report.c */
tw_status tw_report_create(const tw_team *team, tw_report **made, tw_error *error);

#endif
