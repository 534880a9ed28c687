/* When a run is audited. In f64 that is at its start and its end. At lower precisions it is also each time that the
 * steps have grown by a quarter, but never so often that the audits would slow the run. */
#include "sim/audit/audit.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "exec/execute.h"

static bool is_narrow(const tw_simulation *sim) {
    return sim->scheme->precision != TW_F64;
}

static tw_status require_regions(tw_simulation *sim, bool of_fields, tw_error *error) {
    TW_EACH (region, sim->scheme->audits->regions) {
        double holds = 0;
        if (region->reads_fields != of_fields) continue;
        TW_TRY(tw_evaluate(sim->exec, region->routine, &holds, error));
        if (holds != 0) continue;
        const char *axis = sim->pde->axes[__builtin_ctz(region->field->axes)].name;
        return tw_fail_at(sim->compiled, error, TW_INPUT, region->at,
                          "%sthis `inside` holds at no point of '%s', so it would pin nothing. Make the region lie on "
                          "the grid and be at least a spacing wide: for a sheet at %s = a, write `abs(%s - a) < "
                          "0.501*d%s`",
                          region->is_part ? "one alternative of " : "", region->field->name, axis, axis, axis);
    }
    return TW_OK;
}

static bool judges_resolution(const tw_simulation *sim, int variable) {
    return sim->scheme->audits->fields[variable].roughness && !sim->audit->has_rough_data &&
           !sim->audit->fields[variable].is_warned;
}

static tw_status survey_field(tw_simulation *sim, int variable, bool finds_jump, tw_error *error) {
    tw_field_history *history = &sim->audit->fields[variable];
    const tw_survey *now = &history->latest, *anchor = &history->anchor;
    TW_TRY(tw_survey_value(sim, sim->scheme->variables[variable].value, finds_jump, &history->latest, error));
    history->low = fmin(history->low, now->low);
    history->high = fmax(history->high, now->high);
    double moved = fabs(now->low - anchor->low) + fabs(now->high - anchor->high) + fabs(now->mean - anchor->mean);
    if (moved > 32 * tw_gap_at(sim->scheme->precision, tw_greatest_size(history->low, history->high))) {
        history->anchor = *now;
        history->moved_at = sim->steps;
    }
    return TW_OK;
}

static tw_status begin_history(tw_simulation *sim, int variable, tw_error *error) {
    const tw_field_audit *audit = &sim->scheme->audits->fields[variable];
    tw_field_history *history = &sim->audit->fields[variable];
    bool is_suspect = audit->is_read && (audit->may_be_rough || history->is_written) && !sim->audit->has_rough_data;
    bool is_written = history->is_written;
    *history = (tw_field_history){.low = INFINITY, .high = -INFINITY};
    if (is_suspect && !audit->roughness) sim->audit->has_rough_data = true;
    if (!is_narrow(sim) && !judges_resolution(sim, variable)) return TW_OK;
    TW_TRY(survey_field(sim, variable, is_suspect, error));
    if (is_narrow(sim)) TW_TRY(tw_sample_first_leap(sim, variable, error));
    if (audit->wall_jump && !is_written) TW_TRY(tw_audit_wall_jump(sim, variable, error));
    return is_suspect && audit->roughness ? tw_audit_data(sim, variable, error) : TW_OK;
}

static bool is_field(const tw_variable *variable) {
    return variable->axes && !variable->file;
}

static void allocate(void *context) {
    tw_simulation *sim = context;
    sim->audit = TW_NEW(&sim->compiled->unit, tw_audit, 1);
    sim->audit->fields = TW_NEW(&sim->compiled->unit, tw_field_history, sim->pde->variables.count);
}

tw_status tw_audit_start(tw_simulation *sim, tw_error *error) {
    if (!sim->scheme->audits) return TW_OK;
    TW_TRY(tw_unit_try(&sim->compiled->unit, allocate, sim, error));
    sim->audit->has_rough_data = sim->scheme->audits->has_rough_data;
    TW_TRY(require_regions(sim, false, error));
    TW_EACH (field, sim->pde->variables)
        if (is_field(field)) TW_TRY(begin_history(sim, field->term->id, error));
    return is_narrow(sim) ? tw_audit_initial_range(sim, error) : TW_OK;
}

