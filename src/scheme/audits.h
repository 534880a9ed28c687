/* Routines that measure whether the grid and the precision can represent the model. They are interpreted, and seldom
 * run. The simulation judges their outputs. */
#ifndef TW_SCHEME_AUDITS_H
#define TW_SCHEME_AUDITS_H

#include "scheme/scheme.h"

/* One alternative of an `inside` condition. The routine's output is 0 if it can hold at no point and no time. */
typedef struct tw_region_audit {
    const tw_variable *field;
    const char *at;
    const tw_routine *routine;
    bool is_part;      /* the condition has other alternatives */
    bool reads_fields; /* which a caller may yet write */
} tw_region_audit;

/* Rounding errors are projected on two smooth shapes: the slowest mode that the walls allow, and the field's own. */
enum { TW_SHAPES = 2 };

/* The formulas that are evaluated to audit rounding. */
enum {
    TW_ROOT_VALUE,
    TW_ROOT_RATE,      /* for `next`, the change; under leapfrog, without the damping */
    TW_ROOT_DAMPING,   /* the factor on d(u,t) */
    TW_ROOT_COMPANION, /* of a second-order equation; else 0 */
    TW_ROOT_SHAPES,
    TW_ROOT_RESPONSES = TW_ROOT_SHAPES + TW_SHAPES, /* the derivative of the rate along each shape */
    TW_ROOTS = TW_ROOT_RESPONSES + TW_SHAPES
};

/* The outputs of a roughness routine, for each axis in turn. They are over every three points in a row. */
enum { TW_SQUARED_SLOPES, TW_SQUARED_BENDS, TW_GREATEST_BEND, TW_ROUGHNESS_OUTPUTS };

typedef struct tw_field_audit {
    bool is_read;      /* by the step, directly or through the data of another field */
    bool may_be_rough; /* its initial value has jumps or comes from a file */
    bool is_coupled;   /* its equation reads another updated variable */
    bool is_carried;   /* and differentiates it */
    bool is_diffused;  /* its equation has a second derivative of it, or a higher one */
    unsigned axes;     /* along which the step differentiates it */
    const tw_routine *roughness;
    const tw_routine *wall_jump; /* of a wave: outputs how far its initial value is from its Dirichlet conditions */
    /* These are null in f64. */
    const tw_routine *intended; /* outputs the greatest size that the model gives it at the start */
    const tw_routine *rounding;
    const tw_task *rounding_task; /* the last task of `rounding` */
    bool is_only_change;          /* that task's rate accounts for all that a step does to the field */
    const tw_routine *spread;     /* outputs the least and greatest initial value, if they may differ */
} tw_field_audit;

typedef struct tw_audits {
    TW_LIST(tw_region_audit) regions;
    tw_field_audit *fields; /* by variable */
    bool has_rough_data;    /* noise, point sources, regions, or jumps in the equations or the walls */
    /* Slots that the audits of rounding read. `zero` is always 0. */
    const tw_node *mean, *inverse_range, *perturbation, *zero;
} tw_audits;

struct tw_lowering;
struct tw_stage_state;

/* It must come after all other routines. */
const tw_audits *tw_build_audits(struct tw_lowering *l, const struct tw_stage_state *rest);

#endif
