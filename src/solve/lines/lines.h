/* Systems whose points couple along one axis only: a batch of banded systems, one for each line. */
#ifndef TW_SOLVE_LINES_LINES_H
#define TW_SOLVE_LINES_LINES_H

#include "solve/core/system.h"
#include "solve/kernels.h"

typedef enum tw_factoring {
    TW_FACTORS_SHARED, /* one table serves all lines */
    TW_FACTORS_STORED, /* each line keeps its own */
    TW_FACTORS_FRESH   /* made in cache for each bundle, and forgotten */
} tw_factoring;

typedef struct tw_line_solver {
    const tw_band_system *system;
    const tw_kernels *kernels;
    tw_type type;
    int threads;
    int along, across, outer; /* the axes of a line, of a bundle's lanes, and of the layers of bundles */
    int64_t width, bundles;   /* in a bundle; in a layer */
    tw_profile profile;
    tw_factoring factoring;
    bool has_singular; /* as the latest solve found */
    /* A watched solve reads the processor's flags, to say whether it made an infinity. */
    bool is_watched, has_overflowed;
    char *factors, *scratch;
    int64_t scratch_bytes; /* for each thread */
} tw_line_solver;

/* Borrows the system, and solves only this rank's rows, which may be none. If singular lines are allowed, each loses
 * its own constant and has its own zero integral. */
tw_status tw_lines_prepare(tw_line_solver *lines, const tw_band_system *system, const tw_solver_options *options,
                           const tw_kernels *kernels, bool allow_singular, tw_pool *pool, tw_error *error);

/* Solves with each of up to three systems in turn, working in b, and stores or adds the result in x. With one system,
 * b is only read, and x may be b. The arrays have the system's axes. */
tw_status tw_lines_solve(tw_line_solver *const *chain, int count, const tw_array *b, const tw_array *x, bool add,
                         tw_error *error);

/* Audits the latest solve, as tw_audit_rows does. */
tw_solve_audit tw_lines_audit(const tw_line_solver *lines, const tw_array *b, const tw_array *x);

/* The audit of a few lines through the middle, which are solved separately so that b is unchanged. */
tw_solve_audit tw_lines_try(const tw_line_solver *lines, const tw_array *b);

/* What a device's lines have in common with these: their axis, their band, whether one matrix serves them all, and the
 * message for a zero pivot. */
int tw_lines_axis(const tw_band_system *system);
tw_profile tw_lines_profile(const tw_band_system *system, bool allow_singular);
bool tw_lines_are_alike(const tw_band_system *system);
tw_status tw_lines_fail_at(const tw_band_system *system, const int64_t index[TW_AXES], tw_error *error);

/* For estimates of memory: the numbers that the factors hold for each point, if the lines lay along `axis`. */
double tw_lines_factor_slots(const tw_band_system *system, int axis);

/* And all the memory of such lines, with factors of the given type, in doubles for each point. */
double tw_lines_doubles_a_point(const tw_band_system *system, const tw_solver_options *options, int axis, tw_type type,
                                bool are_alike);

#endif
