/* The choices that a model leaves open, and the combinations that it may not make. */
#include "lang/rates.h"
#include "scheme/time/courant.h"
#include "scheme/time/linearisation.h"
#include "scheme/time/projection.h"
#include "scheme/time/splitting.h"

static bool varies(tw_lowering *l, const tw_node *term) {
    return term && (tw_term_info_of(l, term)->linearity != TW_STEADY || term->traits & TW_TIMED);
}

static bool reads_inputs(tw_lowering *l, const tw_node *term) {
    tw_nodes parts = tw_collect(l->graph, &term, term != NULL, NULL);
    TW_EACH (part, parts)
        if ((*part)->op == TW_SLOT || (*part)->op == TW_TERM_VARIABLE) return true;
    return false;
}

/* Steps write such Dirichlet points although they do not change, so that an adjoint sees what they depend on. */
static bool has_derivative(tw_lowering *l, const tw_variable *field, const tw_wall *wall) {
    if (!l->pde->adjoint_slots || !field->updated) return false;
    return wall->kind == TW_WALL_HOLD || field->insides.count || reads_inputs(l, wall->a) || reads_inputs(l, wall->g);
}

static void study_boundaries(tw_lowering *l, int variable) {
    const tw_variable *field = tw_variable_of(l, variable);
    bool any = false, dirichlet_varies = false;
    for (int i = 0; i < 2 * TW_AXES; i++) {
        const tw_wall *wall = &field->walls[i / 2][i % 2];
        bool moves = varies(l, wall->a) || varies(l, wall->b) || varies(l, wall->g) || varies(l, wall->second);
        any |= moves;
        moves |= has_derivative(l, field, wall);
        dirichlet_varies |= (moves && tw_has_dirichlet_points(field, i / 2, i % 2)) ||
                            tw_may_have_dirichlet_points(field, i / 2, i % 2);
    }
    TW_EACH (inside, field->insides)
        if (field->updated && (varies(l, inside->condition) || varies(l, inside->value))) {
            any = true;
            dirichlet_varies = true;
        }
    l->boundary_varies[variable] = any;
    l->dirichlet_is_steady[variable] = !dirichlet_varies;
}

static bool is_nonlinear(tw_lowering *l, const tw_node *term) {
    return term && tw_term_info_of(l, term)->linearity == TW_NONLINEAR && tw_term_info_of(l, term)->reads_fields;
}

static bool has_steady_coefficients(tw_lowering *l, const tw_variable *variable) {
    for (int i = 0; i < 2 * TW_AXES; i++) {
        const tw_wall *wall = &variable->walls[i / 2][i % 2];
        if (varies(l, wall->a) || varies(l, wall->b) || is_nonlinear(l, wall->g) || is_nonlinear(l, wall->second))
            return false;
    }
    return tw_term_info_of(l, variable->rate)->linearity != TW_NONLINEAR;
}

static tw_method default_method(tw_lowering *l) {
    bool first_order = false, linear = true;
    TW_EACH (variable, l->pde->variables) {
        first_order |= variable->degree == 1;
        linear &= !variable->degree || has_steady_coefficients(l, variable);
    }
    if (tw_rates_are_coupled(l->pde))
        linear = false; /* The stability bound does not see those rates, so each step is tested. */
    else if (!first_order)
        return TW_LEAPFROG;
    if (tw_rates_have_transport(l)) return TW_RK3;
    return linear || l->pde->settings.terms[TW_SET_DT] ? TW_RK4 : TW_ADAPTIVE;
}

