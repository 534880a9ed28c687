/* Compiling a model: its text is parsed, the scheme turns it into a program, the grid is partitioned among the ranks,
 * and the back end chooses the depth of the halos. Nothing here takes memory for the grid. */
#include "compile/compiled.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backend/distributed/distributed.h"
#include "compile/array_overrides.h"
#include "lang/axes.h"

enum { MOST_THREADS = 4096 };

typedef struct compilation {
    tw_compiled *compiled;
    const tw_model *model;
    const tw_compile_options *choices;
    tw_taken_array *arrays;
} compilation;

static tw_status load_file(void *context, const tw_input_request *request, const tw_file **file, tw_error *error) {
    compilation *c = context;
    tw_compiled *compiled = c->compiled;
    *file = tw_array_override_take(c->model, &compiled->unit, &c->arrays, request);
    return *file ? TW_OK : tw_input_cache_load(compiled->inputs, request, &compiled->unit.notes, file, error);
}

/* The first task of a routine whose result the host must wait for. */
static const tw_task *first_wait(const tw_routine *routine) {
    for (int i = 0; routine && i < routine->tasks.count; i++) {
        tw_task_kind kind = routine->tasks.items[i]->kind;
        if (kind == TW_TASK_SLICE_SUMS) return routine->tasks.items[i];
        if (kind == TW_TASK_SAMPLE || kind == TW_TASK_REDUCE || kind == TW_TASK_SOLVE) return routine->tasks.items[i];
    }
    return NULL;
}

/* Says why steps cannot be queued several at a time, which rules out temporal blocking. Null if they can. */
static const char *find_obstacle(tw_compiled *compiled) {
    const tw_scheme *scheme = compiled->scheme;
    if (scheme->integrator->kind == TW_INTEGRATOR_EMBEDDED) return "each adaptive step waits for its error estimate";
    bool defers = scheme->step->finishes_late && tw_defers_samples(compiled);
    const tw_task *wait = defers ? NULL : first_wait(scheme->step);
    if (!wait) wait = first_wait(scheme->step_size);
    if (wait)
        return tw_unit_format(&compiled->unit, "every step waits for %s on line %d", wait->label,
                              tw_unit_line(&compiled->unit, wait->at));
    TW_EACH (stop, compiled->pde->stops)
        if (tw_is(stop->every, 1) && first_wait(scheme->stops[stop - compiled->pde->stops.items]))
            return tw_unit_format(&compiled->unit,
                                  "every step waits for the `stop` on line %d (add `every 100 steps` to it)",
                                  tw_unit_line(&compiled->unit, stop->at));
    return NULL;
}

/* Whether the host waits for nothing in the routine but numbers that the tiles can gather for a test. */
static bool only_gathers(const tw_scheme *scheme, const tw_routine *routine, bool is_step) {
    TW_EACH (each, routine->tasks) {
        const tw_task *task = *each;
        if (task->exact) return false;
        if (task->kind == TW_TASK_UPDATE || task->kind == TW_TASK_WRAP || task->kind == TW_TASK_ACCEPT) continue;
        bool gathers = tw_finds_extreme(task) || (task->kind == TW_TASK_SAMPLE && !is_step);
        if (!gathers || tw_box_is_empty(&task->box)) return false;
        if (is_step && tw_reads_result_of(&routine->results, task)) return false;
        if (tw_is_awaited_in(&scheme->program, routine, task)) return false;
    }
    return true;
}

/* Across a jump that is not located, steps are often rejected, and the error that is allowed changes with each. */
static bool can_take_bands(const tw_compiled *compiled) {
    const tw_scheme *scheme = compiled->scheme;
    if (compiled->options.backward_step) return false;
    if (!compiled->options.obstacle || compiled->layout.part.ranks || first_wait(scheme->step_size)) return false;
    if (scheme->integrator->kind != TW_INTEGRATOR_EMBEDDED) {
        if (scheme->dt_varies || first_wait(scheme->step)) return false;
    } else if (scheme->rosenbrock || scheme->has_unlocated_jumps || !only_gathers(scheme, scheme->step, true)) {
        return false;
    }
    for (int i = 0; i < compiled->pde->stops.count; i++)
        if (tw_is(compiled->pde->stops.items[i].every, 1) && !only_gathers(scheme, scheme->stops[i], false))
            return false;
    return true;
}

static void list_receivers(tw_compiled *compiled) {
    TW_EACH (measure, compiled->pde->measures) {
        const tw_routine *routine = compiled->scheme->measures[measure - compiled->pde->measures.items];
        if (measure->every && routine->deferrable && first_wait(routine))
            TW_PUSH(&compiled->unit, compiled->options.receivers, routine);
    }
}

