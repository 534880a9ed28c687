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

typedef struct interpolation {
    tw_parser *parser;
    const tw_variable *field;
    tw_box coarse, fine;
} interpolation;

/* The two coarse points round a fine one, and the weight of the second. Beyond the outermost, its value is kept. */
static double bracket(const interpolation *in, int axis, int64_t index, int64_t around[2]) {
    double offset = in->field->parity >> axis & 1 ? 0.5 : 0;
    double position = ldexp((double)index + offset, -in->parser->input->refinement.halvings) - offset;
    int64_t count = in->coarse.hi[axis];
    for (int k = 0; k < 2; k++) {
        int64_t point = (int64_t)floor(position) + k;
        around[k] = in->parser->pde->axes[axis].periodic ? tw_wrap(point, count) : tw_max(0, tw_min(point, count - 1));
    }
    return position - floor(position);
}

/* Linear along each axis from `axis` on. `at` has the coarse indices along those before it. */
static double interpolate(const interpolation *in, const tw_array *values, const int64_t *index, int axis,
                          int64_t *at) {
    if (axis == TW_AXES) return tw_array_get(values, at);
    int64_t around[2];
    double weight = bracket(in, axis, index[axis], around);
    at[axis] = around[0];
    double low = interpolate(in, values, index, axis + 1, at);
    if (around[0] == around[1]) return low;
    at[axis] = around[1];
    return low + weight * (interpolate(in, values, index, axis + 1, at) - low);
}

static const tw_node *refine_file(tw_rewriter *rewriter, const tw_node *node) {
    const interpolation *in = rewriter->context;
    tw_parser *p = in->parser;
    if (!(node->traits & TW_HAS_FILE)) return node;
    if (node->op != TW_TERM_FILE) return NULL;
    const tw_file *file = node->payload;
    bool is_resampled = node->id;
    if (is_resampled || file->read || tw_array_count(&file->array) != tw_box_count(&in->coarse)) return node;

    tw_array coarse = tw_array_packed(file->array.data, file->array.type, p->pde->rank, in->coarse.hi);
    double *values = TW_NEW(p->unit, double, tw_box_count(&in->fine));
    tw_file refined = *file;
    refined.array = tw_array_packed(values, TW_F64, p->pde->rank, in->fine.hi);
    int64_t index[TW_AXES], at[TW_AXES];
    for (index[0] = 0; index[0] < in->fine.hi[0]; index[0]++)
        for (index[1] = 0; index[1] < in->fine.hi[1]; index[1]++)
            for (index[2] = 0; index[2] < in->fine.hi[2]; index[2]++)
                *values++ = interpolate(in, &coarse, index, 0, at);
    tw_node term = *node;
    term.payload = tw_unit_copy(p->unit, &refined, sizeof refined);
    return tw_foreign(p, term, 0);
}

const tw_node *tw_refine_files(tw_parser *p, const tw_node *term, const tw_variable *field) {
    int halvings = p->input->refinement.halvings;
    if (!halvings) return term;
    tw_pde as_written = *p->pde;
    for (int axis = 0; axis < as_written.rank; axis++) as_written.axes[axis].intervals >>= halvings;
    interpolation in = {p, field, tw_pde_extent(&as_written, field->axes, field->parity),
                        tw_pde_extent(p->pde, field->axes, field->parity)};
    tw_rewriter rewriter = {.graph = p->graph, .rule = refine_file, .context = &in, .literal = true};
    return tw_rewrite(&rewriter, term);
}
