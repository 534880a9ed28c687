/* Ranks the shapes of fused kernel for a model, a grid and a device. It plans each of some hundreds, leaves out those
 * that do not fit, and orders the rest by their estimated time. TILEWAVE_GPU_TILE may name the shape instead. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backend/gpu/fast_path.h"

enum { LARGE_GRID = 1 << 22, MOST_SMALL_POINTS = 1 << 20, MOST_RESIDENT_POINTS = 1 << 23 };
enum { MOST_REGISTERS = 255, REGISTER_FILE = 65536 };

/* In instructions of the formulas, for one thread. A longer loop is slow to compile, and outgrows the cache. */
enum { LONGEST_LOOP = 4000, LONGEST_WALLS = 2000 };

/* The estimates are rough, so a shape stays a candidate until the general path is this much faster. */
static const double general_advantage = 1.25;

typedef struct search {
    const tw_grid *grid;
    const tw_engine_options *options;
    const tw_device_facts *device;
    tw_fused_ranking *ranking;
    int vector; /* cells in 16 bytes */
    int64_t step_length;
    int nearest; /* how many of the hurdles the best failure has passed */
    tw_status status;
    tw_error *error;
} search;

static const char *setting(void) {
    const char *chosen = getenv("TILEWAVE_GPU_TILE");
    return chosen ? chosen : "";
}

bool tw_fused_has_setting(void) {
    return *setting() != '\0';
}

bool tw_fused_tunes_at_once(void) {
    return !strcmp(setting(), "tune");
}

bool tw_fused_shape_is_forced(void) {
    return *setting() && !tw_fused_tunes_at_once() && strcmp(setting(), "on") != 0;
}

bool tw_fused_grid_is_large(const tw_grid *grid) {
    return tw_fused_block_points(grid) > LARGE_GRID;
}

/* If the host waits at every step, fusing its stages pays only where the stages take longer than the wait. */
const char *tw_fused_obstacle(const tw_grid *grid, const tw_engine_options *options) {
    if (options->matrix_form) return "the matrix form was asked for";
    if (options->backward_step) return "the run keeps a tape for its adjoint";
    if (!strcmp(setting(), "off")) return "TILEWAVE_GPU_TILE is off";
    bool can_fuse_stages = options->obstacle && (tw_fused_grid_is_large(grid) || tw_fused_has_setting());
    TW_EACH (task, options->step->tasks)
        can_fuse_stages &= (*task)->kind == TW_TASK_UPDATE || (*task)->kind == TW_TASK_WRAP;
    return can_fuse_stages ? NULL : options->obstacle;
}

int tw_fused_next_candidate(const tw_fused_ranking *ranking, int from, double spilled) {
    while (from < ranking->count && ranking->candidates[from].pressure > 0.97 * spilled) from++;
    return from;
}

/* The reason given is that of the shape that came nearest to being a candidate. */
static bool refuse(search *s, int hurdles, const char *why) {
    if (hurdles > s->nearest || !s->ranking->why_none) {
        s->nearest = hurdles;
        s->ranking->why_none = why;
    }
    return false;
}

static bool is_alike(const tw_fused_shape *a, const tw_fused_shape *b) {
    return a->is_resident == b->is_resident && a->cells == b->cells && a->rows == b->rows &&
           tw_fused_threads(a) == tw_fused_threads(b) && (a->steps == b->steps || a->is_resident);
}

/* Of shapes that differ only in details, the list keeps the fastest. */
static void add_candidate(tw_fused_ranking *ranking, tw_fused_candidate added) {
    tw_fused_candidate *list = ranking->candidates;
    int at = 0;
    while (at < ranking->count && !is_alike(&list[at].shape, &added.shape)) at++;
    if (at == TW_FUSED_CANDIDATES) at--;
    if (at < ranking->count && list[at].cycles <= added.cycles) return;
    ranking->count += at == ranking->count;
    for (; at && list[at - 1].cycles > added.cycles; at--) list[at] = list[at - 1];
    list[at] = added;
}

