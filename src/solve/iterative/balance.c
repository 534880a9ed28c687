/* Finds factors for the rows of a matrix that make it symmetric, or as nearly so as simple choices can. Multigrid's
 * restriction is the transpose of its interpolation, which suits only such a matrix, and the factors of a singular
 * matrix are the weights with which its right-hand side must sum to 0. */
#include <string.h>

#include "solve/iterative/halo.h"
#include "solve/iterative/operations.h"

static int opposite_slot(const tw_stencil *matrix, int k) {
    int back[TW_AXES];
    for (int axis = 0; axis < TW_AXES; axis++)
        back[axis] = tw_shortest_offset(-matrix->offset[k][axis], matrix->shape[axis], matrix->periodic[axis]);
    return tw_stencil_slot(matrix, back);
}

/* Past a boundary, tw_stencil_neighbour comes round to the far end of a subdomain, whose rows do not point back. */
static bool crosses_boundary(const tw_stencil *matrix, int64_t line, int k) {
    for (int axis = 0; axis < 2; axis++) {
        int64_t column = tw_index_along(matrix, axis, line) + matrix->offset[k][axis];
        if (!matrix->periodic[axis] && (column < 0 || column >= matrix->shape[axis])) return true;
    }
    return false;
}

/* scale_i a_ij = scale_j a_ji, for the points of one line and their neighbours at one offset that come before them.
 * This sets the scales that are not yet `known`, and says whether the others agree. Blocks that are further along
 * any axis have yet to find theirs. */
static bool match_neighbours(const tw_problem *problem, int64_t line, int k, double *known) {
    const tw_stencil *matrix = &problem->matrix;
    int along = matrix->offset[k][2], slot = opposite_slot(matrix, k);
    int64_t other = tw_stencil_neighbour(matrix, line, matrix->offset[k]);
    const tw_box *own = &matrix->own;
    if (!slot) return false;
    if (other > line || (other == line && along > 0)) return true;
    if (crosses_boundary(matrix, line, k) || other % matrix->shape[1] >= own->hi[1]) return true;
    const double *there = tw_stencil_entries(matrix, line, TW_SLOTS + k),
                 *here = tw_stencil_entries(matrix, other, slot);
    double *scale = problem->scale->values + line * matrix->pitch,
           *theirs = problem->scale->values + other * matrix->pitch;
    for (int64_t i = tw_max(own->lo[2], -along); i < own->hi[2] - tw_max(0, along); i++) {
        double a = there[i], b = here[i + along];
        if (a == 0 && b == 0) continue;
        if (other == line) known[i + along] = 1;
        double wanted = a == b ? theirs[i + along] : theirs[i + along] * (b / a);
        if (!(wanted > 1e-6 && wanted < 1e6)) return false;
        if (known[i] != 0 && fabs(wanted - scale[i]) > 1e-4 * wanted) return false;
        if (known[i] == 0) scale[i] = wanted;
        known[i] = 1;
    }
    return true;
}

/* Goes through the lines in order, tying each to earlier lines and then to itself. It borrows r. */
static bool symmetrise_block(const tw_problem *problem) {
    const tw_stencil *matrix = &problem->matrix;
    for (int64_t row = 0, rows = tw_box_rows(&matrix->own, TW_AXES); row < rows; row++) {
        int64_t index[TW_AXES];
        tw_box_row_start(&matrix->own, TW_AXES, row, index);
        int64_t line = index[0] * matrix->shape[1] + index[1];
        memset(problem->r->values, 0, (size_t)matrix->width * sizeof(double));
        for (int turn = 0; turn < 2 * matrix->count; turn++) {
            const int *offset = matrix->offset[turn % matrix->count];
            if ((!offset[0] && !offset[1]) != (turn >= matrix->count)) continue;
            if (!match_neighbours(problem, line, turn % matrix->count, problem->r->values)) return false;
        }
    }
    return true;
}

/* A block is tied to those before it, so the ranks take turns, in a wave from the first corner. */
static bool symmetrise(const tw_problem *problem) {
    const tw_subdomain *subdomain = problem->matrix.subdomain;
    if (!subdomain) return symmetrise_block(problem);
    int own_turn = 0, last_turn = 0;
    for (int axis = 0; axis < TW_AXES; axis++) {
        own_turn += subdomain->axes[axis].place;
        last_turn += subdomain->axes[axis].parts - 1;
    }
    int64_t failed = 0;
    for (int turn = 0; turn <= last_turn && !failed; turn++) {
        failed = turn == own_turn && !symmetrise_block(problem);
        tw_ranks_allreduce(subdomain->ranks, TW_ALLREDUCE_OR, &failed, 1);
        tw_stencil_exchange_halo(&problem->matrix, problem->scale);
    }
    return !failed;
}

