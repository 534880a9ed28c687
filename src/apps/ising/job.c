/* Runs a scan: a lattice at each of a job's temperatures, in turn or one to a thread. It then writes the outputs. */
#include <stdlib.h>
#include <string.h>

#include "apps/ising/ising.h"
#include "apps/outputs.h"
#include "base/array.h"
#include "base/host.h"

typedef struct run {
    tw_ising_options options;
    const tw_ising_job *job;
    tw_ising_result *results;
    tw_replacement *arrays; /* one for each output, open if that is a .npy */
    tw_destinations *destinations;
    tw_watch watch;
} run;

static tw_status check_job(const tw_ising_options *options, const tw_ising_job *job, tw_error *error) {
    if (job->count < 1 || !job->temperatures) return tw_fail(error, TW_INPUT, "a job needs a temperature");
    tw_ising_options member = *options;
    for (int i = 0; i < job->count; i++) {
        member.temperature = job->temperatures[i];
        TW_TRY(tw_ising_check(&member, error));
    }
    return tw_ising_check_sweeps(job->warmup, job->sweeps, error);
}

static tw_status open_arrays(run *r, tw_error *error) {
    for (int i = 0; i < r->job->output_count; i++) {
        if (!tw_has_ending(r->job->outputs[i], ".npy")) continue;
        TW_TRY(tw_replacement_open(r->job->outputs[i], &r->arrays[i], error));
        tw_ising_begin_array(r->arrays[i].file, r->options.size, r->job->count);
    }
    return TW_OK;
}

static tw_status run_member(run *r, int index, tw_error *error) {
    const tw_ising_job *job = r->job;
    tw_ising_options options = r->options;
    options.temperature = job->temperatures[index];
    options.replica += (uint32_t)index;
    tw_ising *ising = NULL;
    TW_TRY(tw_ising_create(&options, &ising, error));
    tw_status status = tw_ising_sample(ising, job->warmup, job->sweeps, &r->watch, &r->results[index], error);
    for (int i = 0; i < job->output_count && status == TW_OK; i++) {
        if (r->arrays[i].file) status = tw_ising_add_to_array(ising, index, &r->arrays[i], error);
        if (job->count == 1 && tw_has_ending(job->outputs[i], ".png"))
            status = tw_ising_draw_lattice(ising, job->outputs[i], error);
    }
    tw_ising_destroy(ising);
    return status;
}

/* How many lattices to run side by side. One to a thread needs no barriers, and is chosen when it keeps more threads
 * busy. */
static int lattices_at_once(const run *r) {
    tw_ising_layout layout = tw_lattice_lay_out(r->options.size);
    int at_once = (int)tw_min(r->options.threads ? r->options.threads : tw_host_threads(), r->job->count);
    return tw_ising_is_on_host(&r->options) && at_once > tw_lattice_threads(&layout, r->options.threads) ? at_once : 1;
}

static tw_status run_side_by_side(run *r, int at_once, tw_error *error) {
    tw_status first = TW_OK;
    r->options.threads = 1;
#pragma omp parallel for schedule(dynamic) num_threads(at_once)
    for (int i = 0; i < r->job->count; i++) {
        tw_error own;
        tw_status status = r->watch.is_stopped ? tw_watch_end(&r->watch, &own) : run_member(r, i, &own);
        if (status == TW_OK) continue;
#pragma omp critical(tw_ising_failure)
        if (first == TW_OK) {
            first = status;
            *error = own;
        }
        r->watch.is_stopped = true;
    }
    return first;
}

static tw_status run_members(run *r, double *seconds, tw_error *error) {
    int at_once = lattices_at_once(r);
    double start = tw_seconds();
    if (at_once > 1) {
        TW_TRY(run_side_by_side(r, at_once, error));
        *seconds = tw_seconds() - start;
    }
    for (int i = 0; at_once == 1 && i < r->job->count; i++) {
        TW_TRY(run_member(r, i, error));
        *seconds += r->results[i].seconds;
    }
    return TW_OK;
}

/* What an unfinished job has found so far does not take the place of an earlier result. */
static tw_status write_summaries(const run *r, bool has_finished, tw_error *error) {
    const tw_ising_job *job = r->job;
    for (tw_destination *output = r->destinations->first; output; output = output->next) {
        bool is_table = tw_has_ending(output->path, ".csv");
        if (!is_table && !(job->count > 1 && tw_has_ending(output->path, ".png"))) continue;
        if (!has_finished) TW_TRY(tw_destination_vacate(output, error));
        TW_TRY(is_table ? tw_ising_write_table(r->results, job->count, output->path, error)
                        : tw_ising_draw_scan(&r->options, r->results, job->count, output->path, error));
    }
    return TW_OK;
}

static tw_status finish(run *r, tw_status status, tw_error *error) {
    bool has_results = false;
    for (int i = 0; i < r->job->count; i++) {
        if (r->results[i].sweeps) tw_ising_warn(&r->options.notes, r->job->warmup, &r->results[i]);
        has_results |= r->results[i].sweeps > 0;
    }
    for (int i = 0; i < r->job->output_count; i++) {
        if (r->arrays[i].file && status == TW_OK) status = tw_replacement_commit(&r->arrays[i], false, error);
        tw_replacement_abandon(&r->arrays[i]);
    }
    if (has_results) TW_TRY(write_summaries(r, status == TW_OK, error));
    return status;
}

tw_status tw_ising_run(const tw_ising_options *options, const tw_ising_job *job, tw_ising_result *results,
                       double *seconds, tw_error *error) {
    TW_TRY(check_job(options, job, error));
    run r = {.options = *options,
             .job = job,
             .results = results,
             .arrays = calloc((size_t)job->output_count + 1, sizeof *r.arrays),
             .watch = {.watcher = options->watcher,
                       .activity = "sweeping",
                       .total = job->count * ((double)job->warmup + (double)job->sweeps)}};
    if (!r.arrays) return tw_fail_memory(error);
    memset(results, 0, (size_t)job->count * sizeof *results);
    double spent = 0;
    tw_status status = tw_reserve_outputs(job->outputs, job->output_count, ".csv, .png or .npy", &options->notes,
                                          &r.destinations, error);
    if (status == TW_OK) status = open_arrays(&r, error);
    if (status == TW_OK) status = run_members(&r, &spent, error);
    status = finish(&r, status, error);
    tw_destinations_close(r.destinations, status == TW_OK);
    if (seconds) *seconds = spent;
    free(r.arrays);
    return status;
}