static void build_program(tw_compiled *compiled, tw_pde *pde, const tw_compile_options *choices) {
    tw_ir_level passes = compiled->backend->wants_loop_fusion ? TW_FUSED : TW_OPTIMISED;
    if (choices->passes) passes = choices->passes;
    const tw_program_maker *maker = choices->maker;
    compiled->scheme = maker ? maker->build(maker->context, pde, passes) : tw_scheme_build(pde, passes);
    compiled->options.backward_step = compiled->scheme->backward_step;
    const tw_program *program = &compiled->scheme->program;
    compiled->layout.program = program;
    memcpy(compiled->layout.halo, program->halo, sizeof program->halo);
    tw_box points = tw_pde_extent(compiled->pde, tw_pde_axes(compiled->pde), tw_pde_parity(compiled->pde));
    compiled->layout.part.partition = (tw_partition){.parts = {1, 1, 1}};
    memcpy(compiled->layout.part.partition.points, points.hi, sizeof points.hi);
    memcpy(compiled->layout.part.partition.periodic, program->domain.periodic, sizeof program->domain.periodic);
    compiled->options.step = compiled->scheme->step;
    compiled->options.obstacle = find_obstacle(compiled);
    compiled->options.receivers = (tw_engine_options){0}.receivers;
    list_receivers(compiled);
}

static const tw_node *make_param(void *context, int param, const char *name, const tw_node *value) {
    (void)param;
    const compilation *c = context;
    const tw_program_maker *maker = c->choices->maker;
    return maker ? maker->symbolic_param(maker->context, &c->compiled->graph, name, value) : value;
}

static void compile(void *context) {
    compilation *c = context;
    tw_compiled *compiled = c->compiled;
    const tw_model *model = c->model;
    tw_override *overrides = TW_NEW(&compiled->unit, tw_override, model->override_count + c->choices->extra_count + 1);
    tw_pde_input input = {.name = model->name,
                          .folder = model->folder,
                          .text = model->text,
                          .length = model->length,
                          .overrides = overrides,
                          .override_count = model->override_count,
                          .load = load_file,
                          .context = c,
                          .symbolic_param = make_param,
                          .refinement = model->refinement};
    for (int i = 0; i < model->override_count; i++) overrides[i] = model->overrides[i];
    for (int i = 0; i < c->choices->extra_count; i++) overrides[input.override_count++] = c->choices->extra[i];

    tw_pde *pde = tw_pde_parse(&compiled->graph, &input);
    compiled->pde = pde;
    tw_array_overrides_require_taken(model, &compiled->unit, c->arrays);
    build_program(compiled, pde, c->choices);
}

static tw_status take_options(tw_compiled *compiled, const tw_options *options, const tw_ranks *ranks,
                              tw_error *error) {
    TW_TRY(tw_backend_choose(options, &compiled->backend, error));
    if (options->threads < 0 || options->threads > MOST_THREADS)
        return tw_fail(error, TW_INPUT, "threads must be from 1 to %d", MOST_THREADS);
    compiled->place_on_computer = tw_ranks_neighbourhood(ranks).own;
    if (!tw_ranks_own(ranks)) compiled->unit.notes = options->notes;
    compiled->options =
        (tw_engine_options){.threads = options->threads ? options->threads : tw_ranks_neighbourhood(ranks).threads,
                            .notes = &compiled->unit.notes,
                            .device = options->device,
                            .matrix_form = options->matrix_form};
    return TW_OK;
}

static tw_status lay_out(tw_compiled *compiled, tw_ranks *ranks, int blocks, tw_error *error) {
    tw_error why;
    if (tw_grid_cut(&compiled->layout, ranks, blocks, &why) != TW_OK)
        return tw_fail_at(compiled, error, TW_INPUT, NULL, "%s", why.message);
    compiled->options.has_bands = can_take_bands(compiled);
    TW_TRY(tw_distributed_plan(&compiled->layout, &compiled->options, error));
    return compiled->backend->plan ? compiled->backend->plan(&compiled->layout, &compiled->options, error) : TW_OK;
}

