#include "solve/transfer.h"

#include <string.h>

enum { TAG = 300, LONGEST_MESSAGE = 1 << 30, ROWS_AT_ONCE = 16 };

tw_team tw_team_along(const tw_system *system, int axis, tw_pool *pool) {
    const tw_partition *partition = &system->part->partition;
    int place[TW_AXES];
    tw_partition_place(partition, tw_ranks_own(system->part->ranks), place);
    tw_team team = {system->part->ranks, axis, partition->parts[axis], .own = place[axis]};
    team.numbers = tw_pool_take(pool, team.count, sizeof *team.numbers);
    team.starts = tw_pool_zeros(pool, team.count + 1, sizeof *team.starts);
    for (place[axis] = 0; place[axis] < team.count && !pool->failed; place[axis]++) {
        int number = team.numbers[place[axis]] = tw_partition_number(partition, place);
        team.starts[place[axis] + 1] = tw_system_rows_of(system, number).hi[axis];
    }
    return team;
}

static tw_transfer begin(const tw_team *team, int most_legs, const int64_t shape[TW_AXES], int threads, tw_pool *pool) {
    tw_transfer transfer = {team->ranks, tw_kernels_for_host(0), threads,
                            .legs = tw_pool_take(pool, most_legs, sizeof *transfer.legs)};
    memcpy(transfer.shape, shape, sizeof transfer.shape);
    return transfer;
}

static bool stays_here(const tw_transfer *transfer, const tw_leg *leg) {
    return leg->rank == tw_ranks_own(transfer->ranks);
}

static void take_buffers(tw_transfer *transfer, tw_pool *pool) {
    int64_t messages = 0;
    for (int end = 0; end < 2; end++) {
        int64_t points = 0;
        for (const tw_leg *leg = transfer->legs; leg < transfer->legs + transfer->count; leg++)
            if (!stays_here(transfer, leg)) points += tw_box_count(&leg->ends[end]);
        transfer->packed[end] = tw_pool_take(pool, points, sizeof(double));
        messages += transfer->count + points * (int64_t)sizeof(double) / LONGEST_MESSAGE;
    }
    transfer->requests = tw_pool_take(pool, messages, sizeof *transfer->requests);
}

static tw_box slab(const int64_t shape[TW_AXES], int axis, int64_t lo, int64_t hi) {
    tw_box box = {.hi = {shape[0], shape[1], shape[2]}};
    box.lo[axis] = lo, box.hi[axis] = hi;
    return box;
}

tw_transfer tw_transfer_to_pencils(const tw_team *team, const int64_t shape[TW_AXES], int threads, tw_pool *pool) {
    tw_transfer transfer = begin(team, team->count, shape, threads, pool);
    if (pool->failed) return transfer;
    int earlier = team->axis == 0, later = team->axis == 2 ? 1 : 2;
    int dealt = shape[earlier] >= tw_min(shape[later], 8 * (int64_t)team->count) ? earlier : later;
    tw_box rows = slab(shape, 0, 0, shape[0]), own = tw_box_share(&rows, dealt, team->own, team->count);
    transfer.shape[team->axis] = team->starts[team->count];
    transfer.shape[dealt] = own.hi[dealt] - own.lo[dealt];
    transfer.corner[team->axis] = -team->starts[team->own];
    transfer.corner[dealt] = own.lo[dealt];
    for (int k = 0; k < team->count; k++)
        transfer.legs[transfer.count++] =
            (tw_leg){team->numbers[k],
                     {tw_box_share(&rows, dealt, k, team->count),
                      slab(transfer.shape, team->axis, team->starts[k], team->starts[k + 1])}};
    take_buffers(&transfer, pool);
    return transfer;
}

/* The rows of member `giver` that, moved on by `shift`, lie within `reach` of those of `taker`; counted from `origin`.
 */
static tw_box within_reach(const tw_team *team, const tw_system *system, int giver, int taker, int64_t shift,
                           int64_t origin) {
    const int64_t *starts = team->starts, reach = system->reach[team->axis];
    if (starts[taker] == starts[taker + 1]) return (tw_box){0};
    return slab(system->shape, team->axis, tw_max(starts[giver] + shift, starts[taker] - reach) - origin,
                tw_min(starts[giver + 1] + shift, starts[taker + 1] + reach) - origin);
}

tw_transfer tw_transfer_to_halo(const tw_team *team, const tw_system *system, int threads, tw_pool *pool) {
    tw_transfer transfer = begin(team, 3 * team->count, system->shape, threads, pool);
    if (pool->failed) return transfer;
    int axis = team->axis, own = team->own, turns = system->periodic[axis];
    int64_t reach = system->reach[axis], first = team->starts[own];
    transfer.shape[axis] += 2 * reach;
    transfer.corner[axis] = -reach;
    for (int k = 0; k < team->count; k++)
        for (int turn = -turns; turn <= turns; turn++) {
            int64_t shift = turn * system->length[axis];
            transfer.legs[transfer.count++] = (tw_leg){team->numbers[k],
                                                       {within_reach(team, system, own, k, shift, first + shift),
                                                        within_reach(team, system, k, own, shift, first - reach)}};
        }
    take_buffers(&transfer, pool);
    return transfer;
}

