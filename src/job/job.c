/* A job: one run or a sweep of them, into shared outputs. Small members run side by side, one a thread; large ones run
 * in turn, on all the threads. Params are arguments of the kernels, so the members share one compilation. */
#include "job/job.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "backend/launch_batch.h"
#include "base/host.h"
#include "io/ending.h"

enum { MOST_MEMBERS = 1000000, LARGEST_SIDE_BY_SIDE = 16 << 20 };

tw_status tw_member_compile(const tw_team *team, int number, const tw_options *options, tw_variation variation,
                            tw_simulation **sim, tw_error *error) {
    tw_numeral value = tw_format_number(team->job->sweep ? team->dataset.sweep_values[number] : 0);
    tw_override swept = {team->job->sweep, value.text, false};
    variation.extra = swept.name ? &swept : NULL;
    TW_TRY(tw_simulation_compile(team->model, options, &variation, sim, error));
    TW_EACH (param, (*sim)->pde->params)
        if (swept.name && !strcmp(param->name, swept.name) && param->term->op != TW_CONSTANT)
            return tw_fail_at(*sim, error, TW_INPUT, param->at, "only a number can be swept");
    return tw_require_end(*sim, error);
}

/* The members of a sweep may compile on several threads, and the job's functions are called from one at a time. */
static int watch_start(void *context, const char *activity, double fraction) {
    tw_team *team = context;
    const tw_watcher *watcher = &team->job->start_watcher;
#pragma omp critical(tw_progress)
    if (watcher->report && watcher->report(watcher->context, activity, fraction))
        atomic_store(&team->interrupted, true);
    return atomic_load(&team->interrupted);
}

static tw_status compile_member(tw_team *team, int number, tw_simulation **sim, tw_error *error) {
    tw_options options = team->options;
    if (team->side_by_side) options.threads = 1;
    if (team->leader) options.notes.write = NULL; /* one member's notes stand for all */
    TW_TRY(tw_member_compile(team, number, &options, (tw_variation){.shelf = &team->shelf, .ranks = team->crews.own},
                             sim, error));
    if (team->job->start_watcher.report) (*sim)->options.watcher = (tw_watcher){watch_start, team};
    if (team->leader && !(*sim)->options.obstacle) (*sim)->options.convoy = team->leader->options.convoy;
    return TW_OK;
}

static void end_member(tw_team *team, int number, tw_status status, const tw_error *error) {
    team->outcomes[number].status = status;
    if (status != TW_OK) team->outcomes[number].message = strdup(error->message);
    if (status == TW_SYSTEM || status == TW_INTERRUPTED)
        atomic_store(&team->interrupted, true); /* as the others would be */
#pragma omp critical(tw_progress)
    team->members_done += tw_crew_of(team, number) == team->crews.number;
}

static tw_status run_member(tw_member *member, tw_error *error) {
    tw_status status = tw_member_run(member, error);
#pragma omp critical(tw_progress)
    member->team->cell_updates += (double)member->outcome->steps_taken * (double)tw_grid_points(member->sim);
    return status;
}

static tw_status start_follower(tw_member *member, tw_error *error) {
    tw_desk_attend(member->team);
    if (atomic_load(&member->team->interrupted)) return tw_fail(error, TW_INTERRUPTED, "interrupted before it began");
    TW_TRY(compile_member(member->team, member->number, &member->sim, error));
    TW_TRY(tw_require_same_layout(member->team, member->sim, error));
    TW_TRY(tw_simulation_start(member->sim, error));
    TW_TRY(tw_simulation_ready(member->sim, error));
    return tw_member_create(member, error);
}

static tw_status run_follower(tw_member *member, tw_error *error) {
    TW_TRY(tw_ranks_conclude(member->team->crews.own, start_follower(member, error), error));
    return run_member(member, error);
}

