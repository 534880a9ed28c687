/* The plan of a fused kernel, which takes several steps in one trip to memory (temporal blocking in overlapped tiles).
 *
 *     +---------------------+   The interior is where every stage is one plain formula: no boundary condition, ghost
 *     |  .---------------.  |   or source touches it. The kernel computes its steps there, with no test of any
 *     |  | .-----------. |  |   boundary. Its results hold in the valid region, which is smaller by the steps' reach.
 *     |  | |   valid   | |  |   The general path then takes the same steps in the boundary shell around the valid
 *     |  | '-----------' |  |   region, each stage going as far into it as later ones will read. So every boundary
 *     |  '-interior------'  |   condition works, through the code that applies it anyway.
 *     +---------------------+
 *
 * A block streams along the first axis. Each thread keeps the latest planes of each value in registers, for a few cells
 * that lie side by side along the second axis, and gets other threads' cells through shared memory. A stage lags behind
 * those that it reads, far enough that one barrier for each plane is enough. */
#ifndef TW_BACKEND_GPU_FUSED_H
#define TW_BACKEND_GPU_FUSED_H

#include "backend/gpu/print.h"

enum {
    TW_FUSED_NODES = 192,
    TW_FUSED_BUFFERS = 128,
    TW_FUSED_SLOTS = 1024,
    TW_FUSED_LANES = 32,
    TW_FUSED_MOST_CELLS = 8
};

typedef struct tw_fused_shape {
    int steps, threads, cells; /* no steps means the general path */
} tw_fused_shape;

/* An array's contents at one point of the kernel: what it held at the start, or what a stage stored. */
typedef struct tw_fused_node {
    int buffer;
    int stage, store; /* -1 for what was held at the start */
    int lag, ages;    /* it is made this many planes behind the stream, and kept for this many */
    int64_t margin[TW_AXES];
    bool is_input, is_direct, is_output; /* a direct input never changes, and is read from memory where it is used */
} tw_fused_node;

typedef struct tw_fused_stage {
    const tw_task *task;
    int step, call, word; /* `call` and `word` count from the start of the kernel, and `word` is in the table */
    int lag, first_node;
    unsigned char sources[TW_FUSED_BUFFERS]; /* the node behind each access */
} tw_fused_stage;

/* A register that other threads read: a row of shared memory, with a place for each thread. */
typedef struct tw_fused_slot {
    int node, age, cell;
} tw_fused_slot;

typedef struct tw_fused {
    const tw_grid *grid;
    tw_fused_shape shape;
    tw_box interior, valid;
    int64_t reach[TW_AXES], tile[TW_AXES];
    int step_calls, step_words, longest_lag, padding;
    int vector;     /* cells that lie together and aligned in memory, and move as one */
    int64_t length; /* instructions that a thread runs for each plane */
    int stage_count, node_count, slot_count;
    tw_fused_stage stages[TW_FUSED_NODES];
    tw_fused_node nodes[TW_FUSED_NODES];
    tw_fused_slot slots[TW_FUSED_SLOTS];
} tw_fused;

/* Null if the kernel can be made; otherwise why not. */
const char *tw_fused_plan(const tw_grid *grid, const tw_routine *step, tw_fused_shape shape, tw_fused *fused);

/* Whether a task is an update of most of the grid, and so a stage of the fused kernel. */
bool tw_fused_is_bulk(const tw_task *task, const tw_domain *domain);

/* Where a load finds its value: a register of the thread `distance` further on. */
typedef struct tw_fused_source {
    tw_fused_slot slot;
    int distance;
} tw_fused_source;
tw_fused_source tw_fused_source_of(const tw_fused *fused, const tw_fused_stage *stage, const tw_instruction *load,
                                   int cell);
int tw_fused_find_slot(const tw_fused *fused, tw_fused_slot slot);

size_t tw_fused_shared_bytes(const tw_fused *fused);
int tw_fused_registers(const tw_fused *fused); /* an estimate, for a thread's planes and formulas */

/* fused_emit.c prints the kernel `fused_steps`, which follows the prelude. Its arrays are the inputs and then the
 * outputs. */
void tw_fused_print(const tw_fused *fused, tw_text *text);

#endif
