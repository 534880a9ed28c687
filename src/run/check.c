/* Looking at a model without running it: `check` and `emit`. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/host.h"
#include "ir/print.h"
#include "run/simulation.h"

static void describe_grid(const tw_simulation *sim, tw_text *text) {
    const tw_pde *pde = sim->pde;
    for (int axis = 0; axis < pde->rank; axis++) {
        const tw_axis *along = &pde->axes[axis];
        tw_text_add(text, "%-9s%s: %lld %s from %.6g, d%s = %.6g%s\n", axis ? "" : "grid", along->name,
                    (long long)along->count, along->cells ? "cells" : "points", along->start, along->name,
                    along->spacing, along->periodic ? ", periodic" : "");
    }
    tw_text_add(text, "fields  ");
    for (int i = 0; tw_simulation_field_name(sim, i); i++)
        tw_text_add(text, "%s %s", i ? "," : "", tw_simulation_field_name(sim, i));
    tw_text_add(text, "\nmethod   %s, order %d in space, %s\n",
                sim->scheme->has_rates ? tw_setting_forms[TW_SET_METHOD].words[sim->scheme->method]
                                       : "no rate equations",
                sim->scheme->order, tw_type_name(sim->scheme->precision));
}

static void describe_step(const tw_simulation *sim, tw_text *text) {
    const tw_calendar *calendar = &sim->calendar;
    tw_text_add(text, "step     dt %s %.6g", sim->scheme->dt_varies ? "varies, from" : "=", tw_simulation_dt(sim));
    bool is_explicit = !tw_method_is_implicit(sim->scheme->method);
    if (is_explicit && sim->stability.why_none)
        tw_text_add(text, "; no step is stable: %s", sim->stability.why_none);
    else if (is_explicit && isfinite(sim->stability.bound))
        tw_text_add(text, "; stable up to %.6g", sim->stability.bound);
    if (calendar->steps >= 0)
        tw_text_add(text, "; %lld step%s", (long long)calendar->steps, calendar->steps == 1 ? "" : "s");
    if (isfinite(calendar->until)) tw_text_add(text, "; until t = %.9g", calendar->until);
    tw_text_add(text, "\n");
}

/* A solver is chosen from its matrix's values. */
static tw_status describe_solvers(tw_simulation *sim, bool has_started, tw_text *text, tw_error *error) {
    TW_EACH (task, sim->scheme->step->tasks)
        TW_EACH (system, (*task)->systems) {
            if (system->is_repeat) continue;
            tw_text_add(text, "solver   %s: ", sim->pde->variables.items[(*task)->blamed.items[0]].name);
            if (!has_started) {
                tw_text_add(text, "%s\n", tw_setting_forms[TW_SET_SOLVER].words[system->solver]);
                continue;
            }
            if (!system->steady) TW_TRY(tw_preview_coefficients(sim, *task, error));
            TW_TRY(tw_system_open(sim, *task, system, error));
            const tw_solver *solver = sim->systems[system->index].solver;
            tw_text_add(text, "%s, %s%s\n", tw_setting_forms[TW_SET_SOLVER].words[tw_solver_chosen(solver)],
                        tw_solver_reason(solver),
                        system->steady ? "" : " (the matrix changes, and this is for the first step's)");
        }
    return TW_OK;
}

static void describe_memory(const tw_simulation *sim, bool has_started, tw_text *text) {
    tw_memory memory = tw_memory_needed(sim, false);
    tw_text_add(text, "memory   %.4g MB in %d arrays", memory.arrays / 1e6, sim->scheme->program.buffers.count);
    if (memory.files > 0) tw_text_add(text, ", %.4g MB in files", memory.files / 1e6);
    if (memory.solvers > 0) tw_text_add(text, ", about %.4g MB in solvers", memory.solvers / 1e6);
    if (memory.all > (double)tw_host_memory_bytes()) tw_text_add(text, ": more than this computer has");
    tw_text_add(text, "%s\n", has_started ? "" : ", so the initial state and the stable step were not computed");
}

