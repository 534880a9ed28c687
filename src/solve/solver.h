/* A solver's state, which solve.c shares with device/resident.c. */
#ifndef TW_SOLVE_SOLVER_H
#define TW_SOLVE_SOLVER_H

#include "solve/device/device_direct.h"
#include "solve/device/mirror.h"
#include "solve/iterate.h"

struct tw_solver {
    const tw_matrix *matrix;
    tw_solver_kind asked;
    tw_solver_options options; /* with the kind that was chosen */
    const tw_kernels *kernels;
    enum { TW_STALE, TW_CHOSEN, TW_PREPARED } state;
    char reason[256];
    tw_pool pool;
    tw_system system;
    tw_shared_lines lines;
    tw_array wide[2]; /* b and x in double, if the lines are widened */
    tw_direct direct;
    tw_iteration iteration;
    struct {
        tw_workshop shop;
        tw_operand b, x, *bands; /* of the solve under way; of the system */
        bool is_unread;          /* the host has only the middle of some bands */
        tw_device_lines lines;
        tw_room wide[2];
        tw_device_direct direct;
        tw_mirror mirror;
    } resident;
};

/* Whether lines are solved in a wider type than that of the caller's arrays. */
static inline bool tw_solver_widens(const tw_solver *solver) {
    const tw_solver_options *options = &solver->options;
    return options->widens && options->kind == TW_SOLVER_TRIDIAGONAL && options->type != TW_F64;
}

/* What follows is for a solver on a device. Arrays have the system's axes. */

/* Sets the system, and brings to the host as much of the matrix as choosing and setting up will read. */
tw_status tw_resident_read_system(tw_solver *solver, tw_band *bands, tw_error *error);

/* Sets up `tridiagonal` or `direct`, or readies the mirror for an iteration's set-up. */
tw_status tw_resident_prepare(tw_solver *solver, tw_error *error);

/* Finds the arrays that the next calls, or an iteration's passes, work on. */
tw_status tw_resident_locate(tw_solver *solver, const tw_array *b, bool writes_b, const tw_array *x, tw_error *error);

tw_status tw_resident_solve(tw_solver *solver, tw_error *error);

/* A tridiagonal solve that may work in b. `audit` may be NULL. */
tw_status tw_resident_sweep(tw_solver *solver, bool add, tw_solve_audit *audit, tw_error *error);

/* `level` is as in tw_audit_rows; singular lines add their own axis. */
tw_status tw_resident_audit(tw_solver *solver, const bool level[TW_AXES], tw_solve_audit *audit, tw_error *error);

void tw_resident_destroy(tw_solver *solver);

#endif
