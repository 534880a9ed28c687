/* Turns formulas at a point into operations on whole arrays. A flux that a stencil reads at eight offsets is eight
 * nodes of the graph, but one array: a shape. For the matrix forms, it also finds the weighted sums of one shape
 * along an axis, which are finite differences that a matrix unit can take. */
#include <math.h>
#include <string.h>

#include "export/jax/jax.h"

/* A node as a use of its shape from the loop's own point. The offset is that of its first leaf along each axis. */
static tw_shape_use shape_of(tw_unit *unit, tw_shapes *shapes, tw_table *table, const tw_instruction *step,
                             const tw_shape_use *earlier) {
    const tw_node *node = step->node;
    struct {
        int64_t op, id;
        const void *leaf;
        tw_shape_use args[3];
    } key = {.op = node->op, .id = node->id};
    tw_shape_use own = {0};
    unsigned anchored = 0;
    if (!node->count && (tw_is_uniform(node) || node->op == TW_REGION)) key.leaf = node;
    memcpy(own.offset, node->offset, sizeof own.offset);
    for (int k = 0; k < node->count; k++) {
        key.args[k] = earlier[step->args[k]];
        for (int axis = 0; axis < TW_AXES; axis++) {
            if (!(node->args[k]->traits >> axis & 1)) continue;
            if (!(anchored >> axis & 1)) own.offset[axis] = key.args[k].offset[axis];
            key.args[k].offset[axis] -= own.offset[axis];
        }
        anchored |= node->args[k]->traits;
    }
    const void **known = tw_table_slot(unit, table, &key, sizeof key);
    if (!*known) {
        tw_shape *shape = TW_NEW(unit, tw_shape, 1);
        shape->node = node;
        memcpy(shape->args, key.args, sizeof key.args);
        TW_PUSH(unit, shapes->order, shape);
        *known = shape;
    }
    own.shape = (tw_shape *)*known;
    return own;
}

static void note_use(const tw_shape_use *use, const tw_box *box, bool in_loop, bool is_wide) {
    tw_shape *shape = use->shape;
    tw_box moved = tw_export_moved(box, use->offset, shape->node->traits);
    shape->box = shape->uses++ ? tw_box_hull(&shape->box, &moved) : moved;
    shape->used_in_loop |= in_loop;
    shape->used_outside |= !in_loop;
    shape->used_narrow |= !is_wide;
}

/* Hoisting a cheap combination of one-dimensional arrays or regions would make a whole array, which each step would
 * have to read. */
static bool is_better_in_loop(const tw_node *node) {
    if (tw_is_uniform(node) || tw_ops[node->op].cost > 1 || tw_op_is_logical(node->op)) return false;
    if (node->traits & TW_HAS_REGION) return true;
    for (int k = 0; k < node->count; k++)
        if ((node->args[k]->traits & TW_VARIES) == (node->traits & TW_VARIES)) return false;
    return !(node->traits & TW_INDEXED) || node->op == TW_MULTIPLY;
}

static void place(tw_shape *shape, const tw_jax_context *context) {
    const tw_node *node = shape->node;
    shape->in_loop =
        context->in_loop && (node->traits & TW_UNSTEADY || (!shape->used_outside && is_better_in_loop(node)));
    shape->is_wide = !shape->used_narrow || !shape->in_loop || tw_is_uniform(node);
    for (int k = 0; k < node->count; k++) note_use(&shape->args[k], &shape->box, shape->in_loop, shape->is_wide);
}

typedef TW_LIST(tw_shape *) shape_list;

static void add_term(tw_unit *unit, tw_shape *sum, tw_shape_use use, double weight) {
    TW_EACH (term, sum->terms)
        if (!memcmp(&term->use, &use, sizeof use)) {
            term->weight += weight;
            return;
        }
    TW_PUSH(unit, sum->terms, ((tw_shape_term){use, weight, -1}));
}

/* The weight of each argument, if the node is a constant combination of them. */
static bool is_linear(const tw_node *node, double weights[2]) {
    const tw_node *a = node->args[0], *b = node->args[1];
    weights[0] = node->op == TW_NEGATE ? -1 : 1;
    weights[1] = 0;
    if (node->op == TW_ADD) weights[1] = 1;
    if (node->op == TW_SUBTRACT) weights[1] = -1;
    if (node->op != TW_MULTIPLY) return node->op == TW_ADD || node->op == TW_SUBTRACT || node->op == TW_NEGATE;
    weights[0] = b->op == TW_CONSTANT ? b->value : 0;
    weights[1] = a->op == TW_CONSTANT ? a->value : 0;
    return weights[0] != 0 || weights[1] != 0;
}

