/* The solver `async` across ranks. Each rank makes Jacobi sweeps on its subdomain with the latest halo that it has
 * received, and waits for no other. Now and then the ranks add up their residuals in a non-blocking allreduce, the
 * *vote*, which decides whether to stop and compute the true residual.
 *
 * A vote adds up residuals from different moments, so it proves nothing, and only ends a *spell* of sweeps. All ranks
 * learn that from the same vote, send a last message on every link, and receive up to the last. Then x stands still,
 * and the caller finds its true residual. */
#include <string.h>

#include "solve/iterative/halo.h"
#include "solve/relax/jacobi.h"

/* The tags are those of the halo exchange, moved past them. */
enum { TAG_SHIFT = TW_SUBDOMAIN_TAGS, SWEEPS_BETWEEN_VOTES = 32 };

/* A message is one number that says whether it is the last, and then, if it is not, a box of the halo. */
static const double more = 0, last = 1;

/* The stream of messages for one box of the halo exchange. */
typedef struct link {
    const tw_message *planned;
    double *message;
    tw_request request, last_request;
    bool has_arrived; /* in this round */
} link;

/* A round ends when a rank has swept, and has heard from all its neighbours. */
typedef struct async {
    tw_jacobi jacobi;
    const tw_exchange_plan *plan; /* whose buffer keeps the latest halo */
    link *links;                  /* those that receive, and then those that send */
    int incoming, count;
    int64_t rounds, uncounted; /* in this spell; of the slowest rank's sweeps in this solve */
} async;

static tw_status prepare(const tw_problem *problem, tw_pool *pool, void **state, tw_error *error) {
    const tw_exchange_plan *plan = &problem->matrix.subdomain->halo_exchange->plan;
    int incoming = plan->receives.count, count = incoming + plan->sends.count;
    async *self = tw_pool_zeros(pool, 1, sizeof *self);
    link *links = tw_pool_zeros(pool, count, sizeof *links);
    double *next = tw_pool_take(pool, tw_exchange_points(plan) + count, sizeof *next);
    if (pool->failed) return tw_fail_memory(error);
    *state = self;
    *self = (async){.plan = plan, .links = links, .incoming = incoming, .count = count};
    for (int i = 0; i < count; i++) {
        const tw_message *planned = i < incoming ? &plan->receives.items[i] : &plan->sends.items[i - incoming];
        links[i] = (link){.planned = planned, .message = next};
        if (!tw_message_is_local(plan, planned)) next += 1 + tw_box_count(&planned->box);
    }
    return tw_jacobi_prepare(&self->jacobi, problem, pool, error);
}

static size_t box_bytes(const link *at) {
    return (size_t)tw_box_count(&at->planned->box) * sizeof(double);
}

static void expect(const async *self, link *at) {
    at->request = tw_ranks_receive(self->plan->ranks, at->planned->rank, at->planned->tag + TAG_SHIFT, at->message,
                                   sizeof more + box_bytes(at));
}

/* Sweeps overwrite the halo, so the latest values are put back even if no new ones have arrived. */
static void receive(async *self) {
    const tw_problem *problem = self->jacobi.problem;
    const link *end = self->links + self->incoming;
    bool has_heard_all = true;
    for (link *at = self->links; at < end; at++) {
        if (tw_message_is_local(self->plan, at->planned)) continue;
        double *latest = (double *)self->plan->buffer + at->planned->offset;
        while (at->request.is_active && tw_request_is_done(self->plan->ranks, &at->request) && *at->message != last) {
            memcpy(latest, at->message + 1, box_bytes(at));
            at->has_arrived = true;
            expect(self, at);
        }
        tw_stencil_unpack(&problem->matrix, problem->x, &at->planned->box, latest);
        has_heard_all &= at->has_arrived;
    }
    self->rounds += has_heard_all;
    for (link *at = self->links; at < end && has_heard_all; at++) at->has_arrived = false;
}

