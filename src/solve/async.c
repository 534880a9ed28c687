/* Asynchronous Jacobi across ranks. Each relaxes its window with the latest margin that it has received, and waits for
 * nobody. Meanwhile the ranks vote, without waiting either, on whether to look at the residual.
 *
 * A vote adds up residuals from different moments, so it proves nothing. It only ends a spell: all ranks learn that
 * from the same vote, send a last message on every link, and receive up to the last. Then x stands still, and the
 * caller finds its true residual. */
#include <string.h>

#include "solve/relax.h"
#include "solve/route.h"

enum { TAG = 200 + TW_PIECE_NUMBERS, SWEEPS_BETWEEN_VOTES = 32 };

/* A message is a piece, and before it a word that says whether it is the last, which has no piece. */
static const double more = 0, last = 1;

/* The journeys of one piece. */
typedef struct link {
    const tw_piece *piece;
    double *message;
    tw_request request, farewell;
    bool has_news; /* in this round */
} link;

/* A round ends when a rank has swept, and has heard from all its neighbours. */
typedef struct async {
    tw_jacobi jacobi;
    const tw_route *route; /* whose buffer keeps the latest margin */
    link *links;
    int64_t rounds, uncounted; /* in this spell; of the slowest rank's sweeps in this solve */
} async;

static tw_status prepare(const tw_problem *problem, tw_pool *pool, void **state, tw_error *error) {
    const tw_route *route = problem->matrix.window->halo;
    async *self = *state = tw_pool_zeros(pool, 1, sizeof *self);
    link *links = tw_pool_zeros(pool, route->count, sizeof *links);
    double *messages = tw_pool_take(pool, route->points + route->count, sizeof *messages);
    if (pool->failed) return tw_fail_memory(error);
    *self = (async){.route = route, links};
    for (int i = 0; i < route->count; i++)
        links[i] = (link){&route->pieces[i], .message = messages + route->pieces[i].offset + i};
    return tw_jacobi_prepare(&self->jacobi, problem, pool, error);
}

static size_t piece_bytes(const link *at) {
    return (size_t)tw_box_count(&at->piece->box) * sizeof(double);
}

static void expect(const async *self, link *at) {
    at->request = tw_ranks_receive(self->route->ranks, at->piece->rank, TAG + at->piece->number, at->message,
                                   sizeof more + piece_bytes(at));
}

/* Sweeps spoil the margin, so it is put back whether or not there is news. */
static void receive(async *self) {
    const tw_problem *problem = self->jacobi.problem;
    const link *end = self->links + self->route->incoming;
    bool has_heard_all = true;
    for (link *at = self->links; at < end; at++) {
        if (at->piece->stays) continue;
        double *latest = self->route->buffer + at->piece->offset;
        while (at->request.is_active && tw_request_is_done(self->route->ranks, &at->request) && *at->message != last) {
            memcpy(latest, at->message + 1, piece_bytes(at));
            at->has_news = true;
            expect(self, at);
        }
        tw_piece_unpack(at->piece, &problem->matrix, latest, problem->x);
        has_heard_all &= at->has_news;
    }
    self->rounds += has_heard_all;
    for (link *at = self->links; at < end && has_heard_all; at++) at->has_news = false;
}

/* A neighbour that has not taken the previous message gets no new one, so none pile up before a slow rank. */
static void send(const async *self) {
    const tw_problem *problem = self->jacobi.problem;
    for (link *at = self->links + self->route->incoming; at < self->links + self->route->count; at++) {
        if (!tw_request_is_done(self->route->ranks, &at->request)) continue;
        *at->message = more;
        tw_piece_pack(at->piece, &problem->matrix, problem->x, at->message + 1);
        at->request = tw_ranks_hand_over(self->route->ranks, at->piece->rank, TAG + at->piece->number, at->message,
                                         sizeof more + piece_bytes(at));
    }
}

