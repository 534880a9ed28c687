/* The plan of a fused kernel, which takes whole steps in one launch (temporal blocking in overlapped tiles).
 *
 * A thread keeps a block of `rows` by `cells` points in registers. It gets other threads' points by warp shuffles, or
 * from planes in shared memory. A block of threads works in one of two ways:
 *
 * - It streams its tile along the first axis. Each stage runs some planes behind those that it reads (its lag), and
 *   each value keeps its latest planes in a queue of registers. On two axes, where a plane is one row, the warps of a
 *   block may form a pipeline in time, so that registers do not limit the steps of a pass:
 *
 *       memory -> ring 0 -> warp 0 -> ring 1 -> warp 1 -> ring 2 -> memory
 *                           S steps             S steps
 *
 * - It is resident: it loads a whole tile of one or two axes, and loops over the steps.
 *
 * Ghost points are never stored. Where a stage would read one, it evaluates the boundary condition's formula in its
 * place. A periodic axis is wrapped when the tile is loaded. The planes that meet a wall, a source or a receiver run a
 * variant of the code that tests for them, and the others pay nothing.
 *
 * Axes are numbered as in the model. */
#ifndef TW_BACKEND_GPU_FUSED_H
#define TW_BACKEND_GPU_FUSED_H

#include "backend/gpu/print.h"

enum { TW_WARP = 32, TW_FUSED_MOST_ROWS = 16, TW_FUSED_MOST_CELLS = 16, TW_FUSED_MOST_ARRAYS = 96 };

/* Any device takes this many bytes of arguments, besides the arrays. */
enum { TW_FUSED_NUMBER_BYTES = 192 };

/* A bound of a box that stands for no bound. Every index is far smaller. */
enum { TW_UNBOUNDED = 1 << 30 };

typedef struct tw_fused_shape {
    int steps;         /* in a pass */
    int pipeline;      /* the warps that share those steps, or 1 */
    int cells, rows;   /* of a thread, along the last axis and the one before it */
    int lanes, height; /* the threads of a tile along those axes */
    int unroll;        /* planes in one turn of the loop */
    int ahead;         /* barriers between asking for a plane and using it */
    bool is_resident;
    bool shuffles; /* the lanes are one CUDA warp, and exchange their cells by shuffles */
    bool rereads;  /* inputs wait in shared memory where they can, and not in registers */
} tw_fused_shape;

typedef TW_LIST(tw_box) tw_boxes;

/* The latest planes of a value, in shared memory. Sizes are in elements, except for `start`. */
typedef struct tw_fused_ring {
    int newest, oldest;            /* the ages that are read from it */
    unsigned rows;                 /* a bit for each of a thread's rows that it holds; none if there is no ring */
    int above, below, left, right; /* its rows and lanes beyond the tile */
    int spread, row, plane;        /* from one of a lane's vectors to the next, and likewise */
    int slots;                     /* of one batch of planes each */
    int start;                     /* in bytes */
} tw_fused_ring;

typedef enum tw_fused_node_kind {
    TW_FUSED_TABLE,    /* it never changes, and is read from memory where it is used */
    TW_FUSED_INPUT,    /* it is loaded once for each tile */
    TW_FUSED_COMPUTED, /* a stage stores it */
    TW_FUSED_GHOSTS    /* it is `before` with the ghost points that a stage would store */
} tw_fused_node_kind;

/* An array's contents at one point of the kernel. */
typedef struct tw_fused_node {
    tw_fused_node_kind kind;
    int buffer;
    int stage, store;
    int before;    /* the node that gives the points that the stage does not store, or -1 */
    tw_boxes kept; /* those points, if the stage stores most of the array */
    int watched;   /* as in tw_store */
    bool is_read;
    int lag;
    int margin[TW_AXES][2]; /* the points at each end of a tile where it is not valid */
    uint64_t ages;          /* a bit for each age at which a thread reads its own cells */
    uint64_t queue;         /* a bit for each age that is kept in registers */
    tw_fused_ring ring;
} tw_fused_node;