static tw_status describe_work(tw_simulation *sim, bool has_started, tw_text *text, tw_error *error) {
    const tw_scheme *scheme = sim->scheme;
    double points = (double)tw_grid_points(sim), flops = tw_routine_flops(scheme->step);
    tw_text_add(text, "cost     %.3g operations and %.3g bytes a point a step%s", flops / points,
                tw_routine_traffic(&scheme->program, scheme->step) / points,
                scheme->program.system_count ? ", and the solves" : "");
    if (has_started && sim->calendar.steps >= 0)
        tw_text_add(text, "; %.3g GFLOP in all", flops * (double)sim->calendar.steps / 1e9);
    tw_text_add(text, "\nplan     ");
    sim->backend->describe(&sim->grid, &sim->options, text);
    tw_text_add(text, "\n");
    return describe_solvers(sim, has_started, text, error);
}

/* Choosing a step may take a trial, and a model can be checked for a device that is not there. */
static tw_status start_without_device(tw_simulation *sim, tw_error *error) {
    const tw_backend *asked = sim->backend;
    if (tw_device_kind_named(asked->name, &(tw_device_kind){0})) sim->backend = &tw_backend_reference;
    tw_status status = tw_simulation_start(sim, error);
    sim->backend->close(sim->engine);
    sim->engine = NULL;
    sim->backend = asked;
    return status;
}

static tw_status check(tw_simulation *sim, tw_text *text, tw_error *error) {
    bool fits = tw_memory_needed(sim, true).all <= (double)tw_host_memory_bytes();
    TW_TRY(tw_require_end(sim, error));
    if (fits) TW_TRY(start_without_device(sim, error));
    describe_grid(sim, text);
    if (fits) describe_step(sim, text);
    tw_text work = {0}; /* printed after the memory, which depends on the solvers that it chooses */
    tw_status status = describe_work(sim, fits, &work, error);
    describe_memory(sim, fits, text);
    tw_text_add(text, "%sstencils\n", work.data ? work.data : "");
    text->failed |= work.failed;
    free(work.data);
    if (status == TW_OK)
        tw_print_plain_routine(&sim->scheme->program, sim->scheme->step, fits ? sim->slots : NULL, text);
    return status;
}

static tw_status emit(tw_simulation *sim, tw_text *text, tw_error *error) {
    return tw_emit_c(&sim->grid, text, NULL, error);
}

static tw_status emit_cuda(tw_simulation *sim, tw_text *text, tw_error *error) {
    return tw_emit_gpu(&sim->grid, &sim->options, TW_CUDA, text, error);
}

static tw_status emit_opencl(tw_simulation *sim, tw_text *text, tw_error *error) {
    return tw_emit_gpu(&sim->grid, &sim->options, TW_OPENCL, text, error);
}

static tw_status write_about(const tw_model *model, const tw_options *options, tw_passes passes,
                             tw_status (*write)(tw_simulation *, tw_text *, tw_error *), char **written,
                             tw_error *error) {
    tw_simulation *sim = NULL;
    tw_text text = {0};
    tw_status status = tw_simulation_compile(model, options, &(tw_variation){.passes = passes}, &sim, error);
    if (status == TW_OK) status = write(sim, &text, error);
    if (status == TW_OK && text.failed) status = tw_fail_memory(error);
    tw_simulation_destroy(sim);
    if (status != TW_OK) free(text.data);
    *written = status == TW_OK ? text.data : NULL;
    return status;
}

tw_status tw_model_check(const tw_model *model, const tw_options *options, char **text, tw_error *error) {
    return write_about(model, options, 0, check, text, error);
}

tw_status tw_model_emit(const tw_model *model, const tw_options *options, const char *target, char **source,
                        tw_error *error) {
    *source = NULL;
    if (!strcmp(target, "c")) return write_about(model, options, TW_MERGED, emit, source, error);
    if (!strcmp(target, "cuda")) return write_about(model, options, TW_OPTIMISED, emit_cuda, source, error);
    if (!strcmp(target, "opencl")) return write_about(model, options, TW_OPTIMISED, emit_opencl, source, error);
    return tw_fail(error, TW_INPUT, "there is no target '%s': choose c, cuda or opencl", target);
}
