/* Chooses the symbols by a depth-first tree search with pruning (sphere decoding), a window of rows at a time.
 *
 * Within a window W, the choice is the column s of all symbol combinations with the least |r - R[W,W] s|^2. R is
 * triangular, so that product is a tree: the last row's term depends on one symbol, the row above on two, and so on.
 * Each node prices all its children at once, cheapest first, and a branch that already costs more than the best
 * leaf is never multiplied out. The answer is that of the whole product and search. */
#include <math.h>

#include "apps/mimo/receiver.h"
#include "base/array.h"

enum { NODES_BETWEEN_REPORTS = 1 << 16 };

typedef struct window {
    tw_receiver *r;
    int lo, hi;
    double least; /* the cost of r->best */
    int nodes;
} window;

static double complex dot(tw_planar a, tw_planar b, int from, int to) {
    double re = 0, im = 0;
#pragma omp simd reduction(+ : re, im)
    for (int j = from; j < to; j++) {
        re += a.re[j] * b.re[j] - a.im[j] * b.im[j];
        im += a.re[j] * b.im[j] + a.im[j] * b.re[j];
    }
    return CMPLX(re, im);
}

static void place(tw_receiver *r, int row, int symbol) {
    r->trial[row] = symbol;
    r->decided.re[row] = r->alphabet->re[symbol];
    r->decided.im[row] = r->alphabet->im[symbol];
}

/* Keeps the trial symbols if they cost less than the best so far, or as much with lower indices. */
static void offer(window *w, double cost) {
    tw_receiver *r = w->r;
    int row = w->lo;
    while (cost == w->least && row + 1 < w->hi && r->trial[row] == r->best[row]) row++;
    if (cost == w->least && r->trial[row] >= r->best[row]) return;
    w->least = cost;
    for (row = w->lo; row < w->hi; row++) r->best[row] = r->trial[row];
}

/* Whether the sender's column is zero in the window. It would then tie on every symbol, and multiply the search by
 * their number. */
static bool is_unheard(const window *w, int column) {
    for (int row = column; row >= w->lo; row--)
        if (tw_planar_get(w->r->factor, row * w->r->pitch + column) != 0) return false;
    return true;
}

/* `sum` holds each row's residual after the earlier windows, and `cost` is that of the rows below this one. */
static void descend(window *w, int row, double cost) {
    tw_receiver *r = w->r;
    tw_planar factors = tw_planar_from(r->factor, row * r->pitch);
    double complex target = tw_planar_get(r->sum, row);
    for (int j = row + 1; j < w->hi; j++) target -= tw_times(tw_planar_get(factors, j), tw_planar_get(r->decided, j));
    double *costs = r->costs + (int64_t)(row - w->lo) * r->cost_pitch;
    r->kernels->price(r->alphabet, target, factors.re[row], cost, costs);
    w->nodes++;
    if (w->nodes == NODES_BETWEEN_REPORTS) {
        w->nodes = 0;
        if (!tw_watch_advance(r->watch, 0)) w->least = -1;
    }
    for (int left = row == w->lo || is_unheard(w, row) ? 1 : r->alphabet->count; left > 0; left--) {
        int symbol = r->kernels->cheapest(costs, r->alphabet->count);
        if (!(costs[symbol] <= w->least)) return;
        place(r, row, symbol);
        if (row == w->lo)
            offer(w, costs[symbol]);
        else
            descend(w, row - 1, costs[symbol]);
        costs[symbol] = INFINITY;
    }
}

static void decide_by_levels(tw_receiver *r, int levels) {
    for (int hi = r->senders; hi > 0; hi -= levels) {
        int lo = (int)tw_max(hi - levels, 0);
        for (int row = lo; row < hi; row++) {
            tw_planar factors = tw_planar_from(r->factor, row * r->pitch);
            tw_planar_set(r->sum, row, tw_planar_get(r->target, row) - dot(factors, r->decided, hi, r->senders));
        }
        window w = {.r = r, .lo = lo, .hi = hi, .least = 1e308};
        descend(&w, hi - 1, 0);
        for (int row = lo; row < hi; row++) place(r, row, r->best[row]);
    }
}

/* The nearest point to estimate / gain is also the one with the least |estimate - gain point|. */
static void decide_linearly(tw_receiver *r) {
    for (int row = 0; row < r->senders; row++) {
        double complex estimate = dot(tw_planar_from(r->inverse, row * r->pitch), r->target, row, r->senders);
        r->kernels->price(r->alphabet, estimate, fmax(r->gain[row], 0), 0, r->costs);
        r->best[row] = r->kernels->cheapest(r->costs, r->alphabet->count);
    }
}

void tw_receiver_decide(tw_receiver *r, int levels, int32_t *symbols) {
    if (r->method == TW_MIMO_MMSE)
        decide_linearly(r);
    else
        decide_by_levels(r, levels);
    for (int row = 0; row < r->senders; row++) symbols[r->order[row]] = r->best[row];
}
