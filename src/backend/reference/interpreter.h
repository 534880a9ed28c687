/* Evaluates a formula without compiling it: each instruction in turn, on a piece of a row. */
#ifndef TW_BACKEND_REFERENCE_INTERPRETER_H
#define TW_BACKEND_REFERENCE_INTERPRETER_H

#include "backend/worker.h"

/* A piece of a row, with the value of instruction i at its point p in registers[i*width + p]. */
typedef struct tw_row_piece {
    int64_t index[TW_AXES], count, width;
    const double *registers;
} tw_row_piece;

/* How many doubles of registers the program's formulas need. */
size_t tw_interpreter_registers(const tw_program *program);

/* Evaluates a variant over a box, and hands each piece to `take`. */
void tw_interpret(const tw_grid *grid, double *registers, const tw_call *call, int variant, const tw_box *box,
                  void (*take)(void *context, const tw_row_piece *piece), void *context);

/* A worker's `apply`. Its context is the registers. */
bool tw_interpreter_apply(const tw_worker *worker, const tw_call *call, int variant, const tw_box *box);

#endif