/* A multiple of an array that exists anyway, such as the centre that two second derivatives share. */
static bool is_multiple(const tw_shape *shape) {
    const tw_shape *array = shape->args[shape->node->args[0]->op == TW_CONSTANT].shape;
    return shape->node->op == TW_MULTIPLY && array->node->op != TW_MULTIPLY &&
           (array->uses > 1 || array->node->op == TW_LOAD);
}

static void gather_terms(tw_unit *unit, tw_shape *sum, tw_shape_use use, double weight, shape_list *between) {
    tw_shape *shape = use.shape;
    double weights[2];
    if (!is_linear(shape->node, weights) || !shape->in_loop || shape->is_wide ||
        (shape != sum && shape->uses > 1 && !is_multiple(shape))) {
        add_term(unit, sum, use, weight);
        return;
    }
    if (shape != sum) TW_PUSH(unit, *between, shape);
    for (int k = 0; k < shape->node->count; k++) {
        tw_shape_use arg = shape->args[k];
        for (int axis = 0; axis < TW_AXES; axis++)
            if (arg.shape->node->traits >> axis & 1) arg.offset[axis] += use.offset[axis];
        if (weights[k] != 0) gather_terms(unit, sum, arg, weight * weights[k], between);
    }
}

bool tw_terms_share_line(const tw_shape_term *a, const tw_shape_term *b, int axis) {
    for (int other = 0; other < TW_AXES; other++)
        if (other != axis && a->use.offset[other] != b->use.offset[other]) return false;
    return a->use.shape == b->use.shape;
}

/* Differences along several axes share their central point. Each takes as much of its weight as makes its own
 * weights sum to 0, so that a constant field gives exactly 0. */
static void share_centres(tw_unit *unit, tw_shape *sum, int axis) {
    for (int i = 0, count = sum->terms.count; i < count; i++) {
        tw_shape_term centre = sum->terms.items[i];
        double others = 0;
        bool crosses = false;
        TW_EACH (term, sum->terms) {
            if (term == &sum->terms.items[i] || centre.axis != axis) continue;
            if (term->axis == axis && tw_terms_share_line(&centre, term, axis)) others += term->weight;
            for (int later = axis + 1; later < TW_AXES; later++) crosses |= tw_terms_share_line(&centre, term, later);
        }
        if (!crosses || centre.weight * others >= 0 || fabs(centre.weight) <= fabs(others)) continue;
        sum->terms.items[i].weight = -others;
        TW_PUSH(unit, sum->terms, ((tw_shape_term){centre.use, centre.weight + others, -1}));
    }
}

static bool mark_differences(tw_unit *unit, tw_shape *sum) {
    bool any = false;
    for (int axis = 0; axis < TW_AXES; axis++) {
        TW_EACH (term, sum->terms)
            TW_EACH (other, sum->terms) {
                bool are_free = (term->axis < 0 || term->axis == axis) && other->axis < 0;
                if (!are_free || other == term || !term->use.shape->in_loop || !tw_terms_share_line(term, other, axis))
                    continue;
                term->axis = other->axis = axis;
                any = true;
            }
        share_centres(unit, sum, axis);
    }
    return any;
}

static void find_differences(tw_unit *unit, tw_shape *sum) {
    if (sum->is_absorbed || sum->is_wide || (sum->node->op != TW_ADD && sum->node->op != TW_SUBTRACT)) return;
    shape_list between = {0};
    gather_terms(unit, sum, (tw_shape_use){.shape = sum}, 1, &between);
    if (!mark_differences(unit, sum)) sum->terms.count = between.count = 0;
    TW_EACH (shape, between) {
        (*shape)->bypasses++;
        (*shape)->is_absorbed = (*shape)->bypasses == (*shape)->uses;
    }
}

tw_shapes tw_find_shapes(tw_graph *graph, const tw_nodes *roots, const tw_jax_context *context) {
    tw_unit *unit = graph->unit;
    tw_formula formula = tw_formula_make(graph, roots, NULL);
    tw_shapes shapes = {.roots = TW_NEW(unit, tw_shape_use, roots->count)};
    tw_shape_use *uses = TW_NEW(unit, tw_shape_use, formula.count);
    tw_table table = {0};
    for (int i = 0; i < formula.count; i++) uses[i] = shape_of(unit, &shapes, &table, &formula.code[i], uses);
    for (int i = 0; i < roots->count; i++) {
        shapes.roots[i] = uses[formula.roots[i]];
        note_use(&shapes.roots[i], &context->box, context->in_loop, context->is_wide);
    }
    for (int i = shapes.order.count - 1; i >= 0; i--) place(shapes.order.items[i], context);
    for (int i = shapes.order.count - 1; i >= 0 && context->has_products; i--)
        find_differences(unit, shapes.order.items[i]);
    return shapes;
}
