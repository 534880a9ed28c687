/* A model on a finer grid than its text gives, for a study of convergence. */
#include <math.h>

#include "lang/parser.h"

void tw_refine_axis(const tw_parser *p, tw_axis *axis) {
    int halvings = p->input->refinement.halvings;
    if (axis->intervals > INT64_MAX >> halvings >> 1) tw_reject(p->unit, p->unit->at, "too many points");
    int64_t intervals = axis->intervals << halvings;
    axis->count += intervals - axis->intervals;
    axis->intervals = intervals;
    axis->spacing = ldexp(axis->spacing, -halvings);
}

void tw_refine_step(const tw_parser *p) {
    const tw_node **dt = &p->pde->settings.terms[TW_SET_DT];
    if (*dt && p->input->refinement.dt_factor > 0) *dt = tw_scale(p->graph, p->input->refinement.dt_factor, *dt);
}