tw_array tw_array_like(const tw_array *like, const int64_t shape[TW_AXES], tw_pool *pool) {
    int64_t distinct[TW_AXES];
    for (int axis = 0; axis < TW_AXES; axis++) distinct[axis] = like->stride[axis] ? shape[axis] : 1;
    tw_array array = tw_array_packed(NULL, like->type, TW_AXES, distinct);
    array.data = tw_pool_take(pool, tw_array_count(&array), tw_type_size(array.type));
    for (int axis = 0; axis < TW_AXES; axis++) array.stride[axis] *= like->stride[axis] != 0;
    return array;
}

/* The distinct elements of a box. */
static tw_array piece_of(const tw_array *array, const tw_box *box) {
    tw_array piece = {.type = array->type, .rank = TW_AXES};
    if (tw_box_is_empty(box)) return piece;
    piece.data = tw_array_at(array, box->lo);
    for (int axis = 0; axis < TW_AXES; axis++) {
        piece.shape[axis] = array->stride[axis] ? box->hi[axis] - box->lo[axis] : 1;
        piece.stride[axis] = array->stride[axis];
    }
    return piece;
}

static int64_t bytes_of(const tw_array *piece) {
    return tw_array_count(piece) * (int64_t)tw_type_size(piece->type);
}

typedef struct copying {
    const tw_lane_kernels *lanes;
    tw_array from, to;
    int64_t groups; /* of rows, in a plane */
    bool add;
} copying;

static void copy_group(const void *context, int64_t group, tw_worker *worker) {
    (void)worker;
    const copying *job = context;
    const int64_t at[] = {group / job->groups, group % job->groups * ROWS_AT_ONCE, 0};
    job->lanes->copy((tw_rows){tw_array_at(&job->from, at), job->from.stride[1], 1},
                     (tw_rows){tw_array_at(&job->to, at), job->to.stride[1], 1},
                     tw_min(ROWS_AT_ONCE, job->to.shape[1] - at[1]), job->to.shape[2], job->add);
}

static void copy(const tw_transfer *transfer, tw_array from, tw_array to, bool add) {
    copying job = {transfer->kernels->lanes[to.type], from, to, (to.shape[1] + ROWS_AT_ONCE - 1) / ROWS_AT_ONCE, add};
    tw_each(tw_threads_for(transfer->threads, tw_array_count(&to)), to.shape[0] * job.groups, copy_group, &job);
}

/* Starts to receive, or packs and starts to send, the array at one end. Returns the next free request. */
static tw_request *post(const tw_transfer *transfer, int end, const tw_array *array, bool sends, tw_request *request) {
    char *next = transfer->packed[end];
    for (const tw_leg *leg = transfer->legs; leg < transfer->legs + transfer->count; leg++) {
        if (stays_here(transfer, leg)) continue;
        tw_array piece = piece_of(array, &leg->ends[end]);
        if (sends) copy(transfer, piece, tw_array_packed(next, piece.type, TW_AXES, piece.shape), false);
        for (int64_t left = bytes_of(&piece); left > 0; left -= LONGEST_MESSAGE) {
            size_t bytes = (size_t)tw_min(left, LONGEST_MESSAGE);
            *request++ = sends ? tw_ranks_send(transfer->ranks, leg->rank, TAG, next, bytes)
                               : tw_ranks_receive(transfer->ranks, leg->rank, TAG, next, bytes);
            next += bytes;
        }
    }
    return request;
}

static void move(const tw_transfer *transfer, int target, const tw_array *from, const tw_array *to, bool add) {
    tw_request *end = post(transfer, !target, from, true, post(transfer, target, to, false, transfer->requests));
    tw_requests_wait(transfer->ranks, transfer->requests, (int)(end - transfer->requests));
    char *next = transfer->packed[target];
    for (const tw_leg *leg = transfer->legs; leg < transfer->legs + transfer->count; leg++) {
        tw_array piece = piece_of(to, &leg->ends[target]);
        if (stays_here(transfer, leg)) {
            copy(transfer, piece_of(from, &leg->ends[!target]), piece, add);
        } else {
            copy(transfer, tw_array_packed(next, piece.type, TW_AXES, piece.shape), piece, add);
            next += bytes_of(&piece);
        }
    }
}

void tw_transfer_forth(const tw_transfer *transfer, const tw_array *near, const tw_array *far) {
    move(transfer, 1, near, far, false);
}

void tw_transfer_back(const tw_transfer *transfer, const tw_array *far, const tw_array *near, bool add) {
    move(transfer, 0, far, near, add);
}
