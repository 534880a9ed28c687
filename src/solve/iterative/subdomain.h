/* The overlapping subdomains of a grid that ranks share. A rank's subdomain is the block that it owns, and a halo of
 * its neighbours' points.
 *
 * A subdomain is a grid in its own right, on which the operations of one rank run unchanged. Each application of a
 * stencil invalidates the outermost layers that were still valid, so a halo several stencils deep gives several sweeps
 * for one exchange. The invalid values stay finite, and sums leave them out.
 *
 * Every run of points in a subdomain starts at an even index, so halving a subdomain keeps the points that halving the
 * grid does. One that would wrap round a periodic axis is stored as the whole axis, with a gap of even length cut out.
 */
#ifndef TW_SOLVE_ITERATIVE_SUBDOMAIN_H
#define TW_SOLVE_ITERATIVE_SUBDOMAIN_H

#include "solve/core/system.h"

/* Two runs of indices, in order. The second is empty unless there is a gap. */
typedef struct tw_span {
    int64_t lo[2], hi[2];
} tw_span;

/* One axis, for the ranks at every place along it. */
typedef struct tw_division {
    int parts, place; /* the latter is this rank's */
    int64_t length;
    bool periodic;
    int64_t *cuts;  /* place p owns from cuts[p] to cuts[p + 1], which may be nothing */
    tw_span *spans; /* and holds spans[p], which is never empty */
} tw_division;

typedef struct tw_subdomain {
    tw_ranks *ranks;
    tw_division axes[TW_AXES];
    int sweeps;                                  /* that the halo lasts for */
    bool is_whole;                               /* on every rank */
    struct tw_subdomain_exchange *halo_exchange; /* fills the halo; NULL if that is never done */
} tw_subdomain;

/* Each of these gives NULL if memory runs out. */

/* The blocks of a shared system, with no spans yet. */
tw_subdomain *tw_subdomain_blocks(const tw_band_system *system, tw_pool *pool);

/* The same blocks, with halos for so many sweeps of a stencil. */
tw_subdomain *tw_subdomain_widen(const tw_subdomain *subdomain, int sweeps, const int reach[TW_AXES], tw_pool *pool);

/* The same blocks, where every rank holds the whole grid. */
tw_subdomain *tw_subdomain_whole(const tw_subdomain *subdomain, tw_pool *pool);

/* The same grid, for a rank that owns it all. */
tw_subdomain *tw_subdomain_alone(const tw_subdomain *subdomain, tw_pool *pool);

/* The points of even index along an axis. */
tw_subdomain *tw_subdomain_halve(const tw_subdomain *subdomain, int axis, tw_pool *pool);

/* Between an index of the grid and one of this rank's subdomain. */
int64_t tw_division_local(const tw_division *division, int64_t global);
int64_t tw_division_global(const tw_division *division, int64_t local);

static inline int64_t tw_span_length(const tw_span *span) {
    return span->hi[0] - span->lo[0] + span->hi[1] - span->lo[1];
}

#endif