tw_status tw_compile(const tw_model *model, const tw_options *options, const tw_compile_options *choices,
                     tw_compiled **made, tw_error *error) {
    tw_compiled *compiled = calloc(1, sizeof *compiled);
    *made = compiled;
    if (!compiled) return tw_fail_memory(error);
    compilation c = {.compiled = compiled, .model = model, .choices = choices ? choices : &(tw_compile_options){0}};
    tw_ranks *ranks = c.choices->ranks;
    compiled->graph.unit = &compiled->unit;
    compiled->own_inputs = tw_input_cache_for(ranks);
    compiled->inputs = c.choices->inputs ? c.choices->inputs : &compiled->own_inputs;
    TW_TRY(take_options(compiled, options ? options : &(tw_options){0}, ranks, error));
    TW_TRY(tw_unit_try(&compiled->unit, compile, &c, error));
    int blocks = ranks ? tw_ranks_count(ranks) : (int)tw_max(c.choices->planned_ranks, 1);
    return lay_out(compiled, ranks, blocks, error);
}

typedef struct recompilation {
    tw_compiled *compiled;
    tw_method method;
} recompilation;

static void recompile(void *context) {
    const recompilation *r = context;
    tw_pde *pde = tw_unit_copy(&r->compiled->unit, r->compiled->pde, sizeof *pde);
    pde->settings.terms[TW_SET_METHOD] = tw_constant(pde->graph, r->method);
    r->compiled->layout = (tw_grid){0};
    build_program(r->compiled, pde, &(tw_compile_options){0});
}

tw_status tw_compiled_change_method(tw_compiled *compiled, tw_method method, tw_ranks *ranks, tw_error *error) {
    tw_partition before = compiled->layout.part.partition;
    TW_TRY(tw_unit_try(&compiled->unit, recompile, &(recompilation){compiled, method}, error));
    TW_TRY(lay_out(compiled, ranks, tw_partition_count(&before), error));
    if (!memcmp(before.parts, compiled->layout.part.partition.parts, sizeof before.parts)) return TW_OK;
    return tw_fail(error, TW_INPUT, "the ranks would need other blocks of the grid");
}

void tw_compiled_destroy(tw_compiled *compiled) {
    if (!compiled) return;
    tw_input_cache_release(&compiled->own_inputs);
    tw_unit_release(&compiled->unit);
    free(compiled);
}

void tw_compiled_match_halos(tw_compiled *a, tw_compiled *b) {
    for (int axis = 0; axis < TW_AXES; axis++) {
        int64_t depth = tw_max(a->layout.halo[axis], b->layout.halo[axis]);
        a->layout.halo[axis] = depth;
        b->layout.halo[axis] = depth;
    }
}

int64_t tw_grid_points(const tw_compiled *compiled) {
    return tw_box_count(
        (tw_box[]){tw_pde_extent(compiled->pde, tw_pde_axes(compiled->pde), tw_pde_parity(compiled->pde))});
}

const char *tw_first_rate_at(const tw_compiled *compiled) {
    TW_EACH (action, compiled->pde->actions)
        if (action->kind == TW_ACTION_RATES) return action->at;
    return NULL;
}

tw_status tw_require_end(const tw_compiled *compiled, tw_error *error) {
    if (!compiled->scheme->has_rates || compiled->pde->settings.terms[TW_SET_UNTIL] ||
        compiled->pde->settings.terms[TW_SET_STEPS] || compiled->pde->stops.count)
        return TW_OK;
    return tw_fail_at(compiled, error, TW_INPUT, tw_first_rate_at(compiled),
                      "the run has no end: add `set until = ...`, `set steps = ...` or `stop when ...`");
}

tw_status tw_fail_at(const tw_compiled *compiled, tw_error *error, tw_status status, const char *at, const char *format,
                     ...) {
    tw_error plain;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(plain.message, sizeof plain.message, format, arguments);
    va_end(arguments);
    tw_unit_locate(&compiled->unit, at, plain.message, error);
    return status;
}

tw_phrase tw_describe_place(const tw_compiled *compiled, int variable, const int64_t index[TW_AXES]) {
    const tw_variable *field = &compiled->pde->variables.items[variable];
    tw_phrase phrase = {{0}};
    char indices[80] = "";
    for (int axis = 0; axis < compiled->pde->rank; axis++) {
        const tw_axis *along = &compiled->pde->axes[axis];
        if (!(field->axes >> axis & 1)) continue;
        size_t length = strlen(phrase.text), digits = strlen(indices);
        snprintf(phrase.text + length, sizeof phrase.text - length, "%s%s = %.6g", length ? ", " : " at ", along->name,
                 tw_axis_position(along, 2 * index[axis] + (field->parity >> axis & 1)));
        snprintf(indices + digits, sizeof indices - digits, "%s%lld", digits ? ", " : "", (long long)index[axis]);
    }
    size_t length = strlen(phrase.text);
    if (length) snprintf(phrase.text + length, sizeof phrase.text - length, " (index %s)", indices);
    return phrase;
}