static void weigh_as_integral(const void *job, int64_t line, tw_loop_thread *worker) {
    (void)worker;
    const tw_problem *problem = job;
    const tw_band_system *system = problem->system;
    double *scale = problem->scale->values + line * problem->whole.pitch + problem->whole.own.lo[2];
    int64_t last = system->shape[2] - 1;
    double inner = tw_stencil_line_weight(&problem->whole, system, line);
    for (int64_t i = 0; i <= last; i++) scale[i] = scale[i] == 0 ? 0 : inner;
    scale[0] *= tw_system_weight(system, 2, 0);
    if (last > 0) scale[last] *= tw_system_weight(system, 2, last);
}

/* Sums the squared relative difference between a_ij and a_ji: with the present scales, and with rows of equal size.
 * Also finds the largest weight. */
static void measure_asymmetry(const void *job, int64_t line, tw_loop_thread *worker) {
    const tw_problem *problem = job;
    const tw_stencil *matrix = &problem->matrix;
    const double *own[] = {problem->scale->values + line * matrix->pitch,
                           tw_stencil_entries(matrix, line, TW_SLOT_WEIGHT)};
    int64_t first = matrix->own.lo[2], end = matrix->own.hi[2];
    for (int64_t i = first; i < end; i++) worker->totals.largest = fmax(worker->totals.largest, fabs(own[1][i]));
    for (int k = 0; k < matrix->count; k++) {
        int along = matrix->offset[k][2], slot = opposite_slot(matrix, k);
        int64_t other = tw_stencil_neighbour(matrix, line, matrix->offset[k]);
        if (!slot || slot < TW_SLOTS + k || crosses_boundary(matrix, line, k)) continue;
        const double *theirs[] = {problem->scale->values + other * matrix->pitch,
                                  tw_stencil_entries(matrix, other, TW_SLOT_WEIGHT)};
        const double *there = tw_stencil_entries(matrix, line, TW_SLOTS + k),
                     *here = tw_stencil_entries(matrix, other, slot);
        for (int choice = 0; choice < 2; choice++) {
            double sum = 0;
            for (int64_t i = tw_max(first, -along); i < tw_min(end, matrix->shape[2] - along); i++) {
                double a = fabs(own[choice][i] * there[i]), b = fabs(theirs[choice][i + along] * here[i + along]);
                double difference = a == b ? 0 : (a - b) / (a + b);
                sum += difference * difference;
            }
            worker->totals.sum[choice] += sum;
        }
    }
}

typedef struct equalising {
    const tw_problem *problem;
    double largest;
} equalising;

static void equalise_rows(const void *context, int64_t line, tw_loop_thread *worker) {
    (void)worker;
    const equalising *job = context;
    const tw_stencil *matrix = &job->problem->matrix;
    const double *weight = tw_stencil_entries(matrix, line, TW_SLOT_WEIGHT);
    double *scale = job->problem->scale->values + line * matrix->pitch;
    for (int64_t i = 0; i < matrix->shape[2]; i++)
        if (scale[i] != 0 && weight[i] != 0) scale[i] = fabs(weight[i]) / job->largest;
}

/* With advection no factors may do. Then the rows of div(k grad u) are best left alone, and those of c laplace(u) best
 * brought to one size. */
bool tw_problem_balance(const tw_problem *problem, bool searches) {
    const tw_stencil *matrix = &problem->matrix;
    tw_vector_op integral = {.kind = TW_SETUP_INTEGRAL_SCALES, .matrix = matrix};
    tw_set_up(integral, weigh_as_integral, problem);
    if (searches && symmetrise(problem)) return true;
    if (searches) tw_set_up(integral, weigh_as_integral, problem);
    tw_stencil_exchange_halo(matrix, problem->scale);
    tw_totals asymmetry =
        tw_set_up((tw_vector_op){.kind = TW_SETUP_ASYMMETRY, .matrix = matrix}, measure_asymmetry, problem);
    if (asymmetry.sum[1] < asymmetry.sum[0] - 0.1 * sqrt((double)tw_stencil_unknowns(matrix)))
        tw_set_up((tw_vector_op){.kind = TW_SETUP_EQUALISE, .alpha = asymmetry.largest, .matrix = matrix},
                  equalise_rows, &(equalising){problem, asymmetry.largest});
    bool is_symmetric = !searches && asymmetry.sum[0] < 0.01;
    for (int k = 0; k < matrix->count; k++) is_symmetric &= opposite_slot(matrix, k) != 0;
    return is_symmetric;
}
