/* The device's form of lines.h. The bands are summed and factored there, so a matrix may change at every step without
 * leaving it. Thomas gives the host's bits; the hybrid, which serves a few long lines, agrees to rounding. */
#ifndef TW_SOLVE_LINES_DEVICE_LINES_H
#define TW_SOLVE_LINES_DEVICE_LINES_H

#include "solve/core/device.h"

/* Starts as {0}. */
typedef struct tw_device_lines {
    const tw_solver_device *gpu;
    const tw_band_system *system;
    tw_type type;
    int axes[TW_AXES]; /* lines run along the last of these */
    tw_line_set set;
    enum { TW_THOMAS, TW_HYBRID, TW_HYBRID_ON_TRIAL } method;
    bool has_singular;
    tw_solver_buffer entries, noises, verdict;
    tw_solver_buffer between,
        spare; /* Thomas's forward sweep and its singular lines, or the hybrid's rows and their ends */
    tw_solver_buffer reduced;
} tw_device_lines;

/* Borrows the system. `bands` has the device's copy of each of its bands. */
tw_status tw_device_lines_prepare(tw_device_lines *lines, const tw_solver_device *gpu, const tw_band_system *system,
                                  const tw_operand *bands, tw_type type, bool allow_singular, tw_error *error);

/* Stores the solution in x, which may be b, and otherwise only reads b. Or else adds it to x, and works in b. */
tw_status tw_device_lines_solve(tw_device_lines *lines, tw_operand b, tw_operand x, bool add, tw_error *error);

void tw_device_lines_destroy(tw_device_lines *lines);

#endif
