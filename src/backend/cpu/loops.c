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

tw_loops tw_choose_loops(tw_unit *unit, const tw_grid *grid, const tw_task *task, int variant) {
    enum { USUAL_STRIP = 48 }; /* vectors */
    const tw_formula *formula = &task->formulas[variant];
    tw_domain domain = tw_grid_domain(grid);
    int last = domain.rank - 1;
    tw_loops loops = {.is_hot = variant == TW_INTERIOR && task->kind != TW_TASK_SAMPLE && !task->on_wall};
    tw_unrolling how = {.planes = 1, .rows = 1};
    if (loops.is_hot) how.row_vectors = fmin(USUAL_STRIP, (double)domain.intervals[last] / (double)tw_grid_line(grid));
    loops.block = loops.single = tw_unroll(unit, formula, last, how);
    if (loops.is_hot && (task->stores.count || tw_finds_extreme(task))) shape_block(task, last, &how);
    if (how.planes * how.rows == 1) return loops;
    /* A long formula is copied only if the copies share much of their arithmetic. */
    tw_body block = tw_unroll(unit, formula, last, how);
    if (formula->count <= LONGEST_TWOFOLD || how.interleaves || block.cost < 0.92 * loops.single.cost)
        loops.block = block;
    return loops;
}
