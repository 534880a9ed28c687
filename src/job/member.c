/* Running one member of a job. Hooks in the time loop record measures, write frames, show progress and save
 * checkpoints. At the end, the last records are made and the model's expectations are checked. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/host.h"
#include "exec/execute.h"
#include "job/frame_writer.h"
#include "sim/queries.h"
#include "sim/time_loop.h"

/* The state of the hooks. Clock 0 is that of the frames, and then each measure has its own. */
typedef struct member_run {
    tw_member *member;
    tw_simulation *sim;
    int clocks;
    double *ticks;                              /* the time of the next of each; infinite if there is none */
    double resumed, polled, saved, saving_time; /* wall-clock times */
    int64_t first_step, flushes;
    /* A group of several ranks decides together, at one flush in `stride`. */
    int64_t stride;
    double served_at;
    bool is_interrupted;
} member_run;

tw_status tw_history_reserve(tw_history *history, int64_t count, tw_error *error) {
    if (count <= history->capacity) return TW_OK;
    int64_t capacity = tw_max(count, 2 * history->capacity);
    double *times = realloc(history->times, (size_t)capacity * sizeof *times);
    if (times) history->times = times;
    double *values = realloc(history->values, (size_t)(capacity * history->width) * sizeof *values);
    if (values) history->values = values;
    if (!times || !values) return tw_fail_memory(error);
    history->capacity = capacity;
    return TW_OK;
}

void tw_histories_free(tw_history *histories, int count) {
    for (int i = 0; histories && i < count; i++) {
        free(histories[i].times);
        free(histories[i].values);
    }
    free(histories);
}

int64_t tw_measures_width(const tw_simulation *sim) {
    int64_t width = 0;
    TW_EACH (measure, sim->pde->measures) width += tw_max(measure->term->length, 1);
    return width;
}

tw_status tw_member_create(tw_member *member, tw_error *error) {
    const tw_pde *pde = member->sim->pde;
    member->histories = calloc((size_t)pde->measures.count + 1, sizeof *member->histories);
    member->series = calloc((size_t)pde->measures.count + 1, sizeof *member->series);
    member->fields = calloc((size_t)pde->shown.count + 1, sizeof *member->fields);
    if (!member->histories || !member->series || !member->fields) return tw_fail_memory(error);
    for (int i = 0; i < pde->measures.count; i++)
        member->histories[i].width = tw_max(pde->measures.items[i].term->length, 1);
    return TW_OK;
}

void tw_member_release(tw_member *member) {
    if (member->histories) tw_histories_free(member->histories, member->sim->pde->measures.count);
    free(member->series);
    free(member->fields);
    tw_simulation_destroy(member->sim);
    tw_compiled_destroy(member->compiled);
}

tw_status tw_member_record(tw_member *member, int measure, tw_error *error) {
    tw_history *history = &member->histories[measure];
    tw_simulation *sim = member->sim;
    if (sim->scheme->measure_reads_pressure[measure]) TW_TRY(tw_simulation_ready(sim, error));
    TW_TRY(tw_history_reserve(history, history->count + 1, error));
    history->times[history->count] = tw_simulation_time(sim);
    TW_TRY(tw_evaluate_later(sim->exec, sim->scheme->measures[measure], &history->values,
                             history->count * history->width, error));
    history->count++;
    return TW_OK;
}

tw_status tw_member_record_frame(tw_member *member, tw_error *error) {
    TW_TRY(tw_simulation_ready(member->sim, error));
    TW_EACH (measure, member->sim->pde->measures)
        if (!measure->every) TW_TRY(tw_member_record(member, (int)(measure - member->sim->pde->measures.items), error));
    TW_TRY(tw_flush(member->sim->exec, error));
    member->frames++;
    member->frame_time = tw_simulation_time(member->sim);
    return TW_OK;
}

static tw_status write_frame(tw_member *member, tw_error *error) {
    TW_TRY(tw_member_record_frame(member, error));
    return tw_deliver(member, false, error);
}