/* What the caller writes before the first step is initial data. A later write may be anything. */
void tw_audit_note_write(tw_simulation *sim, const char *field) {
    tw_audit *audit = sim->audit;
    if (!audit) return;
    audit->has_rough_data |= audit->has_stepped;
    TW_EACH (variable, sim->pde->variables) {
        audit->fields[variable->term->id].is_sampled = false;
        if (!is_field(variable) || strcmp(variable->name, field) != 0) continue;
        tw_field_history *history = &audit->fields[variable->term->id];
        history->is_written = true;
        history->faint_range = 0;
        history->ringing = 0;
        history->first_leap = (tw_drift){0};
        history->first_push = (tw_drift){0};
        history->written_at = sim->steps;
        history->advanced_at = sim->steps;
        memset(history->drifts, 0, sizeof history->drifts);
    }
}

tw_status tw_audit_save(const tw_simulation *sim, tw_audit **copy, tw_error *error) {
    size_t bytes = (size_t)sim->pde->variables.count * sizeof(tw_field_history);
    *copy = NULL;
    if (!sim->audit) return TW_OK;
    tw_audit *audit = malloc(sizeof *audit + bytes);
    if (!audit) return tw_fail_memory(error);
    *audit = *sim->audit;
    audit->fields = memcpy(audit + 1, sim->audit->fields, bytes);
    *copy = audit;
    return TW_OK;
}

/* The sampled points are not copied, so a sample that was under way is dropped if the audits have moved on since. */
void tw_audit_restore(tw_simulation *sim, const tw_audit *copy) {
    if (!copy) return;
    tw_field_history *fields = sim->audit->fields;
    bool has_moved_on = sim->audit->next_step != copy->next_step;
    *sim->audit = *copy;
    sim->audit->fields = fields;
    for (int i = 0; i < sim->pde->variables.count; i++) {
        fields[i] = copy->fields[i];
        if (has_moved_on) fields[i].is_sampled = false;
    }
}

/* By now the caller has written the fields that it means to. */
static tw_status before_first_step(tw_simulation *sim, tw_error *error) {
    TW_TRY(require_regions(sim, true, error));
    TW_EACH (field, sim->pde->variables)
        if (sim->audit->fields[field->term->id].is_written) TW_TRY(begin_history(sim, field->term->id, error));
    sim->audit->has_stepped = true;
    return TW_OK;
}

static tw_status sample_fields(tw_simulation *sim, tw_error *error) {
    tw_audit *audit = sim->audit;
    bool is_after = audit->is_sampling;
    audit->is_sampling = false;
    TW_TRY(tw_flush(sim->exec, error));
    TW_EACH (field, sim->pde->variables) {
        int variable = field->term->id;
        if (!is_field(field) || !field->updated) continue;
        if (is_after) {
            TW_TRY(tw_sample_after_step(sim, variable, error));
        } else {
            TW_TRY(survey_field(sim, variable, false, error));
            TW_TRY(tw_sample_before_step(sim, variable, error));
        }
        audit->is_sampling |= audit->fields[variable].is_sampled;
    }
    return TW_OK;
}

tw_status tw_audit_step(tw_simulation *sim, tw_error *error) {
    enum { FEWEST_STEPS = 16, MOST_STEPS = 4096, POINTS_A_STEP = 16 };
    tw_audit *audit = sim->audit;
    if (!audit || sim->steps < audit->next_step) return TW_OK;
    TW_TRY(audit->has_stepped ? sample_fields(sim, error) : before_first_step(sim, error));
    int64_t spacing = tw_max(FEWEST_STEPS, tw_min(tw_grid_points(sim->compiled) / POINTS_A_STEP, MOST_STEPS));
    audit->next_step = sim->steps + (audit->is_sampling ? 1 : tw_max(spacing, sim->steps / 4));
    if (!is_narrow(sim)) audit->next_step = INT64_MAX;
    return TW_OK;
}

tw_status tw_audit_result(tw_simulation *sim, bool is_end, tw_error *error) {
    tw_audit *audit = sim->audit;
    if (!audit || !audit->has_stepped || (!is_end && sim->steps < audit->next_review)) return TW_OK;
    audit->next_review = 2 * sim->steps;
    TW_TRY(tw_flush(sim->exec, error));
    TW_EACH (field, sim->pde->variables) {
        bool resolves = judges_resolution(sim, field->term->id);
        if (is_field(field) && field->updated && (resolves || is_narrow(sim)))
            TW_TRY(survey_field(sim, field->term->id, resolves, error));
    }
    if (is_narrow(sim) && is_end) TW_TRY(tw_audit_final_range(sim, error));
    TW_EACH (field, sim->pde->variables) {
        if (!is_field(field) || !field->updated) continue;
        if (is_narrow(sim)) TW_TRY(tw_judge_rounding(sim, field->term->id, is_end, error));
        if (judges_resolution(sim, field->term->id)) TW_TRY(tw_audit_resolution(sim, field->term->id, error));
    }
    return TW_OK;
}
