/* The audit of a solver that does not iterate, straight from the bands, in one pass and with no set-up. */
#ifndef TW_SOLVE_CORE_AUDIT_H
#define TW_SOLVE_CORE_AUDIT_H

#include "solve/core/sums.h"
#include "solve/core/system.h"

/* An audit from the ratio of the 2-norms of r and b, and the sums over all rows that sums.h lists. */
tw_solve_audit tw_audit_from(const tw_band_system *system, tw_type type, double residual,
                             const double sums[TW_AUDIT_SUMS]);

/* The residual is 0 if b is. A singular solve takes a constant from b: along the axes marked `level`, the residual is
 * therefore measured from its value at index 0. The arrays have the system's axes.
 *
 * If the system is shared, this is collective, within a collective section, and no band may reach another rank's rows.
 */
tw_solve_audit tw_audit_rows(const tw_band_system *system, const tw_array *b, const tw_array *x,
                             const bool level[TW_AXES], int threads);

/* A collective section of its own, which fetches those rows first. No band of a shared system may reach along two axes,
 * and an axis that is split may be level only if all are. */
tw_status tw_audit_with_halos(const tw_band_system *system, const tw_array *b, const tw_array *x,
                              const bool level[TW_AXES], int threads, tw_solve_audit *audit, tw_error *error);

/* TW_DIVERGED names the first of this rank's unknowns that is not finite. */
tw_status tw_require_finite(const tw_band_system *system, const tw_array *x, int threads, tw_error *error);

#endif
