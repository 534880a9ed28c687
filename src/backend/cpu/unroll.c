/* Unroll and jam, with common subexpressions shared between iterations.
 *
 * A flux is wanted on both sides of a cell, so a formula holds the same *shape* at several places. Between rows, copies
 * of the body simply share it. Along a row, only the furthest place is computed, and is carried to the next vector:
 *
 *     leader     |a b c d|e f g h|
 *     1 behind         |d e f g|
 *
 * Every value comes from the same operations on the same numbers as in the formula, so no bit changes. */
#include "backend/cpu/unroll.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    FURTHEST_BEHIND = 2, /* the narrowest vector has this many lanes */
    LONGEST_RUN_UP = 8,  /* a row of the widest elements has this much room before it */
    MOST_SEARCHED = 2500 /* terms */
};

/* A shape at a place. Along an axis on which the shape does not vary, the place is 0. */
typedef struct use {
    int64_t shape, place[TW_AXES];
} use;

typedef struct vertex {
    tw_term term;
    use is;
    int unsound; /* how many points of a run-up pass before its value is right */
    bool is_listed;
} vertex;

typedef struct unroller {
    tw_unit *unit;
    int last;
    tw_table shapes, places;
    vertex **vertices; /* with room for every instruction of every copy */
    int count;
    bool *carried; /* by shape */
} unroller;

static int compare_uses(const use *a, const use *b) {
    if (a->shape != b->shape) return a->shape < b->shape ? -1 : 1;
    for (int axis = 0; axis < TW_AXES; axis++)
        if (a->place[axis] != b->place[axis]) return a->place[axis] < b->place[axis] ? -1 : 1;
    return 0;
}

static int compare_vertices(const void *a, const void *b) {
    return compare_uses(&(*(vertex *const *)a)->is, &(*(vertex *const *)b)->is);
}

static vertex *vertex_of(tw_term *term) {
    return (vertex *)term;
}

static bool commutes(int op) {
    return op == TW_ADD || op == TW_MULTIPLY || op == TW_FMA;
}

/* A shape is an operation on shapes at places relative to its own. Shapes are numbered after their arguments. */
static use identify(unroller *u, const tw_term *term) {
    const tw_node *node = term->step->node;
    struct {
        int64_t op, source;
        use args[3];
    } key = {.op = tw_is_uniform(node) ? TW_CONSTANT : node->op,
             .source = node->op == TW_RANDOM && !tw_is_uniform(node) ? node->id : term->step->source};
    use own = {0};
    memcpy(own.place, term->offset, sizeof own.place);
    const vertex *args[3] = {vertex_of(term->args[0]), vertex_of(term->args[1]), vertex_of(term->args[2])};
    if (args[0] && args[1] && commutes(node->op) && compare_uses(&args[0]->is, &args[1]->is) > 0) {
        args[0] = vertex_of(term->args[1]);
        args[1] = vertex_of(term->args[0]);
    }
    unsigned placed = 0;
    for (int i = 0; i < 3 && args[i]; i++) {
        unsigned varies = args[i]->term.step->node->traits & TW_VARIES;
        key.args[i] = args[i]->is;
        for (int axis = 0; axis < TW_AXES; axis++) {
            if ((varies & ~placed) >> axis & 1) own.place[axis] = args[i]->is.place[axis];
            if (varies >> axis & 1) key.args[i].place[axis] -= own.place[axis];
        }
        placed |= varies;
    }
    const void **shape = tw_table_slot(u->unit, &u->shapes, &key, sizeof key);
    if (!*shape) *shape = tw_unit_copy(u->unit, &u->shapes.count, sizeof u->shapes.count);
    own.shape = (int64_t) * (const size_t *)*shape;
    return own;
}

static tw_term *find_term(unroller *u, tw_term term) {
    vertex found = {.term = term, .is = identify(u, &term)};
    const void **known = tw_table_slot(u->unit, &u->places, &found.is, sizeof found.is);
    if (!*known) {
        vertex *added = tw_unit_copy(u->unit, &found, sizeof found);
        u->vertices[u->count++] = added;
        *known = added;
    }
    return (tw_term *)*known;
}

static void copy_formula(unroller *u, const tw_formula *formula, const tw_body *body, int copy, tw_term **terms) {
    for (int i = 0; i < formula->count; i++) {
        const tw_instruction *step = &formula->code[i];
        const tw_node *node = step->node;
        tw_term term = {.step = step};
        for (int k = 0; k < node->count && !tw_is_uniform(node); k++) term.args[k] = terms[step->args[k]];
        for (int axis = 0; axis < TW_AXES && !node->count; axis++)
            if (node->traits >> axis & 1)
                term.offset[axis] = node->offset[axis] + tw_copy_shift(body, copy, axis, u->last);
        terms[i] = find_term(u, term);
    }
}

/* How far `term` lies behind `leader` in the same row, or 0 if it cannot follow it. */
static int distance_behind(const unroller *u, const vertex *term, const vertex *leader) {
    use moved = term->is;
    moved.place[u->last] = leader->is.place[u->last];
    int64_t distance = leader->is.place[u->last] - term->is.place[u->last];
    return compare_uses(&moved, &leader->is) || distance > FURTHEST_BEHIND ? 0 : (int)distance;
}

/* Marks the terms that must be computed, going from the roots to the leaves. Of the terms of one carried shape in
 * one row, the furthest becomes the leader, and the others follow it. */