static void drain(const async *self) {
    tw_ranks *ranks = self->route->ranks;
    link *outgoing = self->links + self->route->incoming, *end = self->links + self->route->count;
    for (link *at = outgoing; at < end; at++)
        at->farewell = tw_ranks_send(ranks, at->piece->rank, TAG + at->piece->number, &last, sizeof last);
    for (link *at = self->links; at < outgoing; at++)
        while (at->request.is_active) {
            tw_requests_wait(ranks, &at->request, 1);
            if (*at->message != last) expect(self, at);
        }
    for (link *at = outgoing; at < end; at++) {
        tw_requests_wait(ranks, &at->request, 1);
        tw_requests_wait(ranks, &at->farewell, 1);
    }
}

enum { SQUARES, SCALED_SUM, RANKS_BEHIND, QUESTIONS };

static void fill_ballot(const async *self, int64_t quota, double ballot[QUESTIONS]) {
    const tw_problem *problem = self->jacobi.problem;
    ballot[SQUARES] = tw_pass_run_here(problem, (tw_pass){TW_PASS_RESIDUAL, .other = problem->r}).sum[0];
    ballot[SCALED_SUM] = 0;
    if (problem->singular)
        ballot[SCALED_SUM] = tw_pass_run_here(problem, (tw_pass){TW_PASS_RESIDUAL, .other = problem->scale}).sum[0];
    ballot[RANKS_BEHIND] = self->rounds < quota;
}

/* A spell also ends if the residual soars, or is mostly the constant that a singular problem has yet to lose. */
static bool ends_spell(const tw_problem *problem, const double ballot[QUESTIONS], double start, double target) {
    double residual = sqrt(ballot[SQUARES]) / problem->b_norm, points = (double)tw_system_unknowns(problem->system);
    double constant = fabs(ballot[SCALED_SUM]) / problem->scale_sum * sqrt(points) / problem->b_norm;
    return ballot[RANKS_BEHIND] == 0 || residual < 0.9 * target || !(residual < TW_SETBACK * start) ||
           constant > residual / 2;
}

/* Returns this rank's sweeps. */
static int64_t relax_for_spell(async *self, int64_t done, double residual, double target) {
    const tw_problem *problem = self->jacobi.problem;
    tw_ranks *ranks = self->route->ranks;
    int sweeps = problem->matrix.window->sweeps;
    int64_t quota = tw_max(SWEEPS_BETWEEN_VOTES, done / 4) / sweeps;
    double ballot[QUESTIONS];
    tw_request vote = {0};
    for (int64_t made = sweeps, voted_at = 0;; made += sweeps) {
        tw_jacobi_sweep(&self->jacobi, sweeps);
        send(self);
        receive(self);
        if (vote.is_active && tw_request_is_done(ranks, &vote) && ends_spell(problem, ballot, residual, target))
            return made;
        if (vote.is_active || made - voted_at < tw_min(done, SWEEPS_BETWEEN_VOTES)) continue;
        fill_ballot(self, quota, ballot);
        vote = tw_ranks_combine_later(ranks, TW_REAL_SUM, ballot, QUESTIONS);
        voted_at = made;
    }
}

/* Sweeps without news may gain nothing, so progress is judged by the rounds that every rank has made. */
static int64_t improve(void *state, int64_t done, double residual, double target) {
    async *self = state;
    const tw_problem *problem = self->jacobi.problem;
    tw_stencil_refresh(&problem->matrix, problem->b);
    tw_stencil_refresh(&problem->matrix, problem->x);
    self->rounds = 0;
    for (link *at = self->links; at < self->links + self->route->incoming; at++)
        if (!at->piece->stays) expect(self, at);
    int64_t made = relax_for_spell(self, done, residual, target);
    drain(self);
    int64_t negated[] = {-self->rounds, -made};
    tw_ranks_combine(self->route->ranks, TW_WHOLE_MAX, negated, TW_COUNT(negated));
    int64_t counted = tw_max(1, -negated[0]) * problem->matrix.window->sweeps, fewest = -negated[1];
    self->uncounted = (done > 0 ? self->uncounted : 0) + fewest - counted;
    return counted;
}

static int64_t improve_in_step(void *state, int64_t done, double residual, double target) {
    return tw_method_jacobi.improve(&((async *)state)->jacobi, done, residual, target);
}

static int64_t uncounted(const void *state) {
    return ((const async *)state)->uncounted;
}

const tw_method tw_method_async_ranks = {0.5, 0.999, true, prepare, improve, improve_in_step, .uncounted = uncounted};
