/* Chooses how many rows and planes a kernel's loop is unrolled over (unroll and jam), from the length of its formula
 * and the axes along which its stencil reaches. */
#include "backend/cpu/loops.h"

#include <math.h>

#include "base/host.h"

/* The longest formulas, in instructions, that are unrolled four times, twice, and twice if the copies share work. */
enum { LONGEST_FOURFOLD = 40, LONGEST_TWOFOLD = 100, LONGEST_SHARING = 400 };
enum { LONGEST_FOURFOLD_IN_32_REGISTERS = 64 }; /* on two axes */

static bool reaches_along(const tw_task *task, int axis) {
    bool reaches = false;
    TW_EACH (access, task->accesses) reaches |= axis >= 0 && access->hi[axis] > access->lo[axis];
    return reaches;
}

/* Neighbouring rows and planes share their loads. That pays while the copies fit in registers and compile quickly.
 * A formula that is mostly one long chain, as polynomials are, would wait on itself, so its copies are interleaved. */
static void shape_block(const tw_task *task, int last, tw_unrolling *how) {
    const tw_formula *formula = &task->formulas[TW_INTERIOR];
    int copies = 1;
    if (formula->count <= LONGEST_SHARING) copies = 2;
    bool has_room = last == 1 && tw_host_simd() >= TW_SIMD_AVX512;
    if (formula->count <= (has_room ? LONGEST_FOURFOLD_IN_32_REGISTERS : LONGEST_FOURFOLD)) copies = 4;
    if (reaches_along(task, last - 2)) how->planes = (int)tw_min(copies, 2);
    /* Under AVX2, which has half the registers, two planes run faster with one row than with two. */
    if (how->planes > 1 && tw_host_simd() == TW_SIMD_AVX2) copies = how->planes;
    if (reaches_along(task, last - 1)) how->rows = copies / how->planes;
    int count = 0;
    for (int i = 0; i < formula->count; i++) count += !tw_is_uniform(formula->code[i].node);
    how->interleaves = last && count > 40 && count <= 300 && count < 4.5 * formula->depth;
    if (how->interleaves) {
        how->planes = 1;
        how->rows = count <= 160 ? 4 : 2;
    }
}

static void note_use(tw_unit *unit, const tw_grid *grid, const tw_task *task, tw_loops *loops, tw_plane_use use) {
    if ((grid->program->buffers.items[task->accesses.items[use.access].buffer].traits & TW_VARIES) != TW_VARIES) return;
    TW_EACH (known, loops->planes) {
        if (known->access != use.access || known->plane != use.plane) continue;
        known->first_row = tw_min(known->first_row, use.first_row);
        known->last_row = tw_max(known->last_row, use.last_row);
        known->writes |= use.writes;
        return;
    }
    TW_PUSH(unit, loops->planes, use);
}

static void list_planes(tw_unit *unit, const tw_grid *grid, const tw_task *task, tw_loops *loops) {
    const tw_body *block = &loops->block;
    loops->planes.count = 0;
    TW_EACH (each, block->terms) {
        const tw_term *term = *each;
        if (term->step->node->op != TW_LOAD || term->leader) continue;
        note_use(unit, grid, task, loops,
                 (tw_plane_use){term->step->source, term->offset[0], term->offset[1], term->offset[1], false});
    }
    TW_EACH (store, task->stores)
        for (int plane = 0; plane < block->planes; plane++)
            note_use(unit, grid, task, loops, (tw_plane_use){store->access, plane, 0, block->rows - 1, true});
}

/* The bytes in one point of each row that the block uses. */
static double bytes_across(const tw_grid *grid, const tw_task *task, const tw_loops *loops) {
    double bytes = 0;
    TW_EACH (use, loops->planes) {
        tw_type type = grid->program->buffers.items[task->accesses.items[use->access].buffer].type;
        bytes += (double)(use->last_row - use->first_row + 1) * (double)tw_type_size(type);
    }
    return bytes;
}

bool tw_has_wide_star(const tw_task *task) {
    enum { WIDE = 6 };
    TW_EACH (access, task->accesses)
        if (tw_min(access->hi[0] - access->lo[0], access->hi[1] - access->lo[1]) >= WIDE) return true;
    return false;
}

static bool reads_f16(const tw_grid *grid, const tw_task *task) {
    TW_EACH (access, task->accesses)
        if (grid->program->buffers.items[access->buffer].type == TW_F16) return true;
    return false;
}

/* A narrower stencil gains less from the first cache than it loses on the prefetches. Segments leave room there for
 * more planes, which share more of what they load from the second. In f16 they also share the conversions. */
static void shape_wide_star(tw_unit *unit, const tw_grid *grid, const tw_task *task, tw_loops *loops) {
    enum { LONGEST_IN_FOUR_PLANES = 160, FEWEST_LINES = 3 };
    const tw_formula *formula = &task->formulas[TW_INTERIOR];
    double cache = (double)tw_host_cache_bytes(1), line = (double)tw_grid_line(grid);
    list_planes(unit, grid, task, loops);
    bool overflows = bytes_across(grid, task, loops) * (double)tw_grid_domain(grid).intervals[2] > 0.7 * cache;
    if (formula->count <= LONGEST_IN_FOUR_PLANES && (overflows || reads_f16(grid, task))) {
        loops->block = tw_unroll(unit, formula, 2, (tw_unrolling){.planes = 4, .rows = 1, .row_vectors = 4});
        list_planes(unit, grid, task, loops);
    }
    double lines = floor(0.33 * cache / bytes_across(grid, task, loops) / line);
    if (overflows) loops->segment = (int64_t)(line * fmax(lines, FEWEST_LINES));
}

tw_loops tw_choose_loops(tw_unit *unit, const tw_grid *grid, const tw_task *task, int variant) {
    enum { USUAL_STRIP = 48 }; /* vectors */
    const tw_formula *formula = &task->formulas[variant];
    tw_domain domain = tw_grid_domain(grid);
    int last = domain.rank - 1;
    tw_loops loops = {.is_hot = variant == TW_INTERIOR && task->kind != TW_TASK_SAMPLE && !task->on_wall};
    tw_unrolling how = {.planes = 1, .rows = 1};
    if (loops.is_hot) how.row_vectors = fmin(USUAL_STRIP, (double)domain.intervals[last] / (double)tw_grid_line(grid));
    loops.block = loops.single = tw_unroll(unit, formula, last, how);
    if (!loops.is_hot || !(task->stores.count || tw_finds_extreme(task))) return loops;
    shape_block(task, last, &how);
    if (how.planes * how.rows > 1) {
        /* A long formula is copied only if the copies share much of their arithmetic. */
        tw_body block = tw_unroll(unit, formula, last, how);
        if (formula->count <= LONGEST_TWOFOLD || how.interleaves || block.cost < 0.92 * loops.single.cost)
            loops.block = block;
    }
    if (last == 2 && tw_has_wide_star(task)) shape_wide_star(unit, grid, task, &loops);
    return loops;
}
