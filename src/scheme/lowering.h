/* What the parts of the scheme share.
 *
 * A term is lowered for all the points of a loop at once. With loop index i, the place where the term is wanted has
 * position 2i + q along each axis, counted in half spacings from the axis's start. Shifts and differences change q; a
 * field is loaded where q has its parity, and interpolated elsewhere. */
#ifndef TW_SCHEME_LOWERING_H
#define TW_SCHEME_LOWERING_H

#include "ir/builder.h"
#include "ir/calculus.h"
#include "scheme/scheme.h"

typedef struct tw_offset {
    int64_t q[TW_AXES];
} tw_offset;

/* A variable's present contents: a field's value, or a scalar's node. */
typedef struct tw_binding {
    int64_t value;
    const tw_node *scalar, *wall_time;
} tw_binding;

/* The state at one point of a routine. Interned, so it is never changed. After the variables come their companions:
 * the rate, or under leapfrog the older level, of each with a second-order equation. */
typedef struct tw_moment {
    const tw_node *time;
    const struct tw_moment *previous; /* null stands for itself */
    tw_binding bindings[];
} tw_moment;

/* A wall can be stiff if it is a Robin condition on a point, or follows a scalar. */
typedef enum tw_inlining { TW_INLINE_NONE, TW_INLINE_STIFF, TW_INLINE_ALL } tw_inlining;

/* The loop that a term is lowered for. Interned, and free of padding. */
typedef struct tw_site {
    tw_place place;
    tw_box box;
    const tw_moment *unknown; /* where terms with TW_UNKNOWN are read from */
    unsigned parity;          /* of the loop's own points */
    tw_inlining inlining;     /* which of the unknown's ghosts are replaced by their formulas */
    short gridless;           /* the result is one number */
    short lenient;            /* ghosts need no conditions */
    unsigned differentiated;  /* the axes along which even a fixed field needs them */
} tw_site;

/* How a term depends on the variables that have rate equations. */
typedef enum tw_linearity { TW_STEADY, TW_SOURCE, TW_LINEAR, TW_NONLINEAR } tw_linearity;

typedef struct tw_facts {
    unsigned natural[2]; /* by parity, the axes along which it is natural there */
    unsigned stored[2];  /* by parity, the axes along which one of its fields is stored there */
    unsigned flux_walls; /* bit 2*axis + side: it holds d(u,x) for a u that is updated on that wall */
    /* Likewise by wall: it reads the value, or the slope across the wall, of an updated field that has a Dirichlet
     * condition half a spacing from its points; or it reads an updated field in any other way. */
    unsigned dirichlet_values, dirichlet_slopes, other_values;
    bool is_curved;     /* it is not linear in the values of updated fields */
    bool reads_fields;  /* updated ones */
    bool reads_scalars; /* likewise */
    int newest_variable;
    tw_linearity linearity;
} tw_facts;

typedef struct tw_lowering {
    tw_builder builder;
    tw_unit *unit;
    tw_graph *graph;
    const tw_pde *pde;
    tw_scheme *scheme;
    int count;                /* of variables */
    const tw_node *time, *dt; /* the start and the length of the step that is being lowered */
    const tw_node *step, *lag;
    const tw_action *rates;         /* null if the model has no rate equations */
    const tw_action **diagnosed_by; /* by variable: the solve that makes it a diagnostic field, or null */
    bool has_diagnostics;
    tw_table stage_systems; /* by diagnostic field: its first solve, which later stages repeat */
    bool *walls_vary;       /* by variable: in time, `inside` included */
    bool *rim_is_steady;    /* by variable: its pinned points never change, so steps need not write them */
    tw_table facts, lowered, sites, moments, reductions;
} tw_lowering;

static inline const tw_variable *tw_variable_of(const tw_lowering *l, int variable) {
    return &l->pde->variables.items[variable];
}

typedef struct tw_step_span {
    const tw_node *time, *dt;
} tw_step_span;

/* Has what follows lowered for another step, and gives the one that it was for until now. */
static inline tw_step_span tw_set_span(tw_lowering *l, tw_step_span span) {
    tw_step_span old = {l->time, l->dt};
    l->time = span.time;
    l->dt = span.dt;
    return old;
}

/* Whether a term's operation reads the neighbours of a point. */
static inline bool tw_is_difference(int op) {
    return op == TW_TERM_SHIFT || op == TW_TERM_DERIVATIVE || op == TW_TERM_LAPLACE || op == TW_TERM_ADVECT;
}

static inline tw_offset tw_moved(tw_offset at, int axis, int64_t halves) {
    at.q[axis] += halves;
    return at;
}

static inline tw_offset tw_own_points(unsigned parity) {
    return (tw_offset){{parity & 1, parity >> 1 & 1, parity >> 2 & 1}};
}

/* scheme.c */
/* Builds the plain program, which is ready for the passes. */
tw_lowering *tw_lower_model(const tw_pde *pde, tw_passes passes);

/* choices.c */
void tw_make_choices(tw_lowering *l);

