/* A job is one run, or a parameter sweep of them, with its outputs. Each run is a member, and the ensemble is the state
 * that the members share. */
#ifndef TW_JOB_JOB_H
#define TW_JOB_JOB_H

#include <stdatomic.h>

#include "io/output.h"
#include "ranks/ranks.h"
#include "sim/simulation.h"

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

/* The ranks form groups of one size, in order, and a group runs one member at a time. Any ranks left over are idle. */
typedef struct tw_rank_groups {
    tw_ranks *all, *own; /* `own` is null for an idle rank, and both are for one process alone */
    int size, count;
    int size_wanted; /* what `size` would be if the grid could be cut so finely */
    int number;      /* of this rank's group; -1 if it is idle */
} tw_rank_groups;

typedef struct tw_ensemble {
    const tw_model *model;
    const tw_job *job;
    tw_options options;
    tw_input_cache inputs;
    tw_rank_groups groups;
    struct tw_io_server *server;
    tw_simulation *leader; /* the first member that started, kept for its names and its kernels; each group has one */
    int leader_number;
    uint64_t fingerprint; /* of the leader, on rank 0, if a checkpoint or an output holds it */
    tw_dataset dataset;
    tw_output **outputs;               /* on rank 0 */
    struct tw_destination *checkpoint; /* on rank 0 */
    double earlier_time;               /* of a checkpoint that was there, and that this run does not carry on from */
    tw_outcome *outcomes;
    int members;
    double *sweep_table;   /* holds the dataset's swept values */
    bool is_open_ended;    /* a host steps it, and may go past the model's own end */
    bool side_by_side;     /* each member has one thread */
    double seconds, began; /* of stepping; when the first member began */
    double cell_updates;   /* of this group's members that have ended */
    int members_done;
    double other_cell_updates; /* as the other groups last reported */
    int other_members_done;
    atomic_bool interrupted;
} tw_ensemble;

typedef struct tw_member {
    tw_ensemble *ensemble;
    tw_compiled *compiled; /* it owns this and the simulation */
    tw_simulation *sim;
    int number;
    tw_history *histories;
    tw_series *series;
    tw_array *fields;
    const double *positions; /* found at the first delivery */
    int64_t frames;          /* so far, and the time of the last */
    double frame_time;
    bool stopped; /* by a `stop` */
    tw_outcome *outcome;
    struct tw_frame_writer *frame_writer; /* null until the first frame */
} tw_member;

/* The group that runs a member. */
static inline int tw_rank_group_of(const tw_ensemble *ensemble, int member) {
    return member < ensemble->leader_number ? 0 : (member - ensemble->leader_number) % ensemble->groups.count;
}

static inline bool tw_is_sweep(const tw_ensemble *ensemble) {
    return ensemble->dataset.sweep_name != NULL;
}

/* sweep.c. The first counts the members, and starts the dataset with their values. */
tw_status tw_list_members(tw_ensemble *ensemble, tw_error *error);
bool tw_is_swept(const tw_dataset *dataset, const char *param);
/* It compiles for the ranks and with the input cache of `choices`. */
tw_status tw_member_compile(const tw_ensemble *ensemble, int number, const tw_options *options,
                            tw_compile_options choices, tw_compiled **compiled, tw_error *error);

/* member.c. Running is collective on the group, whose ranks all get the same status. */
tw_status tw_member_create(tw_member *member, tw_error *error);
void tw_member_release(tw_member *member);
tw_status tw_member_run(tw_member *member, tw_error *error);
/* Each of these queues records, which are there after the next flush. The second is for the measures that have no clock
 * of their own, and counts a frame. */
tw_status tw_member_record(tw_member *member, int measure, tw_error *error);
tw_status tw_member_record_frame(tw_member *member, tw_error *error);
tw_status tw_history_reserve(tw_history *history, int64_t count, tw_error *error);
/* Frees a list of histories, and their records. Accepts null. */
void tw_histories_free(tw_history *histories, int count);
/* The values in one record of every measure. */
int64_t tw_measures_width(const tw_simulation *sim);
/* Completes `own`, which has the fraction and the updates of one member, and shows it. */
void tw_show_progress(tw_ensemble *ensemble, tw_progress own);

/* rank_groups.c. Each is collective on all the ranks. */
tw_status tw_require_same_job(const tw_ensemble *ensemble, tw_error *error);
tw_status tw_rank_groups_form(tw_ensemble *ensemble, tw_error *error);
/* Says so if some ranks are idle. This one is not collective. */
void tw_rank_groups_note(const tw_ensemble *ensemble);
/* Gives rank 0 the outcomes and totals of all the groups. */
tw_status tw_rank_groups_merge(tw_ensemble *ensemble, tw_error *error);

/* io_server.c */
tw_status tw_io_server_create(tw_ensemble *ensemble, tw_error *error);
void tw_io_server_destroy(struct tw_io_server *server);
/* Between these two, which all ranks call, the members run. The second returns once all of them have ended. */
void tw_io_server_open(tw_ensemble *ensemble);
void tw_io_server_close(tw_ensemble *ensemble);
/* Shares progress with the other groups, and on rank 0 serves their write requests. Call it often. */
void tw_io_server_poll(tw_ensemble *ensemble);
/* Hands the member's state to the outputs, as a frame or as its finish. It is collective on the group. */
tw_status tw_deliver(tw_member *member, bool is_finish, tw_error *error);

/* files.c. Rank 0 opens the outputs and reserves the checkpoint. Every rank closes, passing the status so far. */
tw_status tw_files_open(tw_ensemble *ensemble, tw_error *error);
tw_status tw_files_close(tw_ensemble *ensemble, tw_status status, tw_error *error);
/* These use the job's `checkpoint` and `resume`, if it has them. They are collective on the group. */
tw_status tw_member_save(const tw_member *member, tw_error *error);
tw_status tw_member_resume(tw_member *member, tw_error *error);

/* dataset.c. The description lies in the leader's unit. */
tw_status tw_describe_dataset(tw_ensemble *ensemble, tw_error *error);
/* Refuses a member whose fields or measures differ in shape from the leader's. */
tw_status tw_require_same_layout(const tw_ensemble *ensemble, const tw_compiled *compiled, tw_error *error);

/* checkpoint.c. Saving and restoring are collective on the group. */
int64_t tw_checkpoint_least_bytes(const tw_simulation *sim);
/* `scheme` is the one that the run began with. */
tw_status tw_checkpoint_fingerprint(const tw_compiled *compiled, const tw_scheme *scheme, uint64_t *fingerprint,
                                    tw_error *error);
/* False if the file is no checkpoint. Otherwise it gives its time, which is infinite if it cannot be read. */
bool tw_checkpoint_peek(const char *path, double *time);
tw_status tw_checkpoint_save(const tw_member *member, const char *path, tw_error *error);
tw_status tw_checkpoint_restore(tw_member *member, const char *path, tw_error *error);

/* report.c. Sharing is collective, and gives every rank a copy of rank 0's report, if it has one. */
tw_status tw_report_create(const tw_ensemble *ensemble, tw_report **made, tw_error *error);
tw_status tw_report_share(tw_ranks *ranks, tw_report **report, tw_error *error);

#endif