typedef struct tw_fused_read {
    int node;
    int offset[TW_AXES];
} tw_fused_read;

/* One call of a task. Those that fill ghost points are listed too, but compute nothing until a ghost is read. */
typedef struct tw_fused_stage {
    const tw_task *task;
    int step;
    int routine;  /* 0 for the step, and then the receivers' */
    int word;     /* where its words are in the table, counted from those of the routine's first call */
    tw_box box;   /* the task's, with no bounds along a periodic axis */
    tw_box core;  /* no point of its results is used that lies outside this along two axes */
    int *sources; /* the node behind each access */
    bool fills_ghosts, is_bulk;
    int first_node;
    int lag;
    int margin[TW_AXES][2];
    TW_LIST(tw_fused_read) reads;
} tw_fused_stage;

/* An array that outlasts a step. */
typedef struct tw_fused_state {
    int buffer;
    int input, result; /* the nodes that it holds before and after the steps */
    bool is_output;
    int lag;         /* at which the result is stored or handed on */
    tw_box extent;   /* with no bounds along a periodic axis */
    tw_boxes beyond; /* the points outside it that the kernel stores, as zeros */
} tw_fused_state;

/* A sample task. Its map has an entry for each point of `box`, which lists the places of that point in the results. */
typedef struct tw_fused_receiver {
    const tw_task *task;
    tw_box box;
} tw_fused_receiver;

/* A uniform value that is an argument of the kernel, and the task that gives it. */
typedef struct tw_fused_number {
    const tw_node *node;
    const tw_task *task;
    int source;
} tw_fused_number;

/* How the tiles lie along an axis. A thread's first point is `origin` plus a multiple of `lattice`. */
typedef struct tw_fused_tiling {
    int margin[2], size, stride, count;
    int64_t origin, lattice;
} tw_fused_tiling;

typedef struct tw_fused {
    tw_unit unit; /* holds all the lists */
    const tw_grid *grid;
    tw_fused_shape shape;
    int rank;
    int stream_axis, row_axis, lane_axis; /* -1 if there is none */
    int group;                            /* the steps that the text spells out */

    /* Set by fused_flow.c. */
    TW_LIST(const tw_routine *) routines;
    TW_LIST(tw_fused_node) nodes;
    TW_LIST(tw_fused_stage) stages;
    TW_LIST(tw_fused_state) states;
    TW_LIST(tw_fused_receiver) receivers;
    TW_LIST(tw_fused_number) numbers;

    /* Set by fused_reads.c. */
    tw_box interior;  /* no wall matters to its points */
    tw_boxes islands; /* the parts of it where a stage is special, as at a source */
    int delay;        /* the lag of the steps of one warp of a pipeline */
    int longest_lag;
    int64_t wall_length; /* instructions of the boundary conditions, counted each time that a stage spells one out */
    int longest_wall;    /* those of the longest one */

    /* Set by fused_layout.c. */
    tw_box cover; /* the points that the tiles own */
    tw_fused_tiling tiles[TW_AXES];
    int vector;     /* cells that lie together and aligned in memory, and move as one */
    int batch;      /* planes between barriers */
    int ring_bytes; /* of one warp of a pipeline, or else of all */
    int shared_bytes;

    /* Set by fused_cost.c: estimates. */
    int registers, blocks; /* of a thread, and on a multiprocessor */
    double cycles;         /* for each step of the grid */
} tw_fused;

static inline int tw_fused_threads(const tw_fused_shape *shape) {
    return shape->lanes * shape->height * shape->pipeline;
}

static inline tw_type tw_fused_type(const tw_fused *fused, int node) {
    return fused->grid->program->buffers.items[fused->nodes.items[node].buffer].type;
}

static inline bool tw_fused_is_loaded(const tw_fused_node *node) {
    return node->kind == TW_FUSED_INPUT && node->is_read;
}

/* Whether the kernel is given the buffer as the pass finds it. */
static inline bool tw_fused_reads(const tw_fused *fused, int buffer) {
    return fused->nodes.items[2 * buffer].is_read || fused->nodes.items[2 * buffer + 1].is_read;
}

