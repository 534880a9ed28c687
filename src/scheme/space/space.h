/* Discretisation in space: terms as formulas of grid points, boundary conditions, updates and linear systems. */
#ifndef TW_SCHEME_SPACE_SPACE_H
#define TW_SCHEME_SPACE_SPACE_H

#include "scheme/lowering.h"
#include "scheme/space/geometry.h"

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

/* boundaries.c */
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

/* systems.c */
/* Solves lower(term) = source for the term's unknown, and gives the new value. The source may be null. */
int tw_solve_for(tw_lowering *l, tw_place place, int variable, const tw_node *term, const tw_node *source, int solver);
/* The variable plus the increment, passed through the inverse of each operator in turn. */
int tw_alternate(tw_lowering *l, tw_place place, int variable, const tw_nodes *operators, const tw_node *increment);

#endif
