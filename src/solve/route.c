#include "solve/route.h"

#include <string.h>

enum { TAG = 200 };

/* Along one axis: what the ranks at one place own of one run of a window. */
typedef struct segment {
    int place, run;
    int64_t lo, hi; /* in the whole grid */
} segment;

typedef struct segments {
    segment *all;
    int count;
} segments;

static segments find_segments(const tw_division *from, const tw_division *to, bool incoming, tw_pool *pool) {
    int places = incoming ? from->parts : to->parts;
    segments found = {tw_pool_take(pool, 2 * places, sizeof *found.all), 0};
    for (int i = 0; found.all && i < 2 * places; i++) {
        int run = i / places, place = i % places;
        const int64_t *owned = from->cuts + (incoming ? place : from->place);
        const tw_span *held = to->spans + (incoming ? to->place : place);
        segment both = {place, run, tw_max(owned[0], held->lo[run]), tw_min(owned[1], held->hi[run])};
        if (both.lo < both.hi) found.all[found.count++] = both;
    }
    return found;
}

static int count_pieces(const segments along[TW_AXES]) {
    return along[0].count * along[1].count * along[2].count;
}

/* `here` is this rank's end of the journey, and `there` the other. */
static tw_piece make_piece(const segments along[TW_AXES], int index, const tw_window *here, const tw_window *there) {
    tw_piece piece = {0};
    for (int axis = TW_AXES - 1, stride = 1; axis >= 0; stride *= there->axes[axis--].parts) {
        const segment *part = &along[axis].all[index % along[axis].count];
        index /= along[axis].count;
        piece.rank += stride * part->place;
        piece.number += part->run << axis;
        piece.box.lo[axis] = tw_division_local(&here->axes[axis], part->lo);
        piece.box.hi[axis] = piece.box.lo[axis] + part->hi - part->lo;
    }
    return piece;
}

static void add_piece(tw_route *route, tw_piece piece) {
    piece.offset = route->points;
    route->points += route->gathers || !piece.stays ? tw_box_count(&piece.box) : 0;
    route->pieces[route->count++] = piece;
}

tw_route *tw_route_plan(const tw_window *from, const tw_window *to, tw_pool *pool) {
    if (!from || !to) return NULL;
    segments in[TW_AXES], out[TW_AXES];
    for (int axis = 0; axis < TW_AXES; axis++) {
        in[axis] = find_segments(&from->axes[axis], &to->axes[axis], true, pool);
        out[axis] = find_segments(&from->axes[axis], &to->axes[axis], false, pool);
    }
    int incoming = count_pieces(in), outgoing = to->is_whole || !from->ranks ? 0 : count_pieces(out);
    tw_route *route = tw_pool_take(pool, 1, sizeof *route);
    tw_piece *pieces = tw_pool_take(pool, incoming + outgoing, sizeof *pieces);
    if (pool->failed) return NULL;
    *route = (tw_route){
        from->ranks, from->ranks && to->is_whole, {in[0].count, in[1].count, in[2].count}, incoming, .pieces = pieces};
    for (int i = 0; i < incoming; i++) {
        tw_piece piece = make_piece(in, i, to, from);
        piece.stays = piece.rank == tw_ranks_own(from->ranks);
        for (int axis = 0; piece.stays && axis < TW_AXES; axis++)
            piece.source[axis] =
                tw_division_local(&from->axes[axis], tw_division_global(&to->axes[axis], piece.box.lo[axis]));
        add_piece(route, piece);
    }
    for (int i = 0; i < outgoing; i++) {
        tw_piece piece = make_piece(out, i, from, to);
        if (piece.rank != tw_ranks_own(from->ranks)) add_piece(route, piece);
    }
    route->buffer = tw_pool_take(pool, route->points, sizeof *route->buffer);
    route->requests = tw_pool_zeros(pool, route->count, sizeof *route->requests);
    return pool->failed ? NULL : route;
}

tw_window *tw_route_halo(tw_window *window, tw_pool *pool) {
    if (window) window->halo = tw_route_plan(window, window, pool);
    return pool->failed ? NULL : window;
}