/* Flushes, and adds the wall-clock time since stepping resumed to the member's total. */
static tw_status pause_stepping(member_run *run, tw_error *error) {
    tw_status status = tw_flush(run->sim->exec, error);
    run->member->outcome->seconds += tw_seconds() - run->resumed;
    run->resumed = tw_seconds();
    return status;
}

/* Makes the records and the frame that are due. */
static tw_status serve_clocks(void *context, tw_error *error) {
    member_run *run = context;
    tw_simulation *sim = run->sim;
    for (int clock = run->clocks - 1; clock >= 0; clock--) { /* measures first, so that a frame has their records */
        double period = sim->schedule.periods[clock];
        if (!tw_has_reached(sim, run->ticks[clock])) continue;
        run->ticks[clock] = tw_next_tick(sim, period);
        if (clock) {
            TW_TRY(tw_member_record(run->member, clock - 1, error));
            continue;
        }
        TW_TRY(pause_stepping(run, error));
        tw_status status = write_frame(run->member, error);
        run->resumed = tw_seconds();
        return status;
    }
    return TW_OK;
}

static bool is_complete(const tw_member *member) {
    return member->stopped || tw_has_ended(member->sim);
}

void tw_show_progress(tw_ensemble *ensemble, tw_progress own) {
    if (!ensemble->job->progress) return;
#pragma omp critical(tw_progress)
    {
        own.members = ensemble->members;
        own.members_done = (int)tw_min(ensemble->members_done + ensemble->other_members_done, ensemble->members - 1);
        own.cell_updates += ensemble->cell_updates + ensemble->other_cell_updates;
        if (ensemble->members > 1) {
            own.fraction = (own.members_done + fmax(own.fraction, 0)) / ensemble->members;
            own.seconds = tw_seconds() - ensemble->began;
        }
        if (ensemble->job->progress(ensemble->job->context, &own)) atomic_store(&ensemble->interrupted, true);
    }
}

static void show_progress(const member_run *run, double now) {
    const tw_simulation *sim = run->sim;
    const tw_schedule *schedule = &sim->schedule;
    double own = schedule->steps >= 0 ? (double)sim->steps / (double)tw_max(schedule->steps, 1) : -1;
    if (isfinite(schedule->until))
        own = (tw_simulation_time(sim) - schedule->start) / (schedule->until - schedule->start);
    tw_show_progress(
        run->member->ensemble,
        (tw_progress){.fraction = own,
                      .steps = sim->steps,
                      .time = tw_simulation_time(sim),
                      .cell_updates = (double)(sim->steps - run->first_step) * (double)tw_grid_points(sim->compiled),
                      .seconds = run->member->outcome->seconds + now - run->resumed});
}

static bool is_interrupted(const member_run *run) {
    const tw_ensemble *ensemble = run->member->ensemble;
    return ensemble->groups.size > 1 ? run->is_interrupted : atomic_load(&ensemble->interrupted);
}

/* If one rank is interrupted or wants a checkpoint, all do. Deciding takes an allreduce, so when flushes are quick it
 * is done only once in several of them. */
static tw_status decide_together(member_run *run, double now, bool *saves, tw_error *error) {
    enum { LONGEST_STRIDE = 64 };
    enum { INTERRUPTS, SAVES, IS_LATE, IS_VERY_LATE };
    const tw_ensemble *ensemble = run->member->ensemble;
    int64_t wishes[] = {atomic_load(&ensemble->interrupted), *saves, now - run->served_at > 1e-3,
                        now - run->served_at > 4e-3};
    TW_TRY(tw_ranks_agree(ensemble->groups.own, "attend", (uint64_t)run->sim->steps, TW_OK, error));
    tw_ranks_allreduce(ensemble->groups.own, TW_ALLREDUCE_INT_MAX, wishes, TW_COUNT(wishes));
    run->is_interrupted = wishes[INTERRUPTS];
    *saves = wishes[SAVES];
    run->served_at = now;
    if (wishes[IS_VERY_LATE])
        run->stride = 1;
    else if (!wishes[IS_LATE])
        run->stride = tw_min(2 * run->stride, LONGEST_STRIDE);
    return TW_OK;
}