static void check_method(tw_lowering *l) {
    const tw_settings *settings = &l->pde->settings;
    const tw_integrator *method = l->scheme->integrator;
    const char *name = tw_integrator_name(method);
    bool implicit = method->kind == TW_INTEGRATOR_IMPLICIT;
    bool two_level = method->kind == TW_INTEGRATOR_TWO_LEVEL;
    bool has_dt = settings->terms[TW_SET_DT];
    TW_EACH (variable, l->pde->variables) {
        if ((implicit && variable->degree == 2) || (two_level && variable->degree == 1))
            tw_reject(l->unit, variable->rate_at, "method %s takes only %s-order equations", name,
                      implicit ? "first" : "second");
        if (variable->degree && variable->rate->traits & TW_HAS_NOISE && !method->takes_noise)
            tw_reject(l->unit, variable->rate_at, "noise() needs `set method = euler`%s",
                      has_dt ? "" : " and `set dt = ...`");
    }
    if (implicit && !has_dt) tw_reject(l->unit, settings->at[TW_SET_METHOD], "method %s needs `set dt = ...`", name);
    if (two_level && l->scheme->dt_varies)
        tw_reject(l->unit, settings->at[TW_SET_DT],
                  "leapfrog needs a constant dt; `set method = rk4` takes one that varies");
    if (two_level && tw_rates_are_coupled(l->pde))
        tw_reject(l->unit, settings->at[TW_SET_METHOD],
                  "leapfrog cannot take one variable's rate in another's equation; `set method = rk4` can");
    if ((method->is_stiff || l->scheme->is_unsplit) && l->scheme->precision != TW_F64 && l->scheme->precision != TW_F32)
        tw_reject(l->unit, settings->at[TW_SET_METHOD], "method %s needs the precision f64 or f32", name);
    tw_check_constraints(l);
    if (!has_dt) tw_require_no_lag(l);
}

/* The model must leave both the method and the step open, and have nothing that counts or goes by the step. */
static bool may_turn_stiff(tw_lowering *l) {
    const tw_node *const *settings = l->pde->settings.terms;
    if (l->pde->adjoint_slots) return false;
    if (!l->scheme->dt_is_automatic || settings[TW_SET_METHOD] || settings[TW_SET_STEPS]) return false;
    if (settings[TW_SET_UNTIL] && settings[TW_SET_UNTIL]->traits & TW_TIMED) return false;
    if (settings[TW_SET_EVERY] && settings[TW_SET_EVERY]->traits & TW_TIMED) return false;
    if (!tw_stiff_steps_can_be_long(l->pde)) return false;
    TW_EACH (action, l->pde->actions)
        if (action->kind == TW_ACTION_NEXT) return false;
    TW_EACH (variable, l->pde->variables)
        if (variable->degree == 2) return false;
    TW_EACH (measure, l->pde->measures)
        if (measure->every && measure->every->traits & TW_TIMED) return false;
    for (int i = 0; i < l->pde->stops.count; i++) {
        tw_nodes terms = tw_collect(l->graph, &l->pde->stops.items[i].term, 1, NULL);
        TW_EACH (term, terms)
            if ((*term)->op == TW_TERM_STEP) return false;
    }
    return l->scheme->precision == TW_F64 || l->scheme->precision == TW_F32;
}

static bool has_steady_jacobian(tw_lowering *l) {
    tw_nodes terms = tw_terms_behind_rates(l);
    TW_EACH (term, terms)
        if (tw_term_info_of(l, *term)->linearity == TW_NONLINEAR) return false;
    TW_EACH (target, l->rates->targets)
        if (!has_steady_coefficients(l, tw_variable_of(l, *target))) return false;
    return !l->has_diagnostics;
}

/* The unknowns that the rate of `y` reads. */
static void list_sources(tw_lowering *l, tw_unknown *y) {
    const tw_variable *variable = tw_variable_of(l, y->variable);
    tw_nodes terms = tw_collect(l->graph, &variable->rate, 1, NULL);
    bool *is_read = TW_NEW(l->unit, bool, l->count);
    TW_EACH (term, terms)
        if ((*term)->op == TW_TERM_VARIABLE) is_read[(*term)->id] = true;
    bool reads_itself = is_read[y->variable];
    is_read[y->variable] = true;
    for (int i = 0; i < l->scheme->unknowns.count; i++)
        if (is_read[l->scheme->unknowns.items[i].variable]) TW_PUSH(l->unit, y->sources, i);
    y->is_quadrature = variable->degree == 1 && !reads_itself && y->sources.count > 1;
}