/* A vector, or if that is NULL the stencil's rows. A message is [line][slot][point]. */
typedef struct cargo {
    const tw_stencil *stencil;
    const double *vector;
    int slots;
} cargo;

static int64_t box_length(const tw_box *box, int axis) {
    return box->hi[axis] - box->lo[axis];
}

static const double *line_of(const cargo *load, int64_t i, int64_t j) {
    int64_t line = i * load->stencil->shape[1] + j;
    return load->vector ? load->vector + line * load->stencil->pitch : load->stencil->line[line];
}

static void copy_runs(const double *from, int64_t from_step, double *to, int64_t to_step, int64_t length, int count) {
    for (int run = 0; run < count; run++)
        memcpy(to + run * to_step, from + run * from_step, (size_t)length * sizeof *to);
}

static void pack(const cargo *load, const int64_t start[TW_AXES], const tw_box *box, double *message) {
    int64_t length = box_length(box, 2);
    for (int64_t i = 0; i < box_length(box, 0); i++)
        for (int64_t j = 0; j < box_length(box, 1); j++, message += load->slots * length)
            copy_runs(line_of(load, start[0] + i, start[1] + j) + start[2], load->stencil->width, message, length,
                      length, load->slots);
}

void tw_piece_pack(const tw_piece *piece, const tw_stencil *stencil, const double *vector, double *message) {
    pack(&(cargo){stencil, vector, 1}, piece->box.lo, &piece->box, message);
}

static void put_run(const tw_stencil *stencil, const tw_box *box, int64_t i, int64_t j, const double *run,
                    double *vector) {
    double *line = vector + (i * stencil->shape[1] + j) * stencil->pitch;
    memcpy(line + box->lo[2], run, (size_t)box_length(box, 2) * sizeof *run);
    tw_stencil_wrap(stencil, line);
}

void tw_piece_unpack(const tw_piece *piece, const tw_stencil *stencil, const double *message, double *vector) {
    const tw_box *box = &piece->box;
    for (int64_t i = box->lo[0]; i < box->hi[0]; i++)
        for (int64_t j = box->lo[1]; j < box->hi[1]; j++, message += box_length(box, 2))
            put_run(stencil, box, i, j, message, vector);
}

/* Adding zeros to a value leaves it as it was. */
static void gather(const tw_route *route, const cargo *load, double *buffer) {
    memset(buffer, 0, (size_t)(route->points * load->slots) * sizeof *buffer);
    for (const tw_piece *piece = route->pieces; piece < route->pieces + route->incoming; piece++)
        if (piece->stays) pack(load, piece->source, &piece->box, buffer + piece->offset * load->slots);
    tw_ranks_combine(route->ranks, TW_REAL_SUM, buffer, route->points * load->slots);
}

/* The pieces are in the buffer once the route's requests are done. */
static void dispatch(const tw_route *route, const cargo *load, double *buffer) {
    if (route->gathers) gather(route, load, buffer);
    for (int i = 0; i < route->count && !route->gathers; i++) {
        const tw_piece *piece = &route->pieces[i];
        double *message = buffer + piece->offset * load->slots;
        size_t bytes = (size_t)(tw_box_count(&piece->box) * load->slots) * sizeof *message;
        if (i >= route->incoming) {
            pack(load, piece->box.lo, &piece->box, message);
            route->requests[i] = tw_ranks_send(route->ranks, piece->rank, TAG + piece->number, message, bytes);
        } else if (!piece->stays) {
            route->requests[i] = tw_ranks_receive(route->ranks, piece->rank, TAG + piece->number, message, bytes);
        }
    }
}

/* Where the line (i, j) of the second window comes from, for a piece that stays. */
static const double *source_of(const cargo *load, const tw_piece *piece, int64_t i, int64_t j) {
    const int64_t *source = piece->source, *lo = piece->box.lo;
    return line_of(load, source[0] + i - lo[0], source[1] + j - lo[1]) + source[2];
}

