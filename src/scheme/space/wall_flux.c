/* Nonlinear diffusion at a Dirichlet wall that lies half a spacing from the field's points.
 *
 * The flux k(u) d(u,x) is the slope of the Kirchhoff potential, the integral of k. Between the wall's value g and the
 * first point's value u1, it is therefore the mean of k from g to u1, times the slope. The value k(g) alone would be 0
 * for a diffusivity that vanishes at the wall, and nothing would ever cross it. Likewise in laplace(f(u)) it is f, and
 * not u, that continues beyond the wall as a straight line. Both rules keep the order, and leave linear terms alone. */
#include "scheme/space/space.h"

typedef struct wall_rule {
    tw_lowering *l;
    tw_plane wall;
    int64_t halves; /* inwards */
} wall_rule;

static unsigned bit_of(tw_plane wall) {
    return 1U << (2 * wall.axis + wall.side);
}

/* How many half spacings beyond the wall a loop index wants the term. */
static int64_t depth_beyond(const tw_lowering *l, tw_plane wall, int64_t index, tw_offset at) {
    int64_t position = 2 * index + at.q[wall.axis];
    return wall.side ? position - 2 * l->pde->axes[wall.axis].intervals : -position;
}

/* The loop index that is `rank` points from the wall's end of the loop. */
static int64_t index_from(const tw_loop_context *loop, tw_plane wall, int64_t rank) {
    return wall.side ? loop->box.hi[wall.axis] - 1 - rank : loop->box.lo[wall.axis] + rank;
}

static const tw_node *read_inwards(tw_rewriter *rewriter, const tw_node *term) {
    const wall_rule *rule = rewriter->context;
    if (!(tw_term_info_of(rule->l, term)->dirichlet_values & bit_of(rule->wall))) return term;
    if (term->op == TW_TERM_HARMONIC) return tw_rewrite(rewriter, term->args[0]);
    if (term->op != TW_TERM_VARIABLE) return NULL;
    tw_node shift = {.op = TW_TERM_SHIFT, .count = 1, .args = {term}};
    shift.offset[rule->wall.axis] = rule->wall.side ? -rule->halves : rule->halves;
    return tw_node_make(rewriter->graph, shift, 0);
}

static const tw_node *read_midway(tw_rewriter *rewriter, const tw_node *term) {
    const tw_node *inner = read_inwards(rewriter, term);
    if (term->op != TW_TERM_VARIABLE || inner == term) return inner;
    return tw_scale(rewriter->graph, 0.5, tw_add(rewriter->graph, term, inner));
}

static const tw_node *rewritten(wall_rule rule, const tw_node *(*how)(tw_rewriter *, const tw_node *),
                                const tw_node *term) {
    tw_rewriter rewriter = {.graph = rule.l->graph, .rule = how, .context = &rule, .literal = true};
    return tw_rewrite(&rewriter, term);
}

/* Simpson's rule on the wall itself. A face beyond it, which only a wide stencil reads, mirrors the one inside. */
static const tw_node *coefficient_at(tw_lowering *l, tw_plane wall, int64_t depth, const tw_node *k) {
    tw_graph *graph = l->graph;
    const tw_node *outer = rewritten((wall_rule){l, wall, 2 * depth}, read_inwards, k);
    if (depth) return outer;
    const tw_node *middle = rewritten((wall_rule){l, wall, 1}, read_midway, k);
    const tw_node *inner = rewritten((wall_rule){l, wall, 1}, read_inwards, k);
    return tw_scale(graph, 1.0 / 6, tw_add(graph, tw_add(graph, outer, inner), tw_scale(graph, 4, middle)));
}

const tw_node *tw_with_wall_fluxes(tw_lowering *l, const tw_loop_context *loop, const tw_node *term, tw_offset at,
                                   const tw_node *usual) {
    if (term->op != TW_MULTIPLY && term->op != TW_DIVIDE) return usual;
    for (int i = 0; i < 2 * l->pde->rank; i++) {
        tw_plane wall = {i / 2, i % 2};
        int which = term->op == TW_MULTIPLY && tw_term_info_of(l, term->args[1])->dirichlet_slopes & bit_of(wall);
        const tw_node *slope = term->args[which], *k = term->args[!which];
        const tw_term_info *info = tw_term_info_of(l, k);
        unsigned walls = tw_term_info_of(l, slope)->dirichlet_slopes & info->dirichlet_values & ~info->dirichlet_slopes;
        if (!(walls & bit_of(wall)) || at.q[wall.axis] & 1) continue;
        if (term->op == TW_DIVIDE) k = tw_divide(l->graph, tw_constant(l->graph, 1), k);
        for (int64_t rank = 0; rank < loop->box.hi[wall.axis] - loop->box.lo[wall.axis]; rank++) {
            int64_t index = index_from(loop, wall, rank), depth = depth_beyond(l, wall, index, at);
            if (depth < 0) break;
            const tw_loop_context *point = tw_loop_part(l, loop, wall.axis, index, index + 1);
            const tw_node *flux = tw_multiply(l->graph, tw_lower(l, point, coefficient_at(l, wall, depth, k), at),
                                              tw_lower(l, point, slope, at));
            usual = tw_except_at(l, loop, wall.axis, index, flux, usual);
        }
    }
    return usual;
}

const tw_node *tw_lower_potential(tw_lowering *l, const tw_loop_context *loop, const tw_node *term, tw_offset at,
                                  int axis) {
    const tw_node *value = tw_lower(l, loop, term, at);
    const tw_term_info *info = tw_term_info_of(l, term);
    for (int side = 0; side < 2 && info->is_curved && at.q[axis] & 1; side++) {
        tw_plane wall = {axis, side};
        if (!(info->dirichlet_values & ~info->other_values & bit_of(wall))) continue;
        for (int64_t rank = 0; rank < loop->box.hi[axis] - loop->box.lo[axis]; rank++) {
            int64_t index = index_from(loop, wall, rank), depth = depth_beyond(l, wall, index, at);
            if (depth < 0) break;
            const tw_loop_context *point = tw_loop_part(l, loop, axis, index, index + 1);
            int64_t inwards = side ? -depth : depth;
            const tw_node *on_wall = tw_lower(l, point, term, tw_moved(at, axis, inwards));
            const tw_node *mirror = tw_lower(l, point, term, tw_moved(at, axis, 2 * inwards));
            value = tw_except_at(l, loop, axis, index, tw_subtract(l->graph, tw_scale(l->graph, 2, on_wall), mirror),
                                 value);
        }
    }
    return value;
}