static void study_rates(tw_lowering *l) {
    tw_scheme *scheme = l->scheme;
    scheme->jacobian_is_steady = has_steady_jacobian(l);
    scheme->only_rates_write = true;
    TW_EACH (action, l->pde->actions)
        TW_EACH (target, action->targets)
            if (action != l->rates && tw_variable_of(l, *target)->degree) scheme->only_rates_write = false;
    TW_EACH (target, l->rates->targets)
        for (int level = 0; level < tw_variable_of(l, *target)->degree; level++)
            TW_PUSH(l->unit, scheme->unknowns,
                    ((tw_unknown){.index = level * l->count + *target, .variable = *target}));
    TW_EACH (y, scheme->unknowns) list_sources(l, y);
}

static bool has_stencil(tw_lowering *l, const tw_action *action) {
    tw_nodes terms = tw_collect(l->graph, action->terms.items, action->terms.count, NULL);
    TW_EACH (term, terms)
        if (tw_is_difference((*term)->op)) return true;
    return false;
}

static void study_actions(tw_lowering *l) {
    bool reads_dt = false;
    TW_EACH (action, l->pde->actions) {
        if (action->kind == TW_ACTION_RATES) l->rates = action;
        if (action->kind == TW_ACTION_NEXT) l->scheme->next_has_stencil |= has_stencil(l, action);
        TW_EACH (term, action->terms) reads_dt |= ((*term)->traits & TW_TIMED) != 0;
    }
    l->scheme->has_rates = l->rates;
    l->scheme->counts_iterations = !l->rates && !reads_dt;
    tw_find_diagnostics(l);
    if (l->rates) study_rates(l);
}

void tw_make_choices(tw_lowering *l) {
    tw_scheme *scheme = l->scheme;
    const tw_settings *settings = &l->pde->settings;
    scheme->order = (int)tw_setting_or(settings, TW_SET_ORDER, 2);
    scheme->precision = (tw_type)tw_setting_or(settings, TW_SET_PRECISION, TW_F64);
    l->boundary_varies = TW_NEW(l->unit, bool, l->count);
    l->dirichlet_is_steady = TW_NEW(l->unit, bool, l->count);
    /* A fixed field whose walls vary is not steady, and may stand in other fields' conditions. */
    for (int updated = 0; updated < 2; updated++)
        for (int v = 0; v < l->count; v++) {
            if (tw_variable_of(l, v)->updated != updated) continue;
            study_boundaries(l, v);
            if (l->boundary_varies[v] && !updated) l->term_infos = (tw_table){0};
        }
    TW_EACH (param, l->pde->params)
        if (param->term->op != TW_TERM_STRING && varies(l, param->term))
            tw_reject(l->unit, param->at,
                      "a param cannot read what is updated; `scalar %s = ...` keeps its starting value", param->name);

    study_actions(l);
    scheme->dt_is_automatic = scheme->has_rates && !settings->terms[TW_SET_DT];
    scheme->method =
        !scheme->has_rates ? TW_EULER : (tw_method)tw_setting_or(settings, TW_SET_METHOD, default_method(l));
    scheme->integrator = &tw_integrators[scheme->method];
    scheme->dt_varies = tw_integrator_is(l, TW_INTEGRATOR_EMBEDDED) || varies(l, settings->terms[TW_SET_DT]);
    scheme->is_unsplit = tw_integrator_is(l, TW_INTEGRATOR_IMPLICIT) && tw_defeats_splitting(l);
    if (scheme->has_rates) check_method(l);
    scheme->dt_reads_pressure = tw_reads_pressure(l, settings->terms[TW_SET_DT]);
    scheme->may_turn_stiff = may_turn_stiff(l);
}