typedef struct copying {
    const cargo *load;
    const tw_piece *piece;
    const tw_stencil *to;
    double *result;
} copying;

static void copy_line(const void *context, int64_t item, tw_worker *worker) {
    (void)worker;
    const copying *job = context;
    const tw_box *box = &job->piece->box;
    int64_t i = box->lo[0] + item / box_length(box, 1), j = box->lo[1] + item % box_length(box, 1);
    put_run(job->to, box, i, j, source_of(job->load, job->piece, i, j), job->result);
}

void tw_route_move(const tw_route *route, const tw_stencil *from, const double *vector, const tw_stencil *to,
                   double *result) {
    const cargo load = {from, vector, 1};
    const tw_piece *end = route->pieces + route->incoming;
    dispatch(route, &load, route->buffer);
    for (const tw_piece *piece = route->pieces; piece < end && vector != result; piece++)
        if (piece->stays)
            tw_each(to->threads, tw_box_rows(&piece->box, TW_AXES), copy_line, &(copying){&load, piece, to, result});
    tw_requests_wait(route->ranks, route->requests, route->count);
    for (const tw_piece *piece = route->pieces; piece < end; piece++)
        if (!piece->stays) tw_piece_unpack(piece, to, route->buffer + piece->offset, result);
}

typedef struct spreading {
    const tw_route *route;
    cargo load;
    const tw_stencil *to;
    double *buffer, *store;
} spreading;

/* The first of the pieces that make up a line. */
static const tw_piece *find_pieces(const tw_route *route, int64_t i, int64_t j) {
    const tw_piece *piece = route->pieces;
    while (piece->box.hi[0] <= i) piece += route->across[1] * route->across[2];
    while (piece->box.hi[1] <= j) piece += route->across[2];
    return piece;
}

/* A line that is wholly this rank's own is not copied. */
static void spread_line(const void *context, int64_t line, tw_worker *worker) {
    const spreading *job = context;
    const tw_stencil *from = job->load.stencil, *to = job->to;
    int64_t i = line / to->shape[1], j = line % to->shape[1];
    const tw_piece *piece = find_pieces(job->route, i, j), *end = piece + job->route->across[2];
    if (piece->stays && piece + 1 == end && from->shape[2] == to->shape[2]) {
        to->line[line] = source_of(&job->load, piece, i, j);
        return;
    }
    double *entries = tw_stencil_new_line(to, job->store, worker);
    for (int slots = job->load.slots; piece < end; piece++) {
        const tw_box *box = &piece->box;
        int64_t length = box_length(box, 2), row = (i - box->lo[0]) * box_length(box, 1) + j - box->lo[1];
        const double *runs =
            piece->stays ? source_of(&job->load, piece, i, j) : job->buffer + (piece->offset + row * length) * slots;
        copy_runs(runs, piece->stays ? from->width : length, entries + box->lo[2], to->width, length, slots);
    }
    tw_stencil_keep_line(to, line, entries, worker);
}

tw_status tw_route_spread(const tw_route *route, const tw_stencil *from, tw_stencil *to, tw_pool *pool,
                          tw_error *error) {
    const tw_stencil source = *from; /* which may be `to` */
    spreading job = {route, {&source, NULL, TW_SLOTS + from->count}, .to = to};
    job.buffer = tw_pool_take(pool, route->points * job.load.slots, sizeof *job.buffer);
    job.store = tw_pool_take(pool, to->lines * job.load.slots * to->width, sizeof *job.store);
    to->line = tw_pool_take(pool, to->lines, sizeof *to->line);
    TW_TRY(tw_stencil_agree(&source, pool, error));
    dispatch(route, &job.load, job.buffer);
    tw_requests_wait(route->ranks, route->requests, route->count);
    tw_each(to->threads, to->lines, spread_line, &job);
    memcpy(to->strength, source.strength, sizeof to->strength);
    return TW_OK;
}

void tw_stencil_refresh(const tw_stencil *stencil, double *vector) {
    if (stencil->window) tw_route_move(stencil->window->halo, stencil, vector, stencil, vector);
}
