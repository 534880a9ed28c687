/* Prints a C function for each formula. Strides are constants in it, and every number is an argument, so models that
 * differ only in their params, and the stages of a Runge-Kutta step, share their kernels. */
#include <stdlib.h>

#include "backend/cpu/body.h"
#include "backend/cpu/kernels.h"
#include "backend/cpu/loops.h"
#include "backend/worker.h"
#include "base/hash.h"

enum { LONGEST_PRINTED_TWICE = 160 };

static bool needs_kernel(const tw_task *task, int variant) {
    if (task->exact || !task->formulas[variant].count || tw_box_is_empty(&task->box)) return false;
    return task->kind != TW_TASK_SAMPLE || !tw_samples_directly(task);
}

static void print_row_pointers(const tw_cpu_printer *p) {
    for (int access = 0; access < p->task->accesses.count; access++) {
        tw_array layout = tw_layout_of(p, access);
        const char *element = tw_type_size(layout.type) == 2 ? "half" : "real";
        tw_text_add(p->text, "        %s *const ", element);
        tw_print_array(p, access);
        tw_text_add(p->text, " = (%s *)base%d", element, access);
        for (int axis = 0; axis < p->last; axis++)
            if (layout.stride[axis])
                tw_text_add(p->text, " + %c * %lld", tw_loop_name(p, axis), (long long)layout.stride[axis]);
        tw_text_add(p->text, ";\n");
    }
}

/* From inner_lo to inner_hi, every copy makes every store. */
static void print_inner_range(const tw_cpu_printer *p) {
    tw_box inner = p->task->box;
    TW_EACH (store, p->task->stores) inner = tw_store_part(p->task, store, inner);
    long long lo = inner.lo[p->last], hi = inner.hi[p->last];
    tw_text_add(p->text, "        const whole inner_lo = ");
    if (lo > p->task->box.lo[p->last]) tw_text_add(p->text, "k_lo < %lld ? %lld : ", lo, lo);
    tw_text_add(p->text, "k_lo, inner_hi = ");
    bool chooses = tw_print_row_test(p, &inner, 0, p->body->planes * p->body->rows - 1);
    if (hi < p->task->box.hi[p->last]) tw_text_add(p->text, "k_hi > %lld ? %lld : ", hi, hi);
    tw_text_add(p->text, chooses ? "k_hi : k_lo;\n" : "k_hi;\n");
}

/* Vectors are aligned in the grid. One that sticks out of the box is computed whole and stored in part, so every
 * point gets the same arithmetic. A short body is printed twice, to keep the test for that out of the inner loop. */
static void print_row(const tw_cpu_printer *p, bool twice) {
    print_row_pointers(p);
    if (p->one_lane) { /* gcc would make a call of memmove out of a loop */
        tw_text_add(p->text, "        const whole k = k_lo;\n");
        tw_print_body(p, true);
        return;
    }
    tw_print_run_up(p);
    if (twice) print_inner_range(p);
    tw_text_add(p->text, "        for (whole k = k_lo & -LANES; k < k_hi; k += LANES) {\n");
    if (twice) {
        tw_text_add(p->text, "            if (k >= inner_lo) for (; k + LANES <= inner_hi; k += LANES) {\n");
        tw_print_body(p, true);
        tw_text_add(p->text, "            }\n");
    }
    tw_text_add(p->text, "            if (k < k_hi) {\n                const edge lanes = edge_of(k, k_lo, k_hi);\n");
    tw_print_body(p, false);
    tw_text_add(p->text, "            }\n        }\n");
}

/* Prints the unrolled loop over whole blocks of planes and rows, and then a loop over the rows that are left. */
static void print_loops(const tw_cpu_printer *p, const tw_loops *loops) {
    const tw_body *block = &loops->block;
    tw_cpu_printer blocked = *p, single = *p;
    blocked.body = block;
    blocked.prefetches = loops->is_hot ? loops : NULL;
    single.body = &loops->single;
    if (loops->segment) tw_text_add(p->text, "    const whole row_lo = k_lo, row_hi = k_hi;\n");
    if (p->last == 2) tw_text_add(p->text, "    const whole i_end = i_hi - (i_hi - i_lo) %% %d;\n", block->planes);
    if (p->last) tw_text_add(p->text, "    const whole j_end = j_hi - (j_hi - j_lo) %% %d;\n", block->rows);
    if (p->last == 2) tw_text_add(p->text, "    for (whole i = i_lo; i < i_end; i += %d)\n", block->planes);
    if (loops->segment)
        tw_text_add(p->text, "    for (whole segment = row_lo & -LANES; segment < row_hi; segment += %lld)\n",
                    (long long)loops->segment);
    tw_text_add(p->text, p->last ? "    for (whole j = j_lo; j < j_end; j += %d) {\n" : "    {\n", block->rows);
    if (loops->segment)
        tw_text_add(p->text,
                    "        const whole k_lo = segment < row_lo ? row_lo : segment;\n"
                    "        const whole k_hi = segment + %lld < row_hi ? segment + %lld : row_hi;\n",
                    (long long)loops->segment, (long long)loops->segment);
    print_row(&blocked, loops->is_hot && p->formula->count <= LONGEST_PRINTED_TWICE);
    tw_text_add(p->text, "    }\n");
    if (block->planes * block->rows == 1) return;
    tw_text_add(p->text, p->last == 2 ? "    for (whole i = i_lo; i < i_hi; i++)\n"
                                        "    for (whole j = i < i_end ? j_end : j_lo; j < j_hi; j++) {\n"
                                      : "    for (whole j = j_end; j < j_hi; j++) {\n");
    print_row(&single, false);
    tw_text_add(p->text, "    }\n");
}

