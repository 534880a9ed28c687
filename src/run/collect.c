#include "run/collect.h"

#include <stdlib.h>

#include "array/slabs.h"

enum { TAG_PIECES = 400, TAG_ORDER, TAG_PARCEL, TAG_FAILURE, MOST_BYTES = TW_MOST_FETCHED * sizeof(double) };

typedef struct order {
    int array; /* -1 at the end */
    tw_status status;
    tw_box box;
} order;

tw_status tw_collector_create(tw_collector *c, tw_ranks *ranks, int holders, int arrays, tw_error *error) {
    size_t known = tw_ranks_own(ranks) ? 1 : (size_t)holders, bytes = tw_ranks_count(ranks) > 1 ? MOST_BYTES : 1;
    *c = (tw_collector){.ranks = ranks,
                        .holders = holders,
                        .arrays = arrays,
                        .pieces = calloc(known * (size_t)arrays + 1, sizeof *c->pieces),
                        .requests = calloc(2 * known, sizeof *c->requests),
                        .parcels = malloc(bytes),
                        .assembled = malloc(bytes)};
    return c->pieces && c->requests && c->parcels && c->assembled ? TW_OK : tw_fail_memory(error);
}

void tw_collector_release(tw_collector *c) {
    free(c->pieces), free(c->requests), free(c->parcels), free(c->assembled);
}

static size_t bytes_of(const tw_array *array) {
    return (size_t)tw_array_count(array) * tw_type_size(array->type);
}

/* A box that lies within the piece. */
static tw_array part_of(const tw_piece *piece, tw_box box) {
    for (int axis = 0; axis < TW_AXES; axis++) box.lo[axis] -= piece->box.lo[axis], box.hi[axis] -= piece->box.lo[axis];
    return tw_array_within(&piece->array, &box);
}

static void send_now(const tw_collector *c, int tag, const void *data, size_t bytes) {
    tw_requests_wait(c->ranks, (tw_request[]){tw_ranks_send(c->ranks, 0, tag, data, bytes)}, 1);
}

static void receive_now(const tw_collector *c, int tag, void *data, size_t bytes) {
    tw_requests_wait(c->ranks, (tw_request[]){tw_ranks_receive(c->ranks, 0, tag, data, bytes)}, 1);
}

tw_status tw_serve(tw_collector *c, tw_error *error) {
    order next = {.array = -1};
    send_now(c, TAG_PIECES, c->pieces, (size_t)c->arrays * sizeof *c->pieces);
    while (receive_now(c, TAG_ORDER, &next, sizeof next), next.array >= 0) {
        const tw_piece *own = &c->pieces[next.array];
        tw_array from = part_of(own, tw_box_intersect(&own->box, &next.box)),
                 parcel = tw_array_packed(c->parcels, from.type, from.rank, from.shape);
        tw_array_copy(&from, &parcel);
        send_now(c, TAG_PARCEL, parcel.data, bytes_of(&parcel));
    }
    if (next.status == TW_OK) return TW_OK;
    tw_error failure = {""};
    receive_now(c, TAG_FAILURE, &failure, sizeof failure);
    return tw_fail(error, next.status, "%s", failure.message);
}

static tw_piece *piece_of(const tw_collector *c, int holder, int array) {
    return c->pieces + (int64_t)holder * c->arrays + array;
}

void tw_collect_begin(tw_collector *c, int first) {
    c->first = first;
    for (int holder = !first; holder < c->holders; holder++)
        c->requests[holder] = tw_ranks_receive(c->ranks, first + holder, TAG_PIECES, piece_of(c, holder, 0),
                                               (size_t)c->arrays * sizeof *c->pieces);
    tw_requests_wait(c->ranks, c->requests, c->holders);
}

tw_array tw_collect_outline(const tw_collector *c, int array) {
    tw_box whole = c->pieces[array].box;
    for (int holder = 1; holder < c->holders; holder++) whole = tw_box_hull(&whole, &piece_of(c, holder, array)->box);
    return tw_array_for_box(NULL, &c->pieces[array].array, &whole);
}

/* The holders' parcels do not overlap, so they fit one after another in the room for the box. */
static void order_parcels(tw_collector *c, const order *wanted) {
    int count = 0;
    char *place = c->parcels;
    for (int holder = !c->first; holder < c->holders; holder++) {
        const tw_piece *piece = piece_of(c, holder, wanted->array);
        tw_box shared = tw_box_intersect(&piece->box, &wanted->box);
        size_t bytes = (size_t)tw_box_count(&shared) * tw_type_size(piece->array.type);
        if (!bytes) continue;
        c->requests[count++] = tw_ranks_receive(c->ranks, c->first + holder, TAG_PARCEL, place, bytes);
        c->requests[count++] = tw_ranks_send(c->ranks, c->first + holder, TAG_ORDER, wanted, sizeof *wanted);
        place += bytes;
    }
    tw_requests_wait(c->ranks, c->requests, count);
}

tw_array tw_collect_box(void *collector, int array, const tw_box *box) {
    tw_collector *c = collector;
    order_parcels(c, &(order){.array = array, .box = *box});
    tw_piece assembled = {tw_array_for_box(c->assembled, &c->pieces[array].array, box), *box};
    char *place = c->parcels;
    for (int holder = 0; holder < c->holders; holder++) {
        const tw_piece *piece = piece_of(c, holder, array);
        tw_box shared = tw_box_intersect(&piece->box, box);
        if (tw_box_is_empty(&shared)) continue;
        bool is_own = c->first + holder == 0;
        tw_array from = is_own ? part_of(piece, shared) : tw_array_for_box(place, &piece->array, &shared);
        if (tw_box_count(&shared) == tw_box_count(box)) return from;
        tw_array_copy(&from, (tw_array[]){part_of(&assembled, shared)});
        place += is_own ? 0 : bytes_of(&from);
    }
    return assembled.array;
}

void tw_collect_end(tw_collector *c, tw_status status, const tw_error *error) {
    order last = {.array = -1, .status = status};
    int count = 0;
    for (int holder = !c->first; holder < c->holders; holder++) {
        c->requests[count++] = tw_ranks_send(c->ranks, c->first + holder, TAG_ORDER, &last, sizeof last);
        if (status != TW_OK)
            c->requests[count++] = tw_ranks_send(c->ranks, c->first + holder, TAG_FAILURE, error, sizeof *error);
    }
    tw_requests_wait(c->ranks, c->requests, count);
}