/* Whether some of a thread's cells need shared memory for this read. */
static inline bool tw_fused_is_shared(const tw_fused *fused, const tw_fused_read *read) {
    return (fused->row_axis >= 0 && read->offset[fused->row_axis]) ||
           (read->offset[fused->lane_axis] && !fused->shape.shuffles);
}

/* Whether indices along the axis go round. One that is cut among ranks has a halo instead. */
static inline bool tw_fused_wraps(const tw_fused *fused, int axis) {
    return fused->grid->program->domain.periodic[axis] && !tw_part_is_cut(&fused->grid->part, axis);
}

/* fused_plan.c. The plan is null if such a kernel cannot be made, and `why_none` then says why. */
tw_status tw_fused_create(const tw_grid *grid, const tw_engine_options *options, tw_fused_shape shape, tw_fused **fused,
                          const char **why_none, tw_error *error);
void tw_fused_destroy(tw_fused *fused);

/* The parts of planning, in order. Each gives null, or why the kernel cannot be made. */
const char *tw_fused_follow_arrays(tw_fused *fused, const tw_engine_options *options);
const char *tw_fused_find_reads(tw_fused *fused);
const char *tw_fused_lay_out(tw_fused *fused);
void tw_fused_estimate(tw_fused *fused);

/* Boxes, also in fused_plan.c. */
tw_box tw_fused_unbounded(const tw_fused *fused, tw_box box); /* along the periodic axes */
tw_box tw_fused_moved(tw_box box, const int64_t by[TW_AXES], int sign);
bool tw_fused_meet(const tw_box *a, const tw_box *b);
tw_boxes tw_fused_outside(tw_unit *unit, tw_box box, const tw_box *inner);

/* The points that read, at `offset`, the ghosts that one store of a stage fills. */
tw_box tw_fused_ghost_readers(const tw_fused_stage *stage, int store, const int64_t offset[TW_AXES]);

/* Narrows some points of a stage towards those whose results are used. */
tw_box tw_fused_used(const tw_fused_stage *stage, tw_box points);

/* fused_layout.c. Where a ring keeps a row, counted from the first that it has of the thread whose rows begin at 0. */
int tw_fused_ring_row(const tw_fused *fused, const tw_fused_ring *ring, int row);

/* fused_cost.c. The estimate for the general path, in the units of `cycles`. */
double tw_fused_general_cycles(const tw_grid *grid, const tw_routine *step);
double tw_fused_block_points(const tw_grid *grid); /* of one rank */
/* The blocks that a multiprocessor holds, if a thread has so many registers and a block may have so many bytes. */
int tw_fused_blocks_at_once(const tw_fused *fused, int registers, int64_t shared_bytes);

/* fused_tiles.c. The work of one block, as gpu/fused.cu has it. */
typedef struct tw_fused_tile {
    int first, end; /* the planes that it owns */
    int row, cell;  /* its first point, margins included */
} tw_fused_tile;

/* The parts of a rank's block. The inner one needs no halo, so it can be computed while the halos travel. A resident
 * kernel has none, since a second launch would double its time. */
typedef enum tw_fused_part { TW_FUSED_WHOLE, TW_FUSED_INNER, TW_FUSED_SHELL, TW_FUSED_PARTS } tw_fused_part;

/* Cuts a part into tiles for a device that runs `slots` blocks at once. Gives their count, and lists them unless
 * `tiles` is null. `planes`, if given, receives the time that a pass takes, in planes of one tile. */
int tw_fused_list_tiles(const tw_fused *fused, tw_fused_part part, int slots, tw_fused_tile *tiles, double *planes);

/* fused_emit.c prints the kernel `fused_steps`, which follows the prelude. Its arguments are the arrays that it reads,
 * those that it writes, the receivers' maps, and then FUSED_PARAMETERS of gpu/fused.cu. */
void tw_fused_print(const tw_fused *fused, tw_text *text);

#endif
