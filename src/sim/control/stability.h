/* The longest stable step of an explicit method (the CFL bound), from the Jacobian of the rate equations. */
#ifndef TW_SIM_CONTROL_STABILITY_H
#define TW_SIM_CONTROL_STABILITY_H

#include "scheme/scheme.h"
#include "tilewave.h"

/* The bounds are on dt. Each is infinite if nothing limits the step, and 0 if no step is stable. */
typedef struct tw_stability {
    double bound;       /* of von Neumann's analysis, in which growth counts as decay at the same rate */
    double safe;        /* no larger, allowing for coefficients that change from point to point */
    double doubtful;    /* beyond it, a mode that should not grow may do so */
    double certain;     /* beyond it, one is sure to */
    double growth;      /* the fastest rate at which the equations amplify anything */
    double oscillation; /* the highest frequency of a lasting oscillation that is uniform, and so has no grid error */
    double is_damped;   /* 1 if the modes that set the bound decay faster than they turn */
    /* The spectral radius of the Jacobian's sizes: at the last full analysis, and at the last look. */
    double analysed_radius, radius;
    const char *why_none;
} tw_stability;

/* A full analysis at the present state. Unless it is thorough, it looks at only part of a large grid. */
tw_status tw_analyse_stability(tw_simulation *sim, bool thorough, tw_error *error);
/* A quick look, which scales the bounds if the Jacobian has changed little, and otherwise repeats the analysis. It
 * gives the factor, at least 1, by which the Jacobian's size has changed since the last look. */
tw_status tw_follow_stability(tw_simulation *sim, bool thorough, double *drift, tw_error *error);

#endif