/* A neighbour that has not taken the previous message gets no new one, so none pile up before a slow rank. */
static void send(const async *self) {
    const tw_problem *problem = self->jacobi.problem;
    for (link *at = self->links + self->incoming; at < self->links + self->count; at++) {
        if (!tw_request_is_done(self->plan->ranks, &at->request)) continue;
        *at->message = more;
        tw_stencil_pack(&problem->matrix, problem->x, &at->planned->box, at->message + 1);
        at->request = tw_ranks_send_synchronous(self->plan->ranks, at->planned->rank, at->planned->tag + TAG_SHIFT,
                                                at->message, sizeof more + box_bytes(at));
    }
}

static void drain(const async *self) {
    tw_ranks *ranks = self->plan->ranks;
    link *outgoing = self->links + self->incoming, *end = self->links + self->count;
    for (link *at = outgoing; at < end; at++)
        at->last_request = tw_ranks_send(ranks, at->planned->rank, at->planned->tag + TAG_SHIFT, &last, sizeof last);
    for (link *at = self->links; at < outgoing; at++)
        while (at->request.is_active) {
            tw_requests_wait(ranks, &at->request, 1);
            if (*at->message != last) expect(self, at);
        }
    for (link *at = outgoing; at < end; at++) {
        tw_requests_wait(ranks, &at->request, 1);
        tw_requests_wait(ranks, &at->last_request, 1);
    }
}

enum { SQUARES, SCALED_SUM, RANKS_BEHIND, QUESTIONS };

static void fill_ballot(const async *self, int64_t quota, double ballot[QUESTIONS]) {
    const tw_problem *problem = self->jacobi.problem;
    ballot[SQUARES] =
        tw_vector_op_run_local(problem, (tw_vector_op){.kind = TW_VEC_RESIDUAL_DOT, .other = problem->r}).sum[0];
    ballot[SCALED_SUM] = 0;
    if (problem->singular)
        ballot[SCALED_SUM] =
            tw_vector_op_run_local(problem, (tw_vector_op){.kind = TW_VEC_RESIDUAL_DOT, .other = problem->scale})
                .sum[0];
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
    tw_ranks *ranks = self->plan->ranks;
    int sweeps = problem->matrix.subdomain->sweeps;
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
        vote = tw_ranks_start_allreduce(ranks, TW_ALLREDUCE_SUM, ballot, QUESTIONS);
        voted_at = made;
    }
}

/* Sweeps without a new halo may gain nothing, so progress is judged by the rounds that every rank has made. */
static int64_t improve(void *state, int64_t done, double residual, double target) {
    async *self = state;
    const tw_problem *problem = self->jacobi.problem;
    tw_stencil_exchange_halo(&problem->matrix, problem->b);
    tw_stencil_exchange_halo(&problem->matrix, problem->x);
    self->rounds = 0;
    for (link *at = self->links; at < self->links + self->incoming; at++)
        if (!tw_message_is_local(self->plan, at->planned)) expect(self, at);
    int64_t made = relax_for_spell(self, done, residual, target);
    drain(self);
    int64_t negated[] = {-self->rounds, -made};
    tw_ranks_allreduce(self->plan->ranks, TW_ALLREDUCE_INT_MAX, negated, TW_COUNT(negated));
    int64_t counted = tw_max(1, -negated[0]) * problem->matrix.subdomain->sweeps, fewest = -negated[1];
    self->uncounted = (done > 0 ? self->uncounted : 0) + fewest - counted;
    return counted;
}

static int64_t improve_in_step(void *state, int64_t done, double residual, double target) {
    return tw_iteration_jacobi.improve(&((async *)state)->jacobi, done, residual, target);
}

static int64_t uncounted(const void *state) {
    return ((const async *)state)->uncounted;
}

const tw_iterative_method tw_iteration_async_ranks = {.share = 0.5,
                                                      .progress = 0.999,
                                                      .patient = true,
                                                      .prepare = prepare,
                                                      .improve = improve,
                                                      .last_resort = improve_in_step,
                                                      .uncounted = uncounted};