/* False if the shape cannot be made, or does not fit. */
static bool consider(search *s, tw_fused_shape shape) {
    tw_fused *fused = NULL;
    const char *obstacle = NULL;
    if (s->status == TW_OK) s->status = tw_fused_create(s->grid, s->options, shape, &fused, &obstacle, s->error);
    if (!fused) return refuse(s, 1, obstacle);
    int threads = tw_fused_threads(&shape);
    double most_registers = (double)tw_min(MOST_REGISTERS, REGISTER_FILE / threads);
    tw_fused_candidate candidate = {shape, fused->cycles, fused->registers / most_registers};
    bool fits = threads <= s->device->block_threads && fused->shared_bytes <= s->device->shared_bytes;
    bool has_long_walls = fused->wall_length > LONGEST_WALLS && !tw_fused_shape_is_forced();
    tw_fused_destroy(fused);
    if (has_long_walls) return refuse(s, 1, "the boundary conditions are too long for one kernel");
    if (!fits) return refuse(s, 2, "the step's planes do not fit in shared memory");
    if (candidate.pressure > 1 && !tw_fused_shape_is_forced())
        return refuse(s, 2, "the step's planes do not fit in registers");
    if (candidate.cycles < general_advantage * s->ranking->general_cycles || tw_fused_has_setting())
        add_candidate(s->ranking, candidate);
    else
        refuse(s, 3, "the tiles that fit would overlap too much to pay");
    return true;
}

/* Fills in the details of a shape: its unrolling, how far ahead it loads, and where its inputs wait. */
static bool consider_details(search *s, tw_fused_shape shape) {
    int64_t length = s->step_length * shape.cells * shape.rows * (shape.is_resident ? 1 : shape.steps / shape.pipeline);
    bool is_forced = tw_fused_shape_is_forced();
    if (length > LONGEST_LOOP && !is_forced) return refuse(s, 0, "the step is too long for one kernel");
    if (s->grid->steps_a_pass && shape.steps > s->grid->steps_a_pass && !is_forced)
        return refuse(s, 0, "the halos are exchanged too often");
    if (s->options->obstacle && shape.steps > 1) return refuse(s, 0, s->options->obstacle);
    int unroll = shape.is_resident ? 2 : 3;
    shape.unroll = shape.shuffles && length * unroll <= LONGEST_LOOP ? unroll : 1;
    shape.ahead = 2;
    shape.rereads = true;
    bool fits = consider(s, shape);
    if (shape.is_resident) return fits;
    shape.ahead = 1;
    fits |= consider(s, shape);
    shape.rereads = false;
    return fits || consider(s, shape);
}

/* Tries ever more steps, until they no longer fit. Each divides the steps that are queued at once. */
static void consider_steps(search *s, tw_fused_shape shape) {
    static const int counts[] = {1, 2, 3, 4, 6, 8, 12, 16, 24, 48};
    for (int i = 0; i < TW_COUNT(counts); i++) {
        shape.steps = counts[i] * shape.pipeline;
        if (shape.steps > counts[TW_COUNT(counts) - 1] || !consider_details(s, shape)) return;
    }
}

static bool has_shuffles(const search *s) {
    return s->device->kind == TW_CUDA;
}

static void search_resident(search *s) {
    static const int row_counts[] = {1, 2, 3, 4, 6, 8, 11};
    bool has_rows = s->grid->program->domain.rank == 2;
    tw_fused_shape shape = {.pipeline = 1, .is_resident = true, .shuffles = has_shuffles(s)};
    shape.lanes = has_rows || shape.shuffles ? TW_WARP : 4 * TW_WARP;
    for (shape.cells = s->vector / 2; shape.cells <= s->vector * (has_rows ? 2 : 4); shape.cells *= 2)
        for (int i = 0; i < (has_rows ? TW_COUNT(row_counts) : 1); i++)
            for (shape.height = has_rows ? 8 : 1; shape.height <= (has_rows ? 16 : 1); shape.height *= 2) {
                shape.rows = row_counts[i];
                consider_steps(s, shape);
            }
}

static void search_rows(search *s) {
    tw_fused_shape shape = {.rows = 1, .height = 1, .shuffles = has_shuffles(s)};
    for (shape.cells = 1; shape.cells <= 4 * s->vector; shape.cells *= 2)
        for (int warps = 1; warps <= 8; warps *= 2) {
            shape.pipeline = shape.shuffles ? warps : 1;
            shape.lanes = shape.shuffles ? TW_WARP : TW_WARP * warps;
            consider_steps(s, shape);
        }
}

static void search_planes(search *s) {
    tw_fused_shape shape = {.pipeline = 1};
    for (shape.cells = 1; shape.cells <= s->vector; shape.cells *= 2)
        for (shape.rows = 1; shape.rows <= 4; shape.rows *= 2)
            for (int threads = 256; threads <= 512; threads *= 2)
                for (int kind = 0; kind < 2 + has_shuffles(s); kind++) {
                    shape.lanes = kind ? TW_WARP : TW_WARP / 2;
                    shape.height = threads / shape.lanes;
                    shape.shuffles = kind == 2;
                    consider_steps(s, shape);
                }
}

