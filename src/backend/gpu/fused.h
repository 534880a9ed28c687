/* The fast path: several steps in one kernel, and so in one trip to memory.
 *
 *     +---------------------+   The core is where every stage is one plain formula: no wall, ghost or source touches
 *     |  .---------------.  |   it. A pass computes its steps there in overlapping tiles, with no test of any wall,
 *     |  | .-----------. |  |   and its results hold in the hole, which is smaller by the steps' reach. The general
 *     |  | |   hole    | |  |   path then takes the same steps in the frame around the hole, each stage going as far
 *     |  | '-----------' |  |   into it as later ones will read. So every kind of wall is served, by the code that
 *     |  '-core----------'  |   serves it anyway.
 *     +---------------------+
 *
 * A block streams along the first axis. Each thread keeps the latest planes of each value in registers, for a few cells
 * that lie side by side along the second axis, and gets other threads' cells through shared memory. A stage lags behind
 * those that it reads, far enough that one barrier a plane is enough. */
#ifndef TW_BACKEND_GPU_PASS_H
#define TW_BACKEND_GPU_PASS_H

#include "backend/gpu/print.h"

enum { TW_PASS_NODES = 192, TW_PASS_BUFFERS = 128, TW_PASS_SLOTS = 1024, TW_PASS_LANES = 32, TW_PASS_MOST_CELLS = 8 };

typedef struct tw_pass_shape {
    int steps, threads, cells; /* no steps means the general path */
} tw_pass_shape;

/* An array's contents at one point of the pass: what it held at the start, or what a stage stored. */
typedef struct tw_pass_node {
    int buffer;
    int stage, store; /* -1 for what was held at the start */
    int lag, ages;    /* it is made this many planes behind the stream, and kept for this many */
    int64_t margin[TW_AXES];
    bool is_input, is_direct, is_output; /* a direct input never changes, and is read from memory where it is used */
} tw_pass_node;

typedef struct tw_pass_stage {
    const tw_task *task;
    int step, call, word; /* `call` and `word` count from the start of the pass, and `word` is in the table */
    int lag, first_node;
    unsigned char sources[TW_PASS_BUFFERS]; /* the node behind each access */
} tw_pass_stage;

/* A register that other threads read: a row of shared memory, with a place for each thread. */
typedef struct tw_pass_slot {
    int node, age, cell;
} tw_pass_slot;

typedef struct tw_pass {
    const tw_grid *grid;
    tw_pass_shape shape;
    tw_box core, hole;
    int64_t reach[TW_AXES], tile[TW_AXES];
    int step_calls, step_words, longest_lag, padding;
    int vector;     /* cells that lie together and aligned in memory, and move as one */
    int64_t length; /* instructions that a thread runs for each plane */
    int stage_count, node_count, slot_count;
    tw_pass_stage stages[TW_PASS_NODES];
    tw_pass_node nodes[TW_PASS_NODES];
    tw_pass_slot slots[TW_PASS_SLOTS];
} tw_pass;

/* Null if the pass can be made; otherwise why not. */
const char *tw_pass_plan(const tw_grid *grid, const tw_routine *step, tw_pass_shape shape, tw_pass *pass);

/* Whether a task of the step works in the core. */
bool tw_pass_is_bulk(const tw_task *task, const tw_domain *domain);

/* Where a load finds its value: a register of the thread `distance` further on. */
typedef struct tw_pass_source {
    tw_pass_slot slot;
    int distance;
} tw_pass_source;
tw_pass_source tw_pass_source_of(const tw_pass *pass, const tw_pass_stage *stage, const tw_instruction *load, int cell);
int tw_pass_find_slot(const tw_pass *pass, tw_pass_slot slot);

size_t tw_pass_shared_bytes(const tw_pass *pass);
int tw_pass_registers(const tw_pass *pass); /* an estimate, for a thread's planes and formulas */

/* emit_pass.c: the kernel `pass`, which follows the prelude. Its arrays are the inputs and then the outputs. */
void tw_pass_print(const tw_pass *pass, tw_text *text);

#endif