static void find_needs(unroller *u, const tw_body *body, int root_count) {
    for (int i = 0; i < u->count; i++) {
        tw_term *term = &u->vertices[i]->term;
        term->is_needed = term->leads = term->warms_up = false;
        term->leader = NULL;
    }
    for (int i = 0; i < root_count; i++) body->roots[i]->is_needed = true;
    vertex *leader = NULL;
    for (int i = u->count - 1; i >= 0; i--) {
        vertex *v = u->vertices[i];
        if (!v->term.is_needed) continue;
        v->term.behind = leader && u->carried[v->is.shape] ? distance_behind(u, v, leader) : 0;
        if (v->term.behind) {
            v->term.leader = &leader->term;
            leader->term.leads = true;
            continue;
        }
        leader = v;
        for (int k = 0; k < 3 && v->term.args[k]; k++) v->term.args[k]->is_needed = true;
    }
}

/* Marks the term and all that it depends on as computed in the run-up. Gives how long a run-up it needs. */
static int warm_up(tw_term *term) {
    vertex *v = vertex_of(term);
    if (term->warms_up) return v->unsound;
    term->warms_up = true;
    v->unsound = term->leader ? warm_up(term->leader) + term->behind : 0;
    for (int k = 0; k < 3 && term->args[k] && !term->leader; k++)
        v->unsound = (int)tw_max(v->unsound, warm_up(term->args[k]));
    return v->unsound;
}

/* A load is cheap, since it overlaps with the arithmetic, unless it must be shifted into place. A leader also takes
 * up a register. */
static double cost_of(const tw_term *term, int last) {
    const tw_node *node = term->step->node;
    if (!term->is_needed || tw_is_uniform(node)) return 0;
    if (term->leader) return 1;
    double cost = tw_ops[node->op].cost;
    if (node->op == TW_LOAD) cost = term->offset[last] ? 1.25 : 0.5;
    return cost + 0.75 * term->leads;
}

/* Works out the body's leaders, run-up and cost for the shapes that are now carried. */
static void settle(unroller *u, tw_body *body, int root_count, double row_vectors) {
    find_needs(u, body, root_count);
    body->run_up = 0;
    body->cost = 0;
    for (vertex **v = u->vertices; v < u->vertices + u->count; v++)
        if ((*v)->term.leader) body->run_up = (int)tw_max(body->run_up, warm_up((*v)->term.leader) + (*v)->term.behind);
    for (vertex **v = u->vertices; v < u->vertices + u->count; v++)
        body->cost += cost_of(&(*v)->term, u->last) * ((*v)->term.warms_up ? 1 + 1 / row_vectors : 1);
    body->cost = body->run_up > LONGEST_RUN_UP ? INFINITY : body->cost / (body->planes * body->rows);
}

/* A greedy search for the shapes to carry along the row. Larger shapes go first, since carrying one can leave
 * nothing to gain within it. */
static void choose_leaders(unroller *u, tw_body *body, int root_count, double row_vectors) {
    int64_t tried = -1;
    for (int i = u->count - 1; i > 0; i--) {
        const vertex *v = u->vertices[i];
        const tw_node *node = v->term.step->node;
        if (v->is.shape == tried || node->op == TW_LOAD || tw_op_is_logical(node->op) ||
            !distance_behind(u, u->vertices[i - 1], v))
            continue;
        double before = body->cost;
        tried = v->is.shape;
        u->carried[tried] = true;
        settle(u, body, root_count, row_vectors);
        if (body->cost < before) continue;
        u->carried[tried] = false;
        body->cost = before;
    }
    settle(u, body, root_count, row_vectors);
}

static void list_term(unroller *u, tw_body *body, tw_term *term) {
    if (!term->is_needed || vertex_of(term)->is_listed || tw_is_uniform(term->step->node)) return;
    vertex_of(term)->is_listed = true;
    if (term->leader) list_term(u, body, term->leader);
    for (int k = 0; k < 3 && term->args[k] && !term->leader; k++) {
        list_term(u, body, term->args[k]);
        term->args[k]->uses++;
    }
    term->number = body->terms.count;
    TW_PUSH(u->unit, body->terms, term);
}

tw_body tw_unroll(tw_unit *unit, const tw_formula *formula, int last, tw_unrolling how) {
    int copies = how.planes * how.rows, count = formula->count, root_count = copies * formula->root_count;
    unroller u = {.unit = unit, .last = last, .vertices = TW_NEW(unit, vertex *, copies * count)};
    tw_body body = {.planes = how.planes, .rows = how.rows, .roots = TW_NEW(unit, tw_term *, root_count)};
    tw_term **terms = TW_NEW(unit, tw_term *, copies * count);
    for (int copy = 0; copy < copies; copy++) {
        tw_term **own = terms + (ptrdiff_t)copy * count;
        copy_formula(&u, formula, &body, copy, own);
        for (int i = 0; i < formula->root_count; i++)
            body.roots[copy * formula->root_count + i] = own[formula->roots[i]];
    }
    qsort(u.vertices, (size_t)u.count, sizeof(vertex *), compare_vertices);
    u.carried = TW_NEW(unit, bool, u.shapes.count + 1);
    settle(&u, &body, root_count, how.row_vectors);
    if (how.row_vectors > 0 && u.count <= MOST_SEARCHED) choose_leaders(&u, &body, root_count, how.row_vectors);
    for (int place = 0; place < copies * count; place++)
        list_term(&u, &body, terms[how.interleaves ? place % copies * count + place / copies : place]);
    return body;
}