/* coupling.c */
/* A name for the term, if its value depends on how time is cut into steps. Otherwise null. */
const char *tw_stepwise_name(const tw_node *term);
void tw_find_diagnostics(tw_lowering *l);
/* Refuses coupling that lags behind the stages. It is for a model that gives no dt. */
void tw_require_no_lag(tw_lowering *l);
/* Every term and subterm that the rates depend on: through boundary conditions, regions and diagnostic fields too. */
tw_nodes tw_terms_behind_rates(tw_lowering *l);
bool tw_is_diagnostic(const tw_lowering *l, const tw_action *action);
bool tw_reads_diagnostics(tw_lowering *l, const tw_action *action);
bool tw_feeds_diagnostics(tw_lowering *l, const tw_action *action);
/* Solves for the diagnostic fields, with the rest of the state taken to be at `time`. */
const tw_moment *tw_diagnose(tw_lowering *l, tw_place place, const tw_node *time);

/* moment.c */
tw_moment *tw_moment_draft(tw_lowering *l, const tw_moment *from);
const tw_moment *tw_moment_fix(tw_lowering *l, const tw_moment *draft);
const tw_moment *tw_moment_at(tw_lowering *l, const tw_moment *moment, const tw_node *time); /* walls too */
const tw_moment *tw_moment_with(tw_lowering *l, const tw_moment *moment, int index, tw_binding binding);
const tw_site *tw_site_fix(tw_lowering *l, tw_site site);
const tw_site *tw_site_for(tw_lowering *l, tw_place place, const tw_box *box, unsigned parity);
const tw_site *tw_site_part(tw_lowering *l, const tw_site *site, int axis, int64_t lo, int64_t hi);
const tw_site *tw_site_at(tw_lowering *l, const tw_site *site, const tw_moment *moment);
/* `special` where the loop index along the axis is `index`, else `usual`. */
const tw_node *tw_except_at(tw_lowering *l, const tw_site *site, int axis, int64_t index, const tw_node *special,
                            const tw_node *usual);

/* facts.c */
bool tw_is_linear_operation(int op); /* in all its arguments together */
const tw_facts *tw_facts_of(tw_lowering *l, const tw_node *term);
bool tw_reads(tw_lowering *l, const tw_node *term, const tw_node *variable);
bool tw_wall_reads_scalars(tw_lowering *l, const tw_wall *wall); /* updated ones */
/* The parity of the term's fields, or that of unstaggered points if they differ or it has none. */
unsigned tw_home_parity(tw_lowering *l, const tw_node *term);

/* lower.c */
const tw_node *tw_lower(tw_lowering *l, const tw_site *site, const tw_node *term, tw_offset at);
const tw_node *tw_lower_number(tw_lowering *l, tw_place place, const tw_node *term);
const tw_node *tw_loop_index(tw_lowering *l, const tw_site *site, int axis, int64_t offset);
const tw_node *tw_load_binding(tw_lowering *l, const tw_binding *binding);

/* differences.c */
const tw_node *tw_lower_derivative(tw_lowering *l, const tw_site *site, const tw_node *term, tw_offset at);
const tw_node *tw_lower_laplace(tw_lowering *l, const tw_site *site, const tw_node *term, tw_offset at);
const tw_node *tw_lower_advect(tw_lowering *l, const tw_site *site, const tw_node *term, tw_offset at);
const tw_node *tw_lower_harmonic(tw_lowering *l, const tw_site *site, const tw_node *term, tw_offset at);
const tw_node *tw_interpolate(tw_lowering *l, const tw_site *site, const tw_node *term, tw_offset at, int axis,
                              int points);

/* wall_flux.c */
/* A product that was lowered as `usual`, corrected on the walls where it is a nonlinear diffusive flux. */
const tw_node *tw_with_wall_fluxes(tw_lowering *l, const tw_site *site, const tw_node *term, tw_offset at,
                                   const tw_node *usual);
/* tw_lower, for a sample of a term whose slope along the axis is a flux. */
const tw_node *tw_lower_potential(tw_lowering *l, const tw_site *site, const tw_node *term, tw_offset at, int axis);

/* points.c */
const tw_node *tw_lower_reduction(tw_lowering *l, tw_place place, const tw_node *term);
const tw_node *tw_reduce(tw_lowering *l, const tw_site *site, tw_reduction reduction, const tw_node *root);
const tw_node *tw_lower_sample(tw_lowering *l, tw_place place, const tw_node *term);
const tw_node *tw_lower_delta(tw_lowering *l, const tw_site *site, const tw_node *term, tw_offset at);
const tw_node *tw_point_volume(tw_lowering *l, int axis, bool odd, const tw_node *index);

/* ghosts.c */
bool tw_is_pinned(const tw_variable *field, int axis, int side);
bool tw_may_be_pinned(const tw_variable *field, int axis, int side); /* b varies, so only where it is 0 */
void tw_check_reach(tw_lowering *l, const tw_site *site, const tw_variable *field, int axis, int64_t offset);
const tw_node *tw_inline_walls(tw_lowering *l, const tw_site *site, const tw_node *term, tw_offset at);
/* The ghost pass calls this, with the tw_lowering for its context. */
void tw_add_ghost_tasks(void *context, tw_place place, int value, const tw_ghosts *ghosts);

