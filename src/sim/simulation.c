/* A simulation's life: compiling, the initial state, and release. */
#include "sim/simulation.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backend/distributed/distributed.h"
#include "sim/audit/audit.h"
#include "compile/array_overrides.h"

enum { MOST_THREADS = 4096 };

tw_status tw_fail_at(const tw_simulation *sim, tw_error *error, tw_status status, const char *at, const char *format,
                     ...) {
    tw_error plain;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(plain.message, sizeof plain.message, format, arguments);
    va_end(arguments);
    tw_unit_locate(&sim->unit, at, plain.message, error);
    return status;
}

typedef struct compilation {
    tw_simulation *sim;
    const tw_model *model;
    const tw_variation *variation;
    tw_taken_array *stand_ins;
} compilation;

static tw_status load_file(void *context, const tw_input_request *request, const tw_file **file, tw_error *error) {
    compilation *c = context;
    tw_simulation *sim = c->sim;
    *file = tw_stand_in_take(c->model, &sim->unit, &c->stand_ins, request);
    return *file ? TW_OK : tw_shelf_load(sim->shelf, request, &sim->unit.notes, file, error);
}

static const tw_task *first_wait(const tw_routine *routine) {
    for (int i = 0; routine && i < routine->tasks.count; i++) {
        tw_task_kind kind = routine->tasks.items[i]->kind;
        if (kind == TW_TASK_SAMPLE || kind == TW_TASK_REDUCE || kind == TW_TASK_SOLVE) return routine->tasks.items[i];
    }
    return NULL;
}

/* Why steps cannot be queued several at a time. */
static const char *find_obstacle(tw_simulation *sim) {
    const tw_scheme *scheme = sim->scheme;
    if (scheme->method == TW_ADAPTIVE) return "each adaptive step waits for its error estimate";
    const tw_task *wait = first_wait(scheme->step);
    if (!wait) wait = first_wait(scheme->step_size);
    if (wait)
        return tw_unit_format(&sim->unit, "every step waits for %s on line %d", wait->label,
                              tw_unit_line(&sim->unit, wait->at));
    TW_EACH (stop, sim->pde->stops)
        if (tw_is(stop->every, 1) && first_wait(scheme->stops[stop - sim->pde->stops.items]))
            return tw_unit_format(&sim->unit,
                                  "every step waits for the `stop` on line %d (add `every 100 steps` to it)",
                                  tw_unit_line(&sim->unit, stop->at));
    return NULL;
}

static void compile(void *context) {
    compilation *c = context;
    tw_simulation *sim = c->sim;
    const tw_model *model = c->model;
    tw_override *overrides = TW_NEW(&sim->unit, tw_override, model->override_count + 1);
    tw_pde_input input = {model->name,           model->folder, model->text, model->length, overrides,
                          model->override_count, load_file,     c,           NULL};
    input.refinement = model->refinement;
    for (int i = 0; i < model->override_count; i++) overrides[i] = model->overrides[i];
    if (c->variation->extra) overrides[input.override_count++] = *c->variation->extra;

    sim->pde = tw_pde_parse(&sim->graph, &input);
    tw_stand_ins_require_taken(model, &sim->unit, c->stand_ins);
    tw_passes suitable = sim->backend->wants_loop_fusion ? TW_MERGED : TW_OPTIMISED;
    sim->scheme = tw_scheme_build(sim->pde, c->variation->passes ? c->variation->passes : suitable);
    const tw_program *program = sim->grid.program = &sim->scheme->program;
    memcpy(sim->grid.halo, program->halo, sizeof program->halo);
    tw_box points = tw_pde_extent(sim->pde, tw_pde_axes(sim->pde), tw_pde_parity(sim->pde));
    sim->grid.part.partition = (tw_partition){.parts = {1, 1, 1}};
    memcpy(sim->grid.part.partition.points, points.hi, sizeof points.hi);
    memcpy(sim->grid.part.partition.periodic, program->domain.periodic, sizeof program->domain.periodic);
    sim->options.step = sim->scheme->step;
    sim->options.obstacle = find_obstacle(sim);
    sim->slots = TW_NEW(&sim->unit, double, program->slot_count);
    sim->scratch = TW_NEW(&sim->unit, double, program->longest_formula + 1);
    sim->results = TW_NEW(&sim->unit, double, program->most_results + TW_AXES);
    sim->tasks = TW_NEW(&sim->unit, tw_task_state, program->tasks.count);
    sim->systems = TW_NEW(&sim->unit, tw_linear_system, program->system_count);
    sim->resampled = TW_NEW(&sim->unit, void *, program->buffers.count);
    int unknowns = sim->scheme->unknowns.count;
    sim->intervals =
        TW_NEW(&sim->unit, tw_interval, program->longest_formula + 3 * tw_max(program->most_results, unknowns));
    sim->variations = TW_NEW(&sim->unit, tw_variation_record, unknowns);
    sim->tried_variations = TW_NEW(&sim->unit, tw_variation_record, unknowns);
    sim->couplings = TW_NEW(&sim->unit, double, (int64_t)unknowns *unknowns);
    sim->initial_ranges = TW_NEW(&sim->unit, double, sim->pde->variables.count);
    sim->before_step.slots = TW_NEW(&sim->unit, double, sim->scheme->state_slots);
    sim->before_step.binding = TW_NEW(&sim->unit, int, program->buffers.count);
    sim->calendar.periods = TW_NEW(&sim->unit, double, 1 + sim->pde->measures.count);
}

