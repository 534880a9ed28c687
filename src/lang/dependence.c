/* Finds every path from a term down to an updated variable, by recursion over the term. Each operation on the way
 * changes the path's sign, degree or flags. */
#include "lang/dependence.h"

enum { HIGHEST_DEGREE = 4 };

/* What can be seen of a factor without evaluating it. */
typedef struct factor {
    bool negative, zero_at_start, reads_state;
} factor;

typedef struct walker {
    const tw_pde *pde;
    int axis;
    tw_table factors, visited;
    tw_dependences found;
} walker;

static factor describe_factor(walker *w, const tw_node *term);

static factor describe_variable(walker *w, const tw_variable *variable) {
    factor initial = variable->initial ? describe_factor(w, variable->initial) : (factor){0};
    return (factor){initial.negative && !variable->updated, initial.zero_at_start, variable->updated};
}

static factor describe_operation(walker *w, const tw_node *term) {
    factor args[TW_MOST_ARGS] = {0}, result = {0};
    for (int i = 0; i < term->count; i++) {
        args[i] = describe_factor(w, term->args[i]);
        result.reads_state |= args[i].reads_state;
    }
    switch (term->op) {
    case TW_NEGATE:
        result.negative = !args[0].negative;
        result.zero_at_start = args[0].zero_at_start;
        break;
    case TW_ADD:
    case TW_SUBTRACT:
        result.negative = (args[0].negative || tw_is(term->args[0], 0)) && args[1].negative == (term->op == TW_ADD);
        result.zero_at_start = args[0].zero_at_start && args[1].zero_at_start;
        break;
    case TW_MULTIPLY:
    case TW_DIVIDE:
        result.negative = args[0].negative != args[1].negative;
        result.zero_at_start = args[0].zero_at_start || (term->op == TW_MULTIPLY && args[1].zero_at_start);
        break;
    case TW_WHERE: result.negative = args[1].negative && args[2].negative; break;
    case TW_POW:
    case TW_ABS: result.zero_at_start = args[0].zero_at_start; break;
    default: break;
    }
    return result;
}

static factor describe_factor(walker *w, const tw_node *term) {
    if (term->op == TW_CONSTANT) return (factor){term->value < 0, term->value == 0, false};
    const void **known = tw_memo(w->pde->graph, &w->factors, term);
    if (!*known) {
        factor found = term->op == TW_TERM_VARIABLE ? describe_variable(w, &w->pde->variables.items[term->id])
                                                    : describe_operation(w, term);
        *known = tw_unit_copy(w->pde->graph->unit, &found, sizeof found);
    }
    return *(const factor *)*known;
}

static tw_dependence times(walker *w, tw_dependence path, const tw_node *term) {
    factor by = describe_factor(w, term);
    path.negative ^= by.negative;
    path.nonlinear |= by.reads_state;
    path.zero_at_start |= by.zero_at_start;
    return path;
}

static tw_dependence differentiated(tw_dependence path, int64_t degree) {
    path.degree = (char)tw_min(path.degree + degree, HIGHEST_DEGREE);
    path.in_stencil = true;
    return path;
}

static tw_dependence through_advect(walker *w, tw_dependence path, const tw_node *term) {
    if (!path.in_stencil && !path.in_function) {
        path.advect = term;
        path.subtracted = path.negative;
    }
    factor velocity = describe_factor(w, term->args[0]);
    path.nonlinear |= velocity.reads_state;
    path.zero_at_start |= velocity.zero_at_start;
    return differentiated(path, term->id == w->axis);
}

static tw_dependence through_function(tw_dependence path) {
    path.nonlinear = true;
    path.in_function = true;
    return path;
}

/* The path, carried on into one argument of the term. */
static tw_dependence extended(walker *w, tw_dependence path, const tw_node *term, int which) {
    switch (term->op) {
    case TW_ADD: return path;
    case TW_SUBTRACT:
    case TW_NEGATE: path.negative ^= which == term->count - 1; return path;
    case TW_MULTIPLY: return times(w, path, term->args[1 - which]);
    case TW_DIVIDE: return times(w, which ? through_function(path) : path, term->args[1 - which]);
    case TW_POW:
        path.zero_at_start |= !which && term->args[1]->value > 1 && describe_factor(w, term).zero_at_start;
        return through_function(path);
    case TW_WHERE: return which ? path : through_function(path);
    case TW_TERM_DERIVATIVE: return differentiated(path, term->id == w->axis ? term->offset[0] : 0);
    case TW_TERM_LAPLACE: return differentiated(path, 2);
    case TW_TERM_ADVECT: return which ? through_advect(w, path, term) : through_function(times(w, path, term->args[1]));
    case TW_TERM_SHIFT: path.shifted |= term->offset[w->axis] != 0; return path;
    case TW_TERM_PREVIOUS: path.lagged = true; return path;
    case TW_TERM_REDUCE:
    case TW_TERM_SAMPLE: path.shifted = true; return through_function(path);
    default: return through_function(path);
    }
}

static void walk(walker *w, const tw_node *term, tw_dependence path) {
    tw_unit *unit = w->pde->graph->unit;
    if (!describe_factor(w, term).reads_state) return;
    struct {
        const tw_node *term;
        tw_dependence path;
    } key = {term, path};
    const void **visited = tw_table_slot(unit, &w->visited, &key, sizeof key);
    if (*visited) return;
    *visited = term;
    if (term->op == TW_TERM_VARIABLE) {
        path.variable = term->id;
        TW_PUSH(unit, w->found, path);
    }
    for (int i = 0; i < term->count; i++) {
        bool is_decided = term->op == TW_WHERE && term->args[0]->op == TW_CONSTANT;
        bool is_dropped = term->op == TW_MULTIPLY && tw_is(term->args[1 - i], 0);
        if (is_dropped || (is_decided && i != 1 + tw_is(term->args[0], 0))) continue;
        walk(w, term->args[i], extended(w, path, term, i));
    }
}

tw_dependences tw_find_dependences(const tw_pde *pde, const tw_node *term, int axis) {
    walker w = {.pde = pde, .axis = axis};
    walk(&w, term, (tw_dependence){0});
    return w.found;
}

int tw_highest_degree(const tw_dependences *dependences, int variable) {
    int degree = -1;
    TW_EACH (path, *dependences)
        if (path->variable == variable && path->degree > degree) degree = (unsigned char)path->degree;
    return degree;
}
