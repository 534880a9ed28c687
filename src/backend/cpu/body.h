/* Prints the statements of a kernel's inner loop. */
#ifndef TW_BACKEND_CPU_BODY_H
#define TW_BACKEND_CPU_BODY_H

#include "backend/cpu/loops.h"
#include "base/text.h"
#include "grid/grid.h"

typedef struct tw_cpu_printer {
    const tw_grid *grid;
    const tw_task *task;
    const tw_formula *formula;
    tw_text *text;
    bool named;    /* arrays bear the model's names; without them, equal kernels have equal text */
    bool one_lane; /* the box is one point wide along the rows */
    int last;
    const tw_loops *prefetches; /* the loops to prefetch for, or null */
    bool rereads_uniforms;      /* each use reads its number, in place of a variable that is set before the loops */
    const tw_body *body;
} tw_cpu_printer;

/* The last axis is k, and those before it j and i. */
static inline char tw_loop_name(const tw_cpu_printer *p, int axis) {
    return (char)('k' - p->last + axis);
}

tw_array tw_layout_of(const tw_cpu_printer *p, int access);

/* Only ASCII letters and digits of a user's name reach the source, and the suffix keeps it from being a keyword. */
void tw_print_array(const tw_cpu_printer *p, int access);

/* Prints "condition ? ", where the condition is that copies `first` to `final` lie in the rows and planes of `box`.
 * Prints nothing, and gives false, if they always do. */
bool tw_print_row_test(const tw_cpu_printer *p, const tw_box *box, int first, int final);

/* All loads come before any store, so the compiler shares them between rows, and updates in place are safe.
 * Unless the vector `is_inside` every store's box, `lanes` must say which of its points are in the call's. */
void tw_print_body(const tw_cpu_printer *p, bool is_inside);

/* Prints the loop that runs before a row starts, so that the leaders (unroll.h) hold the vector before the row's
 * first. */
void tw_print_run_up(const tw_cpu_printer *p);

#endif
