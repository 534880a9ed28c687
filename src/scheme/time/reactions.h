/* The pointwise terms of the rates under `implicit` and `adi`, linearised about the start of the step.
 *
 * Let J be their Jacobian. Wherever a variable a decays, so that J_aa < 0, column a of J is taken implicitly with a
 * weight theta. The diagonal joins the variable's own solve. The rest of the column passes to the other variables just
 * what the variable lost, so a reaction conserves what it should at any step. Growth stays explicit. */
#ifndef TW_SCHEME_TIME_REACTIONS_H
#define TW_SCHEME_TIME_REACTIONS_H

#include "scheme/time/time.h"

/* What follows is by position among the rates' targets. */
typedef struct tw_reactions {
    tw_lowering *l;
    tw_insertion_point insertion; /* at the start of the step */
    int count;
    const int *targets;
    int *order;                /* in which to advance them: each after those that feed it, as far as cycles allow */
    const tw_node **damping;   /* the term 1 - theta dt J_aa, which is at least 1 */
    const tw_node **relayed;   /* the term for what it gains from the rates of variables that were eliminated */
    const tw_node **transfers; /* at [b*count + a], the term theta dt J_ba; null where a does not feed b */
} tw_reactions;

tw_reactions tw_linearise_reactions(tw_lowering *l, tw_insertion_point insertion, const tw_action *rates);

/* Whether the variable at this position feeds any other. */
bool tw_reactions_feed(const tw_reactions *reactions, int position);

/* What the variable order[turn] gains from those of earlier turns, whose new values are in `after`. It is lowered. */
const tw_node *tw_reactions_inflow(const tw_reactions *reactions, int turn, const tw_stage_state *after);

/* Fields that feed each other in a cycle, and that each need a solve, are advanced one by one and then corrected point
 * by point. The cycle's gain is the product of its dampings over its determinant, which is 1 + O(dt^2). This gives the
 * largest on the grid, as a number that can stand in a term, or the constant 1 outside a cycle. It also adds a guard
 * that keeps the gain to 2, up to which backward Euler is stable. */
const tw_node *tw_reactions_cycle_gain(const tw_reactions *reactions, int position);

/* Once all have been advanced, passes on what each should have gained from those of later turns. */
const tw_stage_state *tw_reactions_close_cycles(const tw_reactions *reactions, const tw_stage_state *after);

/* The derivatives of a term by the variables that it reads at its own point. Shifts of `own` count as that point, so
 * that a difference that is written out is no decay. */
tw_partials tw_pointwise_jacobian(tw_lowering *l, const tw_node *term, const tw_variable *own);

static inline const tw_node *tw_dt_term(tw_graph *graph) {
    return tw_node_make(graph, (tw_node){.op = TW_TERM_DT, .traits = TW_TIMED}, 0);
}

#endif