static tw_status take_options(tw_simulation *sim, const tw_options *options, const tw_ranks *ranks, tw_error *error) {
    TW_TRY(tw_backend_choose(options, &sim->backend, error));
    if (options->threads < 0 || options->threads > MOST_THREADS)
        return tw_fail(error, TW_INPUT, "threads must be from 1 to %d", MOST_THREADS);
    sim->place_on_computer = tw_ranks_neighbourhood(ranks).own;
    if (!tw_ranks_own(ranks)) sim->unit.notes = options->notes;
    sim->options =
        (tw_engine_options){.threads = options->threads ? options->threads : tw_ranks_neighbourhood(ranks).threads,
                            .notes = &sim->unit.notes,
                            .device = options->device,
                            .matrix_form = options->matrix_form};
    return TW_OK;
}

tw_status tw_simulation_compile(const tw_model *model, const tw_options *options, const tw_variation *variation,
                                tw_simulation **simulation, tw_error *error) {
    tw_simulation *sim = *simulation = calloc(1, sizeof *sim);
    if (!sim) return tw_fail_memory(error);
    compilation c = {sim, model, variation ? variation : &(tw_variation){0}, NULL};
    tw_ranks *ranks = c.variation->ranks;
    sim->graph.unit = &sim->unit;
    sim->own_shelf = tw_shelf_for(ranks);
    sim->shelf = c.variation->shelf ? c.variation->shelf : &sim->own_shelf;
    TW_TRY(take_options(sim, options ? options : &(tw_options){0}, ranks, error));
    TW_TRY(tw_unit_try(&sim->unit, compile, &c, error));
    tw_error why;
    if (tw_grid_cut(&sim->grid, ranks, ranks ? tw_ranks_count(ranks) : (int)tw_max(c.variation->planned_ranks, 1),
                    &why) != TW_OK)
        return tw_fail_at(sim, error, TW_INPUT, NULL, "%s", why.message);
    TW_TRY(tw_shared_plan(&sim->grid, &sim->options, error));
    return sim->backend->plan ? sim->backend->plan(&sim->grid, &sim->options, error) : TW_OK;
}

static tw_status fit_files(tw_simulation *sim, tw_error *error) {
    TW_EACH (variable, sim->pde->variables)
        TW_EACH (value, sim->scheme->program.values) {
            if (!variable->file || value->form.external != &variable->file->array) continue;
            tw_box own = tw_grid_own_along(&sim->grid, &value->extent, value->form.traits);
            if (tw_box_is_empty(&own)) continue;
            TW_TRY(tw_file_fit(variable->file, &own, &sim->grid.storage[value->buffer].array,
                               &sim->resampled[value->buffer], error));
        }
    return TW_OK;
}

static tw_status require_finite_start(const tw_simulation *sim, tw_error *error) {
    TW_TRY(tw_ranks_agree(sim->grid.part.ranks, "the initial values", 0, TW_OK, error));
    TW_EACH (carried, sim->scheme->carried) {
        int64_t index[TW_AXES] = {0};
        if (carried->variable < 0) continue;
        if (carried->value < 0 ? isfinite(sim->slots[carried->slot])
                               : !tw_find_worst_of(sim, carried->value, index, true))
            continue;
        const tw_variable *variable = &sim->pde->variables.items[carried->variable];
        bool is_rate = carried->name != variable->name, has_file = carried->variable && variable[-1].file;
        return tw_fail_at(sim, error, TW_INPUT,
                          is_rate && variable->initial_rate ? variable->initial_rate_at : variable->at,
                          "the initial %s of '%s'%s%s is not finite%s%s", is_rate ? "rate" : "value", variable->name,
                          has_file ? ", from " : "", has_file ? variable[-1].name : "",
                          tw_describe_place(sim, carried->variable, index).text, tw_range_hint(sim));
    }
    return TW_OK;
}