/* Gives the seconds that it spent stepping. */
static double run_numbered(tw_team *team, tw_member *leader, int number) {
    tw_member follower = {.team = team, .number = number, .outcome = &team->outcomes[number]};
    tw_error error = {""};
    end_member(team, number, number == leader->number ? run_member(leader, &error) : run_follower(&follower, &error),
               &error);
    tw_member_release(&follower);
    tw_simulation_destroy(follower.sim);
    if (number == leader->number) tw_grid_release(&leader->sim->grid);
    return team->outcomes[number].seconds;
}

static int crew_share(const tw_team *team) {
    return (team->members + team->crews.count - 1) / team->crews.count;
}

/* Under CUDA a thread only queues its member's work, so there can be more of them than cores. */
static double run_side_by_side(tw_team *team, tw_member *leader) {
    tw_engine_options *options = &leader->sim->options;
    bool shares = leader->sim->backend->batches_members && !options->obstacle && !options->matrix_form;
    tw_convoy convoy = TW_CONVOY_INITIALIZER;
    double busiest = 0;
    options->convoy = shares ? &convoy : NULL;
#pragma omp parallel num_threads(shares ? (int)tw_min(crew_share(team), TW_CONVOY_MOST) : team->options.threads)       \
    reduction(max                                                                                                      \
              : busiest)
    {
        double own = 0;
        tw_convoy_board(&convoy);
#pragma omp barrier
#pragma omp for schedule(dynamic) nowait
        for (int number = leader->number + team->crews.number; number < team->members; number += team->crews.count)
            own += run_numbered(team, leader, number);
        tw_convoy_leave(&convoy);
        busiest = own;
    }
    options->convoy = NULL;
    return busiest;
}

static void run_share(tw_team *team, tw_member *leader) {
    if (team->crews.number > 0) tw_grid_release(&leader->sim->grid);
    if (team->side_by_side)
        team->seconds = run_side_by_side(team, leader);
    else
        for (int number = leader->number + team->crews.number; number < team->members; number += team->crews.count)
            team->seconds += run_numbered(team, leader, number);
}

static void run_members(tw_team *team, tw_member *leader) {
    team->began = tw_seconds();
    tw_desk_open(team);
    if (leader->sim) run_share(team, leader);
    tw_desk_close(team);
}

/* Checkpoints hold it, and so do the outputs whose frames a resumed run can carry on. */
static bool needs_fingerprint(const tw_job *job) {
    bool has_frames = false;
    for (int i = 0; i < job->output_count; i++)
        has_frames |= tw_has_ending(job->outputs[i], ".nc") || tw_has_ending(job->outputs[i], ".pvd");
    return job->checkpoint || job->resume || (has_frames && !job->sweep);
}

static tw_status start_leader(tw_team *team, tw_member *leader, tw_error *error) {
    const tw_job *job = team->job;
    TW_TRY(compile_member(team, leader->number, &leader->sim, error));
    tw_simulation *sim = leader->sim;
    team->options.threads = sim->options.threads;
    team->side_by_side =
        crew_share(team) > 1 && team->crews.size == 1 &&
        tw_grid_bytes(&sim->grid) <= (crew_share(team) >= sim->options.threads ? LARGEST_SIDE_BY_SIDE : 1 << 20);
    if (team->side_by_side) sim->options.threads = 1;
    if (needs_fingerprint(job) && !tw_ranks_own(team->crews.own))
        TW_TRY(tw_checkpoint_fingerprint(sim, &team->fingerprint, error));
    TW_TRY(tw_simulation_start(sim, error));
    TW_TRY(tw_member_create(leader, error));
    if (job->resume) TW_TRY(tw_checkpoint_restore(leader, job->resume, error));
    return tw_simulation_ready(sim, error);
}

