/* The choices that a model leaves open, and the combinations that it may not make. */
#include <math.h>

#include "scheme/lowering.h"

static bool varies(tw_lowering *l, const tw_node *term) {
    return term && (tw_facts_of(l, term)->linearity != TW_STEADY || term->traits & TW_TIMED);
}

static void study_walls(tw_lowering *l, int variable) {
    const tw_variable *field = tw_variable_of(l, variable);
    bool any = false, pins = false;
    for (int i = 0; i < 2 * TW_AXES; i++) {
        const tw_wall *wall = &field->walls[i / 2][i % 2];
        bool moves = varies(l, wall->a) || varies(l, wall->b) || varies(l, wall->g);
        any |= moves;
        pins |= (moves && tw_is_pinned(field, i / 2, i % 2)) || tw_may_be_pinned(field, i / 2, i % 2);
    }
    TW_EACH (inside, field->insides)
        if (field->updated && (varies(l, inside->condition) || varies(l, inside->value))) any = pins = true;
    l->walls_vary[variable] = any;
    l->rim_is_steady[variable] = !pins;
}

static bool has_steady_coefficients(tw_lowering *l, const tw_variable *variable) {
    for (int i = 0; i < 2 * TW_AXES; i++)
        if (varies(l, variable->walls[i / 2][i % 2].a) || varies(l, variable->walls[i / 2][i % 2].b)) return false;
    return tw_facts_of(l, variable->rate)->linearity != TW_NONLINEAR;
}

static tw_method default_method(tw_lowering *l) {
    bool first_order = false, linear = true;
    TW_EACH (variable, l->pde->variables) {
        first_order |= variable->degree == 1;
        linear &= !variable->degree || has_steady_coefficients(l, variable);
    }
    return !first_order ? TW_LEAPFROG : linear || l->pde->settings.terms[TW_SET_DT] ? TW_RK4 : TW_ADAPTIVE;
}

static void check_method(tw_lowering *l) {
    const tw_settings *settings = &l->pde->settings;
    tw_method method = l->scheme->method;
    const char *name = tw_setting_forms[TW_SET_METHOD].words[method];
    bool implicit = method == TW_ADI || method == TW_IMPLICIT, has_dt = settings->terms[TW_SET_DT];
    TW_EACH (variable, l->pde->variables) {
        if (variable->degree == (implicit ? 2 : method == TW_LEAPFROG ? 1 : -1))
            tw_reject(l->unit, variable->rate_at, "method %s takes only %s-order equations", name,
                      implicit ? "first" : "second");
        if (variable->degree && variable->rate->traits & TW_HAS_NOISE && method != TW_EULER)
            tw_reject(l->unit, variable->rate_at, "noise() needs `set method = euler`%s",
                      has_dt ? "" : " and `set dt = ...`");
    }
    if (implicit && !has_dt) tw_reject(l->unit, settings->at[TW_SET_METHOD], "method %s needs `set dt = ...`", name);
    if (method == TW_LEAPFROG && l->scheme->dt_varies)
        tw_reject(l->unit, settings->at[TW_SET_DT],
                  "leapfrog needs a constant dt; `set method = rk4` takes one that varies");
    TW_EACH (action, l->pde->actions)
        TW_EACH (term, action->terms)
            if (!has_dt && (*term)->traits & TW_TIMED)
                tw_reject(
                    l->unit, action->at,
                    "the result would depend on the automatic step, since the equations read dt: add `set dt = ...`");
}

static tw_nodes terms_that_drive(tw_lowering *l) {
    tw_nodes terms = {0};
    TW_EACH (action, l->pde->actions)
        TW_EACH (term, action->terms) TW_PUSH(l->unit, terms, *term);
    TW_EACH (field, l->pde->variables) {
        for (int i = 0; i < 2 * TW_AXES; i++) {
            const tw_wall *wall = &field->walls[i / 2][i % 2];
            if (wall->g) TW_PUSH(l->unit, terms, tw_literal(l->graph, TW_WHERE, wall->a, wall->b, wall->g));
        }
        TW_EACH (inside, field->insides)
            TW_PUSH(l->unit, terms, tw_literal(l->graph, TW_AND, inside->condition, inside->value, NULL));
    }
    return tw_collect(l->graph, terms.items, terms.count, NULL);
}

/* At rest there is no error, so adaptive steps grow until they can miss a pulse altogether. They therefore land on each
 * time that the model names, as in `t > 5` or `exp(-(t - 5)^2)`. */
const tw_node *tw_time_to_next_event(tw_lowering *l) {
    enum { MOST_EVENTS = 1000 };
    tw_graph *graph = l->graph;
    tw_nodes terms = terms_that_drive(l);
    const tw_node *least = NULL;
    int events = 0;
    TW_EACH (each, terms) {
        const tw_node *term = *each;
        if (term->op != TW_SUBTRACT && term->op != TW_LESS && term->op != TW_LESS_EQUAL) continue;
        int side = term->args[1]->op == TW_TERM_TIME;
        const tw_node *time = term->args[side], *event = term->args[!side];
        if (time->op != TW_TERM_TIME || event->op != TW_CONSTANT || ++events > MOST_EVENTS) continue;
        const tw_node *ahead = tw_compare(graph, TW_LESS, time, event->value - 1e-12 * fabs(event->value));
        const tw_node *wait = tw_where(graph, ahead, tw_subtract(graph, event, time), tw_constant(graph, INFINITY));
        least = least ? tw_binary(graph, TW_MIN, least, wait) : wait;
    }
    return least;
}

void tw_make_choices(tw_lowering *l) {
    tw_scheme *scheme = l->scheme;
    const tw_settings *settings = &l->pde->settings;
    scheme->order = (int)tw_setting_or(settings, TW_SET_ORDER, 2);
    scheme->precision = (tw_type)tw_setting_or(settings, TW_SET_PRECISION, TW_F64);
    l->walls_vary = TW_NEW(l->unit, bool, l->count);
    l->rim_is_steady = TW_NEW(l->unit, bool, l->count);
    /* A fixed field whose walls vary is not steady, and may stand in other fields' conditions. */
    for (int updated = 0; updated < 2; updated++)
        for (int v = 0; v < l->count; v++) {
            if (tw_variable_of(l, v)->updated != updated) continue;
            study_walls(l, v);
            if (l->walls_vary[v] && !updated) l->facts = (tw_table){0};
            scheme->has_rates |= tw_variable_of(l, v)->degree > 0;
        }
    TW_EACH (param, l->pde->params)
        if (param->term->op != TW_TERM_STRING && varies(l, param->term))
            tw_reject(l->unit, param->at,
                      "a param cannot read what is updated; `scalar %s = ...` keeps its starting value", param->name);

    scheme->method =
        !scheme->has_rates ? TW_EULER : (tw_method)tw_setting_or(settings, TW_SET_METHOD, default_method(l));
    scheme->dt_varies = scheme->method == TW_ADAPTIVE || varies(l, settings->terms[TW_SET_DT]);
    if (scheme->has_rates) check_method(l);
}
