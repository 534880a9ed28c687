/* Describes a job to its outputs, as a tw_dataset: the axes, fields, measures, settings and params of its first member.
 */
#include <math.h>
#include <string.h>

#include "job/job.h"
#include "job/positions.h"
#include "sim/fields.h"

/* The values in force, whether they were set or chosen. A setting that plays no part is left out. */
static double setting_in_force(const tw_simulation *sim, tw_setting setting) {
    const tw_settings *settings = &sim->pde->settings;
    switch (setting) {
    case TW_SET_UNTIL: return sim->schedule.until;
    case TW_SET_STEPS: return sim->schedule.steps >= 0 ? (double)sim->schedule.steps : NAN;
    case TW_SET_DT: return sim->scheme->dt_varies ? NAN : tw_simulation_dt(sim);
    case TW_SET_EVERY: return settings->terms[setting] ? sim->schedule.periods[0] : NAN;
    case TW_SET_METHOD: return sim->scheme->has_rates ? (double)sim->scheme->method : NAN;
    case TW_SET_ORDER: return sim->scheme->order;
    case TW_SET_SOLVER: return sim->scheme->program.system_count ? tw_setting_or(settings, setting, 0) : NAN;
    case TW_SET_TOLERANCE: return tw_setting_or(settings, setting, NAN);
    default: return tw_setting_or(settings, setting, 0);
    }
}

/* These are the settings that a checkpoint's fingerprint leaves out, or that it keeps for itself. */
static bool may_change(tw_setting setting) {
    return setting == TW_SET_UNTIL || setting == TW_SET_STEPS || setting == TW_SET_EVERY || setting == TW_SET_DT ||
           setting == TW_SET_SOLVER;
}

typedef struct comparison {
    tw_unit unit;
    const char *texts[2];
    uint64_t fingerprints[2];
} comparison;

static void find_fingerprints(void *context) {
    comparison *c = context;
    for (int i = 0; i < 2; i++) {
        tw_source source = tw_unit_add_source(&c->unit, "", c->texts[i], strlen(c->texts[i]));
        c->fingerprints[i] =
            tw_statements_fingerprint(&c->unit, tw_lexer_start(&c->unit, source), &(tw_override){.text = ""});
    }
}

static bool has_same_statements(const char *text, const char *other_text) {
    comparison c = {.texts = {text, other_text}};
    bool same = tw_unit_try(&c.unit, find_fingerprints, &c, NULL) == TW_OK && c.fingerprints[0] == c.fingerprints[1];
    tw_unit_release(&c.unit);
    return same;
}

/* A measure without a clock of its own is recorded with the frames. */
static tw_dataset_measure describe_measure(tw_simulation *sim, int index, int64_t *positions) {
    const tw_query *query = &sim->pde->measures.items[index];
    tw_dataset_measure measure = {.name = query->name,
                                  .length = query->term->length,
                                  .own_clock = query->every,
                                  .period = sim->schedule.periods[query->every ? 1 + index : 0],
                                  .position_axes = tw_receiver_axes(sim->compiled, query),
                                  .first_position = *positions};
    *positions += __builtin_popcount(measure.position_axes) * tw_measure_width(&measure);
    return measure;
}

static void describe_settings(tw_simulation *sim, tw_dataset *dataset) {
    TW_LIST(tw_dataset_setting) settings = {0}, params = {0};
    for (int setting = 0; setting < TW_SETTINGS; setting++) {
        const tw_setting_form *form = &tw_setting_forms[setting];
        double value = setting_in_force(sim, (tw_setting)setting);
        if (isfinite(value))
            TW_PUSH(&sim->compiled->unit, settings,
                    ((tw_dataset_setting){
                        form->name,
                        form->words ? form->words[(int)value]
                                    : tw_unit_format(&sim->compiled->unit, "%s", tw_format_number(value).text),
                        may_change((tw_setting)setting)}));
    }
    TW_EACH (param, sim->pde->params)
        if (!dataset->sweep_name || strcmp(param->name, dataset->sweep_name) != 0)
            TW_PUSH(&sim->compiled->unit, params,
                    ((tw_dataset_setting){param->name, param->text, param->term->op == TW_TERM_STRING}));
    dataset->settings = settings.items;
    dataset->setting_count = settings.count;
    dataset->params = params.items;
    dataset->param_count = params.count;
}

static void describe(void *context) {
    tw_ensemble *ensemble = context;
    tw_simulation *sim = ensemble->leader;
    tw_unit *unit = &sim->compiled->unit;
    tw_dataset *dataset = &ensemble->dataset;
    const char *slash = strrchr(ensemble->model->name, '/');
    dataset->title = slash ? slash + 1 : ensemble->model->name;
    dataset->model_text = unit->sources.items->text;
    dataset->version = tw_version();
    dataset->has_same_statements = has_same_statements;
    dataset->resumed_time = tw_simulation_time(sim);
    dataset->resumed_steps = sim->steps;
    dataset->start = sim->schedule.start;
    dataset->until = sim->schedule.until;
    dataset->rank = sim->pde->rank;
    for (int axis = 0; axis < sim->pde->rank; axis++) dataset->axes[axis] = sim->pde->axes[axis].name;
    dataset->position_count = TW_AXES;
    describe_settings(sim, dataset);

    TW_LIST(tw_dataset_field) fields = {0};
    TW_LIST(tw_dataset_measure) measures = {0};
    TW_LIST(const char *) inputs = {0};
    TW_EACH (variable, sim->pde->variables)
        if (variable->axes && !variable->file) TW_PUSH(unit, fields, tw_describe_field(sim, variable));
    for (int i = 0; i < sim->pde->measures.count; i++)
        TW_PUSH(unit, measures, describe_measure(sim, i, &dataset->position_count));
    if (ensemble->model->is_file) TW_PUSH(unit, inputs, ensemble->model->name);
    for (const tw_cached_input *file = ensemble->inputs.first; file; file = file->next)
        TW_PUSH(unit, inputs, file->path);
    dataset->fields = fields.items;
    dataset->field_count = fields.count;
    dataset->measures = measures.items;
    dataset->measure_count = measures.count;
    dataset->inputs = inputs.items;
    dataset->input_count = inputs.count;
}

tw_status tw_describe_dataset(tw_ensemble *ensemble, tw_error *error) {
    return tw_unit_try(&ensemble->leader->compiled->unit, describe, ensemble, error);
}

tw_status tw_require_same_layout(const tw_ensemble *ensemble, const tw_compiled *compiled, tw_error *error) {
    const tw_pde *first = ensemble->leader->pde, *own = compiled->pde;
    bool same = true;
    for (int axis = 0; axis < own->rank && ensemble->job->output_count; axis++)
        same &= first->axes[axis].count == own->axes[axis].count;
    for (int i = 0; i < own->measures.count; i++)
        same &= first->measures.items[i].term->length == own->measures.items[i].term->length;
    return same ? TW_OK
                : tw_fail(error, TW_INPUT,
                          "this member's grid or vectors differ in size from the first's, so they cannot share "
                          "outputs; a sweep of grid sizes needs --out none");
}