tw_status tw_simulation_start(tw_simulation *sim, tw_error *error) {
    const tw_settings *settings = &sim->pde->settings;
    tw_error why;
    TW_TRY(tw_require_memory(sim, error));
    if (tw_grid_allocate(&sim->grid, &why) != TW_OK) return tw_fail_at(sim, error, TW_SYSTEM, NULL, "%s", why.message);
    TW_TRY(fit_files(sim, error));
    TW_TRY(tw_queue_create(sim, error));
    TW_TRY(tw_backend_reference.open(&sim->grid, &sim->options, &sim->interpreter, error));
    sim->slots[TW_SLOT_TIME] = sim->calendar.start = tw_setting_or(settings, TW_SET_START, 0);
    sim->slots[TW_SLOT_SEED] = tw_setting_or(settings, TW_SET_SEED, 0);
    if (sim->scheme->start_reads_dt) TW_TRY(tw_plan_constant_start(sim, error));

    TW_TRY(tw_execute(sim, sim->scheme->start, error));
    tw_carry_slots(sim, sim->scheme->start);
    TW_TRY(require_finite_start(sim, error));
    TW_TRY(tw_execute(sim, sim->scheme->prepare[0], error));
    TW_TRY(tw_plan_calendar(sim, error));
    TW_TRY(tw_note_initial_ranges(sim, error));
    return tw_audit_start(sim, error);
}

tw_status tw_simulation_prepare(tw_simulation *sim, int first, tw_error *error) {
    tw_forget_steady(sim);
    for (int timed = first; timed < 2; timed++) TW_TRY(tw_execute(sim, sim->scheme->prepare[timed], error));
    TW_TRY(tw_grid_spread(&sim->grid, sim->options.threads, error));
    sim->is_prepared = true;
    return TW_OK;
}

/* The ranks on one computer take its devices in turn, starting from the one that was asked for. */
static int device_of_rank(const tw_simulation *sim, tw_device_kind kind) {
    int turn = sim->place_on_computer, count = 0;
    while (turn && tw_device_describe(kind, sim->options.device + count, &(tw_device_facts){0}, NULL) == TW_OK) count++;
    return sim->options.device + (count ? turn % count : 0);
}

static tw_status open_backend(tw_simulation *sim, tw_error *error) {
    tw_device_kind kind = sim->backend->device_kind;
    if (sim->backend->has_device) TW_TRY(tw_grid_attach(&sim->grid, kind, device_of_rank(sim, kind), error));
    return sim->backend->open(&sim->grid, &sim->options, &sim->engine, error);
}

/* One rank on each computer goes first, and the others find its kernels in the cache. */
static tw_status open_in_turn(tw_simulation *sim, tw_error *error) {
    tw_ranks *ranks = sim->grid.part.ranks;
    tw_status status = TW_OK;
    for (int turn = 0; turn < 2 && status == TW_OK; turn++) {
        if ((tw_ranks_neighbourhood(ranks).own > 0) == turn) status = open_backend(sim, error);
        status = tw_ranks_agree(ranks, "the back end", 0, status, error);
    }
    if (status != TW_OK) sim->backend->close(sim->engine), sim->engine = NULL;
    return status;
}

tw_status tw_simulation_ready(tw_simulation *sim, tw_error *error) {
    if (!sim->is_prepared) TW_TRY(tw_simulation_prepare(sim, 0, error));
    if (!sim->engine) TW_TRY(open_in_turn(sim, error));
    if (!sim->are_diagnostics_stale) return TW_OK;
    TW_TRY(tw_execute(sim, sim->scheme->diagnose, error));
    sim->are_diagnostics_stale = false;
    return tw_flush(sim, error);
}

tw_status tw_simulation_create(const tw_model *model, const tw_options *options, tw_simulation **simulation,
                               tw_error *error) {
    tw_status status = tw_simulation_compile(model, options, &(tw_variation){.ranks = model->ranks}, simulation, error);
    if (status == TW_OK)
        status =
            tw_ranks_agree(model->ranks, "a new simulation", model->ranks ? tw_model_hash(model) : 0, TW_OK, error);
    if (status == TW_OK) status = tw_simulation_start(*simulation, error);
    if (status == TW_OK) status = tw_simulation_ready(*simulation, error);
    status = tw_ranks_conclude(model->ranks, status, error);
    if (status != TW_OK) tw_simulation_destroy(*simulation), *simulation = NULL;
    return status;
}

void tw_simulation_destroy(tw_simulation *sim) {
    if (!sim) return;
    if (sim->calendar.periods) { /* it was compiled */
        tw_forget_steady(sim);
        tw_queue_destroy(sim);
        sim->backend->close(sim->engine);
        tw_backend_reference.close(sim->interpreter);
        tw_grid_release(&sim->grid);
        tw_device_close(sim->grid.device);
        for (int b = 0; b < sim->grid.program->buffers.count; b++) free(sim->resampled[b]);
    }
    tw_shelf_release(&sim->own_shelf);
    tw_unit_release(&sim->unit);
    free(sim);
}