/* The leader is the first member that can start. Every crew starts it, and the first crew runs it. */
static tw_status find_leader(tw_team *team, tw_member *leader) {
    for (int number = 0; number < team->members; number++) {
        tw_error error = {""};
        *leader = (tw_member){.team = team, .number = team->leader_number = number, .outcome = &team->outcomes[number]};
        team->side_by_side = false;
        tw_status status = tw_ranks_conclude(team->crews.own, start_leader(team, leader, &error), &error);
        if (status == TW_OK) team->leader = leader->sim;
        if (status == TW_OK) return TW_OK;
        end_member(team, number, status, &error);
        tw_member_release(leader);
        tw_simulation_destroy(leader->sim);
        *leader = (tw_member){0};
        if (status == TW_SYSTEM || status == TW_INTERRUPTED) break;
    }
    return team->outcomes[0].status;
}

static tw_status open_outputs(tw_team *team, const tw_member *leader, tw_error *error) {
    const tw_job *job = team->job;
    team->dataset.is_resumable = job->checkpoint || job->resume;
    team->dataset.fingerprint = team->fingerprint;
    team->dataset.naming = job->has_default_outputs ? TW_NAMED_BY_TILEWAVE : TW_NAMED_BY_USER;
    team->dataset.kept_frames = leader->frames;
    team->dataset.kept_until = leader->frame_time;
    if (team->leader) TW_TRY(tw_describe_dataset(team, error));
    TW_TRY(tw_desk_create(team, error));
    if (watch_start(team, "opening the outputs", -1))
        return tw_fail(error, TW_INTERRUPTED, "interrupted before it began");
    if (tw_ranks_own(team->crews.all)) return TW_OK;
    tw_crews_note(team);
    return tw_files_open(team, error);
}

/* The first real failure, with a note for each later one. */
static tw_status first_failure(const tw_team *team, tw_error *error) {
    tw_status status = TW_OK;
    const char *previous = "";
    for (int number = 0; number < team->members; number++) {
        const tw_outcome *outcome = &team->outcomes[number];
        if (outcome->status == TW_OK || (outcome->status == TW_INTERRUPTED && status != TW_OK)) continue;
        tw_error own;
        const char *message = outcome->message ? outcome->message : "out of memory";
        if (outcome->status == TW_SYSTEM && !strcmp(message, previous)) continue; /* an output fails them all */
        if (outcome->status == TW_SYSTEM) previous = message;
        if (team->job->sweep && team->leader)
            tw_error_set(&own, "with %s = %s: %s", team->job->sweep,
                         tw_format_number(team->dataset.sweep_values[number]).text, message);
        else
            tw_error_set(&own, "%s", message);
        if (status == TW_OK || status == TW_INTERRUPTED)
            status = tw_fail(error, outcome->status, "%s", own.message);
        else if (team->leader)
            tw_note(&team->options.notes, "%s", own.message);
    }
    return status;
}

/* The crew of the first rank on each computer goes first, and the others find its kernels in the cache. */
static tw_status start_crews(tw_team *team, tw_member *leader, tw_error *error) {
    const tw_crews *crews = &team->crews;
    int64_t goes_first = tw_ranks_neighbourhood(crews->all).own == 0;
    TW_TRY(tw_ranks_agree(crews->all, "turns", 0, TW_OK, error));
    tw_ranks_combine(crews->own, TW_WHOLE_MAX, &goes_first, 1);
    for (int turn = 0; turn < 2; turn++) {
        bool fails = crews->number >= 0 && goes_first != turn && find_leader(team, leader) != TW_OK;
        TW_TRY(tw_ranks_agree(crews->all, "leader", 0, fails ? first_failure(team, error) : TW_OK, error));
    }
    return TW_OK;
}

/* A crew that failed to start a member which another crew started has a fault of its own, which ends the job. */
static tw_status agree_on_leader(tw_team *team, tw_member *leader, tw_error *error) {
    TW_TRY(start_crews(team, leader, error));
    int64_t least = -(team->leader ? leader->number : team->members);
    tw_ranks_combine(team->crews.all, TW_WHOLE_MAX, &least, 1);
    team->leader_number = (int)-least;
    const tw_outcome *outcome = &team->outcomes[team->leader_number];
    if (outcome->status == TW_OK) return TW_OK;
    return tw_fail(error, outcome->status, "%s", outcome->message ? outcome->message : "out of memory");
}

