/* The iterative solvers' exchanges between ranks. Each carries the points that a rank owns, in one set of subdomains,
 * to all the ranks that hold those points in another set. With the same set at both ends, that is a halo exchange.
 * Blocks may be thinner than halos, or empty, so the ranks that exchange need not be neighbours. */
#ifndef TW_SOLVE_ITERATIVE_HALO_H
#define TW_SOLVE_ITERATIVE_HALO_H

#include "ranks/exchange.h"
#include "solve/iterative/stencil.h"

/* Messages have tags from TW_SUBDOMAIN_TAG on. No two between the same pair of ranks have the same one. */
enum { TW_SUBDOMAIN_TAG = 200, TW_SUBDOMAIN_TAGS = 8 };

typedef struct tw_subdomain_exchange {
    tw_exchange_plan plan;
    int across[TW_AXES]; /* the received boxes tile the subdomain in C order, with so many along each axis */
} tw_subdomain_exchange;

/* Plans the exchange between two sets of subdomains of one grid. NULL if either is NULL, or if memory runs out. */
tw_subdomain_exchange *tw_subdomain_plan_exchange(const tw_subdomain *from, const tw_subdomain *to, tw_pool *pool);

/* Plans the subdomain's own halo exchange. Returns the subdomain, or NULL if memory runs out. */
tw_subdomain *tw_subdomain_plan_halo(tw_subdomain *subdomain, tw_pool *pool);

/* Fills all of `result` from every rank's `vector`. The stencils give the two vectors' layouts. */
void tw_stencil_move_vector(const tw_subdomain_exchange *exchange, const tw_stencil *from, const tw_vector *vector,
                            const tw_stencil *to, tw_vector *result);

/* Likewise fills a stencil with the rows of another that has the same offsets. It opens with an agreement. */
tw_status tw_stencil_move_rows(const tw_subdomain_exchange *exchange, const tw_stencil *from, tw_stencil *to,
                               tw_pool *pool, tw_error *error);

/* Fills a vector's halo. It does nothing unless ranks share the stencil. */
void tw_stencil_exchange_halo(const tw_stencil *stencil, tw_vector *vector);

/* Copy one box of a vector to consecutive memory, and back, for a solver that sends its own messages. */
void tw_stencil_pack(const tw_stencil *stencil, const tw_vector *vector, const tw_box *box, double *packed);
void tw_stencil_unpack(const tw_stencil *stencil, tw_vector *vector, const tw_box *box, const double *packed);

/* Fails if the pool has run out on any rank that shares the stencil. Call it between taking memory and communicating.
 */
static inline tw_status tw_stencil_agree(const tw_stencil *stencil, const tw_pool *pool, tw_error *error) {
    tw_status own = pool->failed ? tw_fail_memory(error) : TW_OK;
    tw_status all = tw_ranks_agree(tw_stencil_ranks(stencil), "setting up a level", 0, own, error);
    return own == TW_OK ? all : own;
}

#endif