static void print_kernel(const tw_cpu_printer *p, const tw_loops *loops) {
    tw_text_add(p->text, "(const whole *box, char *const *arrays, const double *uniforms, const whole *clock, "
                         "void *block) {\n");
    for (int axis = 0; axis <= p->last; axis++)
        tw_text_add(p->text, "    const whole %c_lo = box[%d], %c_hi = box[%d];\n", tw_loop_name(p, axis), axis,
                    tw_loop_name(p, axis), TW_AXES + axis);
    for (int access = 0; access < p->task->accesses.count; access++)
        tw_text_add(p->text, "    char *const base%d = arrays[%d];\n", access, access);
    for (const tw_instruction *step = p->formula->code; step < p->formula->code + p->formula->count; step++)
        if (tw_is_uniform(step->node) && !p->rereads_uniforms)
            tw_text_add(p->text, "    const vec s%d = splat((real)uniforms[%d]);\n", step->source, step->source);
    bool watches = false;
    TW_EACH (store, p->task->stores) watches |= store->watched;
    if (watches) tw_text_add(p->text, "    vec watched0 = {0}, watched1 = {0};\n");
    if (tw_finds_extreme(p->task)) tw_text_add(p->text, "    extreme greatest = *(extreme *)block;\n");

    print_loops(p, loops);

    if (tw_finds_extreme(p->task)) tw_text_add(p->text, "    save_extreme(block, greatest);\n");
    tw_text_add(p->text, "    return %s;\n}\n", watches ? "all_finite(watched0 + watched1)" : "1");
}

typedef struct emission {
    const tw_grid *grid;
    tw_unit unit;
    tw_text *source, nameless;
    tw_table numbers; /* of the kernels so far, by the hash of their nameless text */
    int *kernel_numbers;
} emission;

/* A compiler's time grows as the square of the variables that live throughout a loop. */
static bool has_many_uniforms(const tw_formula *formula) {
    enum { MOST_HELD = 256 };
    int count = 0;
    for (int i = 0; i < formula->count; i++) count += tw_is_uniform(formula->code[i].node);
    return count > MOST_HELD;
}

/* The number of the kernel for this formula, which is printed unless an equal one already was. */
static int add_kernel(emission *e, const tw_task *task, int variant) {
    int last = e->grid->program->domain.rank - 1;
    bool one_lane = task->kind == TW_TASK_SAMPLE || (task->on_wall && task->axis == last);
    tw_cpu_printer p = {.grid = e->grid,
                        .task = task,
                        .formula = &task->formulas[variant],
                        .text = &e->nameless,
                        .one_lane = one_lane,
                        .rereads_uniforms = has_many_uniforms(&task->formulas[variant]),
                        .last = last};
    tw_loops loops = tw_choose_loops(&e->unit, e->grid, task, variant);
    e->nameless.length = 0;
    print_kernel(&p, &loops);
    uint64_t hash = tw_hash(0, e->nameless.data, e->nameless.length);
    const void **known = tw_table_slot(&e->unit, &e->numbers, &hash, sizeof hash);
    if (*known) return *(const int *)*known;
    int number = (int)e->numbers.count - 1;
    *known = tw_unit_copy(&e->unit, &number, sizeof number);
    p.text = e->source;
    p.named = true;
    tw_text_add(e->source, "\n/* %s%s */\nint kernel_%d", task->label,
                variant == TW_PEELED ? ", at its special points" : "", number);
    print_kernel(&p, &loops);
    return number;
}

static void add_kernels(void *context) {
    emission *e = context;
    TW_EACH (task, e->grid->program->tasks)
        for (int variant = 0; variant < TW_VARIANTS; variant++) {
            int number = needs_kernel(*task, variant) ? add_kernel(e, *task, variant) : -1;
            if (e->kernel_numbers) e->kernel_numbers[(*task)->index * TW_VARIANTS + variant] = number;
        }
}

tw_status tw_emit_c(const tw_grid *grid, tw_text *source, int *kernel_numbers, tw_error *error) {
    emission e = {.grid = grid, .source = source};
    e.kernel_numbers = kernel_numbers;
    tw_text_add(
        source,
        "/* Generated by Tilewave. Compile with -O2 -march=native -ffp-contract=off. */\n#define REAL_BITS %d\n\n%s",
        8 * (int)tw_type_size(grid->program->type), tw_kernel_prelude);
    tw_status status = tw_unit_try(&e.unit, add_kernels, &e, error);
    tw_unit_release(&e.unit);
    free(e.nameless.data);
    return status == TW_OK && (source->failed || e.nameless.failed) ? tw_fail_memory(error) : status;
}