/* A checkpoint that takes long is saved less often, so that it costs a tenth of the run at most. */
static tw_status do_periodic_work(member_run *run, tw_error *error) {
    tw_ensemble *ensemble = run->member->ensemble;
    const tw_job *job = ensemble->job;
    double now = tw_seconds();
    run->flushes = run->sim->exec->queue.flushes;
    if (now - run->polled > 0.02) {
        run->polled = now;
        show_progress(run, now);
    }
    tw_io_server_poll(ensemble);
    bool saves = job->checkpoint && now - run->saved >= fmax(job->checkpoint_seconds > 0 ? job->checkpoint_seconds : 60,
                                                             10 * run->saving_time);
    if (ensemble->groups.size > 1) TW_TRY(decide_together(run, now, &saves, error));
    if (!saves) return TW_OK;
    TW_TRY(pause_stepping(run, error));
    tw_status status = tw_member_save(run->member, error);
    run->saving_time = tw_seconds() - run->resumed;
    run->saved = run->resumed = tw_seconds();
    return status;
}

static tw_status before_step(void *context, double *limit, bool *pauses, tw_error *error) {
    (void)error;
    const member_run *run = context;
    *pauses = is_interrupted(run);
    for (int clock = 0; clock < run->clocks; clock++) *limit = fmin(*limit, run->ticks[clock]);
    return TW_OK;
}

static tw_status after_flush(void *context, tw_error *error) {
    member_run *run = context;
    return run->sim->exec->queue.flushes - run->flushes >= run->stride ? do_periodic_work(run, error) : TW_OK;
}

static tw_status step_to_end(member_run *run, tw_error *error) {
    tw_simulation *sim = run->sim;
    for (int clock = 0; clock < run->clocks; clock++)
        run->ticks[clock] = tw_next_tick(sim, sim->schedule.periods[clock]);
    tw_time_loop time_loop = {.end = tw_scheduled_end(sim),
                              .stopped = &run->member->stopped,
                              .records_measures = true,
                              .context = run,
                              .before_step = before_step,
                              .after_step = serve_clocks,
                              .after_flush = after_flush};
    return tw_run_time_loop(sim, &time_loop, error);
}

/* Records whatever has no record of the present time. */
static tw_status record_all(tw_member *member, bool frame_again, tw_error *error) {
    double time = tw_simulation_time(member->sim);
    for (int i = 0; i < member->sim->pde->measures.count; i++) {
        const tw_history *history = &member->histories[i];
        if (member->sim->pde->measures.items[i].every &&
            (!history->count || history->times[history->count - 1] != time))
            TW_TRY(tw_member_record(member, i, error));
    }
    if (!member->frames || member->frame_time != time) return write_frame(member, error);
    TW_TRY(tw_flush(member->sim->exec, error));
    return frame_again ? tw_deliver(member, false, error) : TW_OK;
}

static void keep_outcome(const member_run *run) {
    const tw_member *member = run->member;
    tw_outcome *outcome = member->outcome;
    outcome->steps = run->sim->steps;
    outcome->steps_taken = run->sim->steps - run->first_step;
    outcome->time = tw_simulation_time(run->sim);
    outcome->dt = tw_simulation_dt(run->sim);
    double *value = outcome->measures;
    for (const tw_history *history = member->histories; history < member->histories + run->sim->pde->measures.count;
         history++) {
        if (history->count && history->times[history->count - 1] == outcome->time)
            memcpy(value, history->values + (history->count - 1) * history->width,
                   (size_t)history->width * sizeof *value);
        value += history->width;
    }
}

/* Work goes on after a failure here, to save what it can, so all the ranks of the group must first learn of it. */
static tw_status settle(const member_run *run, tw_status status, tw_error *error) {
    return tw_ranks_conclude(run->member->ensemble->groups.own, status, error);
}