/* update.c */
typedef struct tw_plane {
    int axis, side;
} tw_plane;

typedef struct tw_update {
    int index; /* of a binding; -1 for a scratch value on the points of `variable` */
    int variable;
    const tw_node *root;
    int value; /* set by tw_commit, for a field */
} tw_update;

typedef TW_LIST(tw_update) tw_updates;

tw_box tw_update_box(const tw_lowering *l, const tw_variable *field);
const tw_site *tw_update_site(tw_lowering *l, tw_place place, int variable);
const tw_node *tw_lower_update(tw_lowering *l, tw_place place, int variable, const tw_node *term);
int tw_new_value(tw_lowering *l, int index);
int tw_copy_value(tw_lowering *l, tw_place place, int from, int to);
/* The field's pinned and maybe pinned planes, in file order. */
int tw_planes_of(const tw_variable *field, tw_plane planes[2 * TW_AXES]);
tw_box tw_plane_box(const tw_lowering *l, const tw_variable *field, tw_plane plane);
/* The value on a plane, where `otherwise` is what is held, or what stays where b is not 0. */
const tw_node *tw_plane_value(tw_lowering *l, const tw_site *site, const tw_variable *field, tw_plane plane,
                              tw_offset at, const tw_node *otherwise);
/* Writes the planes of a value. Held points come from the value `held`. */
void tw_pin_planes(tw_lowering *l, tw_place place, int variable, int value, int held, bool rim_too);
void tw_pin_in_place(tw_lowering *l, tw_place place, int variable, int value);
/* Applies pins and `inside` to a variable that has no new value. */
const tw_moment *tw_constrain(tw_lowering *l, tw_place place, int variable, bool starting);
/* A solve sees a region such as `inside u < 0` where it lay before. This applies it to the solution too. */
const tw_moment *tw_apply_thresholds(tw_lowering *l, tw_place place, int variable);
const tw_moment *tw_pin_first_stage(tw_lowering *l, tw_place place, const tw_action *rates);
/* Stores the updates together, and gives `base` with their new contents, pinned as of `time`. */
const tw_moment *tw_commit(tw_lowering *l, tw_place place, const tw_moment *base, tw_updates *updates,
                           const tw_node *time, bool final);

/* methods.c */
/* d(u,t,t) = force + damping*d(u,t). A first-order equation has only the force. */
typedef struct tw_equation {
    const tw_node *force, *damping;
} tw_equation;
tw_equation tw_split_damping(tw_lowering *l, const tw_variable *variable);
/* How far into the step a stage finds its slope. */
double tw_stage_fraction(const tw_tableau *tableau, int stage);
/* `variable` is the unknown's own, or a copy with another rate. */
const tw_node *tw_slope_of(tw_lowering *l, tw_place place, const tw_unknown *y, const tw_variable *variable);
const tw_moment *tw_runge_kutta(tw_lowering *l, tw_place place);

/* leapfrog.c */
/* A step that ends with two levels. */
const tw_moment *tw_leapfrog(tw_lowering *l, tw_place place, bool from_rate);
/* The same state, with the rates for companions. */
const tw_moment *tw_leapfrog_rates(tw_lowering *l, tw_place place);
/* A step that starts and ends with the rates, and with its diagnostic fields up to date. */
const tw_moment *tw_verlet(tw_lowering *l, tw_place place);

/* estimates.c */
/* Appends an unknown's TW_ESTIMATES numbers, for a step that ends at the place's moment. */
void tw_add_estimates(tw_lowering *l, tw_place place, const tw_unknown *y, const tw_node *start, const tw_node *error,
                      tw_nodes *estimates);
tw_routine *tw_build_trial(tw_lowering *l, const tw_moment *rest);

/* forcing.c */
void tw_build_signals(tw_lowering *l, const tw_moment *rest);

/* queries.c */
/* The routines that ask something of the state between steps, and change nothing. */
void tw_build_queries(tw_lowering *l, const tw_moment *rest);

/* horner.c */
bool tw_suits_horner(tw_lowering *l, const tw_action *rates);
/* The rate, with the sources that the stage needs whose result is multiplied by this power of the operator. */
const tw_node *tw_horner_rate(tw_lowering *l, const tw_node *rate, int power);

/* implicit.c */
const tw_moment *tw_solve_statement(tw_lowering *l, tw_place place, const tw_action *action);
const tw_moment *tw_implicit_method(tw_lowering *l, tw_place place, const tw_action *rates);

/* systems.c */
/* Solves lower(term) = source for the term's unknown, and gives the new value. The source may be null. */
int tw_solve_for(tw_lowering *l, tw_place place, int variable, const tw_node *term, const tw_node *source, int solver);
/* The variable plus the increment, passed through the inverse of each operator in turn. */
int tw_alternate(tw_lowering *l, tw_place place, int variable, const tw_nodes *operators, const tw_node *increment);

/* probe.c */
void tw_build_probe(tw_lowering *l, const tw_moment *rest);

#endif
