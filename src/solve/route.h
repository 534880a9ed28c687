/* The iterative solvers' talk: carrying the points that each rank owns in one window to all who hold them in another.
 * Blocks may be thinner than margins, or empty, so the ranks that talk need not be next to each other. */
#ifndef TW_SOLVE_ROUTE_H
#define TW_SOLVE_ROUTE_H

#include "solve/stencil.h"

/* A box that travels as one message. No two between the same ranks have the same number. */
enum { TW_PIECE_NUMBERS = 8 };
typedef struct tw_piece {
    int rank, number;
    tw_box box;     /* in this rank's window */
    int64_t offset; /* in the buffer, in points */
    bool stays;     /* this rank has it already, from `source` on in the first window */
    int64_t source[TW_AXES];
} tw_piece;

typedef struct tw_route {
    tw_ranks *ranks;
    bool gathers;        /* every rank wants everything, which one collective brings */
    int across[TW_AXES]; /* the incoming pieces tile the window, in C order, so many along each axis */
    int incoming, count; /* the outgoing ones follow */
    tw_piece *pieces;
    int64_t points; /* in the buffer */
    double *buffer;
    tw_request *requests;
} tw_route;

/* Between two windows of one grid. NULL if either is, or if memory runs out. */
tw_route *tw_route_plan(const tw_window *from, const tw_window *to, tw_pool *pool);

/* Gives the window its halo, and returns it, or NULL. */
tw_window *tw_route_halo(tw_window *window, tw_pool *pool);

/* Fills all of `result`. The stencils give the vectors' layouts. */
void tw_route_move(const tw_route *route, const tw_stencil *from, const double *vector, const tw_stencil *to,
                   double *result);

/* Likewise fills a stencil, which has the same offsets, with the rows of another. It opens with an agreement. */
tw_status tw_route_spread(const tw_route *route, const tw_stencil *from, tw_stencil *to, tw_pool *pool,
                          tw_error *error);

void tw_piece_pack(const tw_piece *piece, const tw_stencil *stencil, const double *vector, double *message);
void tw_piece_unpack(const tw_piece *piece, const tw_stencil *stencil, const double *message, double *vector);

/* Fills a vector's margin, if the stencil is shared. */
void tw_stencil_refresh(const tw_stencil *stencil, double *vector);

/* Fails if the pool has, on any rank that shares the stencil. It comes between taking memory and the next talk. */
static inline tw_status tw_stencil_agree(const tw_stencil *stencil, const tw_pool *pool, tw_error *error) {
    tw_status own = pool->failed ? tw_fail_memory(error) : TW_OK;
    tw_status all = tw_ranks_agree(tw_stencil_ranks(stencil), "setting up a level", 0, own, error);
    return own == TW_OK ? all : own;
}

#endif