/* The last checkpoint comes before the closing records, which an unbroken run would not have made there. */
static tw_status run_loop(member_run *run, tw_error *error) {
    tw_member *member = run->member;
    const char *checkpoint = member->ensemble->job->checkpoint;
    bool is_resumed = member->frames > 0;
    tw_error second;
    if (!is_resumed) TW_TRY(settle(run, record_all(member, false, error), error));
    member->outcome->has_begun = true;
    run->resumed = run->saved = tw_seconds();
    tw_status status = settle(run, step_to_end(run, error), error);
    tw_error *next = status == TW_OK ? error : &second;
    tw_status paused = settle(run, pause_stepping(run, next), next);
    TW_TRY(status == TW_OK ? paused : status);
    tw_status saved = checkpoint ? settle(run, tw_member_save(member, error), error) : TW_OK;
    next = saved == TW_OK ? error : &second;
    status = settle(run, record_all(member, is_resumed && run->sim->steps == run->first_step, next), next);
    return saved == TW_OK ? status : saved;
}

/* The first record at which an element of a measure is NaN, or -1. It may begin as NaN, as a ratio does that is 0/0
 * until something has happened. */
static int64_t find_nan(const tw_history *history) {
    for (int64_t element = 0; element < history->width; element++) {
        bool has_had_value = false;
        for (int64_t i = 0; i < history->count; i++) {
            bool is_nan = isnan(history->values[i * history->width + element]);
            if (is_nan && (has_had_value || i + 1 == history->count)) return i;
            has_had_value |= !is_nan;
        }
    }
    return -1;
}

static tw_status require_numbers(const tw_member *member, tw_error *error) {
    for (int i = 0; i < member->sim->pde->measures.count; i++) {
        const tw_query *measure = &member->sim->pde->measures.items[i];
        int64_t record = find_nan(&member->histories[i]);
        if (record >= 0)
            return tw_fail_at(member->sim->compiled, error, TW_DIVERGED, measure->at,
                              "the measure '%s' is NaN at t = %.9g. Look for 0/0, or sqrt or log of a negative number, "
                              "and guard it with where(...)",
                              measure->name, member->histories[i].times[record]);
    }
    return TW_OK;
}

tw_status tw_member_run(tw_member *member, tw_error *error) {
    tw_simulation *sim = member->sim;
    member_run run = {
        .member = member, .sim = sim, .clocks = 1 + sim->pde->measures.count, .first_step = sim->steps, .stride = 1};
    int64_t width = tw_measures_width(sim);
    double *measures = malloc(((size_t)width + 1) * sizeof *measures);
    member->outcome->measures = measures;
    for (int64_t i = 0; measures && i < width; i++) measures[i] = NAN;
    run.ticks = calloc((size_t)run.clocks, sizeof *run.ticks);
    tw_status status = settle(&run, run.ticks && measures ? TW_OK : tw_fail_memory(error), error);
    if (status == TW_OK && run.ticks && measures) {
        status = run_loop(&run, error);
        keep_outcome(&run);
    }
    free(run.ticks);
    tw_frame_writer_destroy(member->frame_writer);
    member->frame_writer = NULL;
    tw_error second, *next = status == TW_OK ? error : &second;
    tw_status finished = settle(&run, member->frames ? tw_deliver(member, true, next) : TW_OK, next);
    if (status == TW_DIVERGED && require_numbers(member, &second) != TW_OK)
        tw_note(&sim->compiled->unit.notes, "%s", second.message);
    TW_TRY(status == TW_OK ? finished : status);
    if (!is_complete(member))
        return tw_fail(error, TW_INTERRUPTED, "interrupted after step %lld, at t = %.9g", (long long)sim->steps,
                       tw_simulation_time(sim));
    TW_TRY(settle(&run, tw_check_last_steps(sim, true, error), error));
    TW_TRY(require_numbers(member, error));
    return settle(&run, tw_check_expectations(sim, error), error);
}