enum { STEPS, THREADS, CELLS, EXTRA, SETTING_NUMBERS };

/* STEPS,THREADS,CELLS[,EXTRA] */
static bool read_numbers(const char *text, int numbers[SETTING_NUMBERS]) {
    static const int most[] = {96, 1024, TW_FUSED_MOST_CELLS, 1024};
    for (int i = 0; i < SETTING_NUMBERS; i++) {
        char *end = NULL;
        long number = strtol(text, &end, 10);
        if (number < 1 || number > most[i]) return false;
        numbers[i] = (int)number;
        if (*end != ',') return !*end && i >= CELLS && numbers[THREADS] % TW_WARP == 0;
        text = end + 1;
    }
    return false;
}

/* The extra number is the rows of a resident thread, and otherwise the lanes of a tile. */
static bool read_shape(const search *s, const char *text, tw_fused_shape *shape) {
    static const char resident[] = "resident,";
    int rank = s->grid->program->domain.rank, numbers[SETTING_NUMBERS] = {0};
    bool says_resident = !strncmp(text, resident, strlen(resident));
    if (!read_numbers(says_resident ? text + strlen(resident) : text, numbers)) return false;
    *shape = (tw_fused_shape){.steps = numbers[STEPS],
                              .pipeline = 1,
                              .cells = numbers[CELLS],
                              .rows = 1,
                              .lanes = numbers[THREADS],
                              .is_resident = says_resident || rank == 1};
    if (rank == 3) {
        shape->rows = numbers[CELLS];
        shape->cells = s->vector;
        shape->lanes = numbers[EXTRA] ? numbers[EXTRA] : TW_WARP;
    } else if (rank == 2 && says_resident) {
        shape->rows = (int)tw_max(numbers[EXTRA], 1);
        shape->lanes = TW_WARP;
    } else if (rank == 2 && has_shuffles(s) && !numbers[EXTRA] && numbers[STEPS] % (numbers[THREADS] / TW_WARP) == 0) {
        shape->pipeline = numbers[THREADS] / TW_WARP;
        shape->lanes = TW_WARP;
    }
    shape->height = numbers[THREADS] / shape->lanes / shape->pipeline;
    shape->shuffles = has_shuffles(s) && shape->lanes == TW_WARP;
    return tw_fused_threads(shape) == numbers[THREADS] && shape->rows <= TW_FUSED_MOST_ROWS &&
           !(says_resident && rank == 3);
}

static tw_status consider_setting(search *s) {
    tw_fused_shape shape = {0};
    if (!read_shape(s, setting(), &shape))
        return tw_fail(s->error, TW_INPUT,
                       "TILEWAVE_GPU_TILE must be off, on, tune, STEPS,THREADS,CELLS[,LANES] or, on one or two axes, "
                       "resident,STEPS,THREADS,CELLS[,ROWS]. THREADS is a multiple of 32 and of LANES, and CELLS and "
                       "ROWS are at most %d",
                       TW_FUSED_MOST_CELLS);
    consider_details(s, shape);
    return s->status;
}

tw_status tw_fused_rank_shapes(const tw_grid *grid, const tw_engine_options *options, const tw_device_facts *device,
                               tw_fused_ranking *ranking, tw_error *error) {
    const tw_program *program = grid->program;
    *ranking = (tw_fused_ranking){.why_none = tw_fused_obstacle(grid, options)};
    if (ranking->why_none) return TW_OK;
    ranking->general_cycles = tw_fused_general_cycles(grid, options->step);
    search s = {.grid = grid,
                .options = options,
                .device = device,
                .ranking = ranking,
                .vector = 16 / (int)tw_type_size(program->type),
                .error = error};
    TW_EACH (task, options->step->tasks)
        if (!(*task)->on_wall && !tw_box_is_empty(&(*task)->box)) s.step_length += (*task)->formulas[TW_INTERIOR].count;
    if (tw_fused_shape_is_forced()) return consider_setting(&s);
    int rank = program->domain.rank;
    if (rank == 1 || (rank == 2 && tw_fused_block_points(grid) <= MOST_RESIDENT_POINTS)) search_resident(&s);
    if (rank == 2 && (!ranking->count || tw_fused_block_points(grid) > MOST_SMALL_POINTS)) search_rows(&s);
    if (rank == 3) search_planes(&s);
    return s.status;
}