/* Once the members have run, rank 0 speaks for all. */
static tw_status run_team(tw_team *team, tw_member *leader, tw_report **report, tw_error *error) {
    bool speaks = !tw_ranks_own(team->crews.all);
    TW_TRY(tw_crews_form(team, error));
    TW_TRY(agree_on_leader(team, leader, error));
    tw_status status = tw_ranks_agree(team->crews.all, "outputs", 0, open_outputs(team, leader, error), error);
    if (status != TW_OK) return tw_files_close(team, status, error);
    run_members(team, leader);
    status = tw_crews_merge(team, error);
    if (status == TW_OK && speaks) status = first_failure(team, error);
    status = tw_files_close(team, status, error);
    tw_error second, *next = status == TW_OK ? error : &second;
    tw_status made =
        speaks && team->outcomes[team->leader_number].has_begun ? tw_report_create(team, report, next) : TW_OK;
    tw_status shared = tw_report_share(team->crews.all, report, made == TW_OK ? next : NULL);
    return status != TW_OK ? status : made != TW_OK ? made : shared;
}

static tw_status check_sweep(const tw_job *job, tw_error *error) {
    if (!job->sweep) return TW_OK;
    if (job->sweep_count < 1 || job->sweep_count > MOST_MEMBERS)
        return tw_fail(error, TW_INPUT, "a sweep has from 1 to %d members", MOST_MEMBERS);
    if (!isfinite(job->sweep_last - job->sweep_first))
        return tw_fail(error, TW_INPUT, "a sweep's first and last values must be finite");
    if (job->checkpoint || job->resume)
        return tw_fail(error, TW_INPUT, "a sweep has no checkpoints: run a long member alone, with --set");
    return TW_OK;
}

static tw_status run_job(tw_team *team, tw_report **report, tw_error *error) {
    const tw_job *job = team->job;
    TW_TRY(tw_require_same_job(team, error));
    TW_TRY(check_sweep(job, error));
    team->members = job->sweep ? job->sweep_count : 1;
    double *values = calloc((size_t)team->members, sizeof *values);
    for (int i = 0; values && i < team->members; i++)
        values[i] =
            i && i == team->members - 1
                ? job->sweep_last
                : job->sweep_first + i * ((job->sweep_last - job->sweep_first) / (double)tw_max(team->members - 1, 1));
    team->dataset = (tw_dataset){.sweep_name = job->sweep, .member_count = team->members, .sweep_values = values};
    team->outcomes = calloc((size_t)team->members, sizeof *team->outcomes);
    team->outputs = calloc((size_t)job->output_count + 1, sizeof(tw_output *));

    tw_member leader = {0};
    tw_status status =
        values && team->outcomes && team->outputs ? run_team(team, &leader, report, error) : tw_fail_memory(error);
    tw_desk_destroy(team->desk);
    tw_member_release(&leader);
    tw_simulation_destroy(leader.sim);
    for (int i = 0; team->outcomes && i < team->members; i++)
        free(team->outcomes[i].measures), free(team->outcomes[i].message);
    free(team->outcomes);
    free(team->outputs);
    free(values);
    tw_shelf_release(&team->shelf);
    return status;
}

tw_status tw_run(const tw_model *model, const tw_options *options, const tw_job *job, tw_report **report,
                 tw_error *error) {
    tw_team team = {.model = model,
                    .job = job ? job : &(tw_job){0},
                    .options = options ? *options : (tw_options){0},
                    .crews = {.all = model->ranks}};
    if (tw_ranks_own(model->ranks)) team.options.notes.write = NULL;
    tw_report *made = NULL;
    tw_error why = {""};
    tw_status status = tw_ranks_conclude(model->ranks, run_job(&team, &made, &why), &why);
    tw_ranks_destroy(team.crews.own);
    if (report)
        *report = made;
    else
        tw_report_destroy(made);
    return status == TW_OK ? TW_OK : tw_fail(error, status, "%s", why.message);
}
