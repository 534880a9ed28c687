/* Prints the general path's kernels, one for each task. Strides are constants in them, and every number is read from
 * the table (table.c), so models that differ only in their params, and the stages of a Runge-Kutta step, share their
 * kernels. */
#include <stdio.h>
#include <stdlib.h>

#include "backend/gpu/print.h"
#include "base/hash.h"

static void print_load(const tw_gpu_printer *p, const tw_instruction *step) {
    tw_gpu_print_load(p->grid, p->task->accesses.items[step->source].buffer, step->source, step->node->offset, p->text);
}

static void print_parameters(const tw_gpu_printer *p) {
    for (int i = 0; i < p->task->accesses.count; i++)
        tw_gpu_print_parameter(p->grid, p->task->accesses.items[i].buffer, i, p->task->accesses.items[i].writes,
                               p->text);
}

/* `rest` is the arguments after the arrays. */
static void print_call(const tw_gpu_printer *p, const char *before, const char *rest) {
    tw_text_add(p->text, "%s(", before);
    for (int i = 0; i < p->task->accesses.count; i++) tw_text_add(p->text, "a%d, ", i);
    tw_text_add(p->text, "%s);\n", rest);
}

static void print_is_inside(const tw_gpu_printer *p, const tw_box *box) {
    for (int axis = 0; axis < p->grid->program->domain.rank; axis++)
        tw_text_add(p->text, "%s%c >= %lld && %c < %lld", axis ? " && " : "(", tw_gpu_index(p->grid, axis),
                    (long long)box->lo[axis], tw_gpu_index(p->grid, axis), (long long)box->hi[axis]);
    tw_text_add(p->text, ")");
}

static void print_variant(const tw_gpu_printer *p, int variant) {
    const tw_formula *formula = &p->task->formulas[variant];
    tw_gpu_print_formula(p, formula);
    for (int root = 0; root < formula->root_count; root++)
        tw_text_add(p->text, "    out[%d] = v%d;\n", root, formula->roots[root]);
}

static void print_compute(const tw_gpu_printer *p) {
    tw_text_add(p->text, "TW_FUNCTION void OWN(compute)(");
    print_parameters(p);
    tw_text_add(p->text, "TW_GLOBAL const i64 *call, i64 i, i64 j, i64 k, real *out) {\n");
    if (p->task->peeled.count) {
        tw_text_add(p->text, "  if (0");
        TW_EACH (patch, p->task->peeled) {
            tw_box used = tw_box_intersect(patch, &p->task->box);
            for (int axis = 0; axis < TW_AXES; axis++) {
                if (!p->grid->program->domain.periodic[axis] || !tw_part_is_cut(&p->grid->part, axis)) continue;
                used.lo[axis] = patch->lo[axis]; /* A rank also computes the periodic images in its halo. */
                used.hi[axis] = patch->hi[axis];
            }
            if (tw_box_is_empty(&used)) continue;
            tw_text_add(p->text, " ||\n      ");
            print_is_inside(p, &used);
        }
        tw_text_add(p->text, ") {\n");
        print_variant(p, TW_PEELED);
        tw_text_add(p->text, "    return;\n  }\n");
    }
    print_variant(p, TW_INTERIOR);
    tw_text_add(p->text, "}\n");
}

static void print_store(const tw_gpu_printer *p) {
    tw_text_add(p->text, "TW_FUNCTION void OWN(store)(");
    print_parameters(p);
    tw_text_add(p->text, "TW_GLOBAL u64 *results, int number, i64 i, i64 j, i64 k, const real *out) {\n");
    for (int root = 0; root < p->task->stores.count; root++) {
        const tw_store *store = &p->task->stores.items[root];
        int buffer = p->task->accesses.items[store->access].buffer;
        tw_type type = p->grid->program->buffers.items[buffer].type;
        char value[32];
        snprintf(value, sizeof value, "out[%d]", root);
        tw_text_add(p->text, "    ");
        tw_gpu_print_element(p->grid, buffer, store->access, store->offset, p->text);
        tw_text_add(p->text, " = to_%s(%s);\n", tw_gpu_format(type), value);
        tw_gpu_print_watch(store, type, value, "number", p->text);
    }
    tw_text_add(p->text, "}\n");
}

/* A thread takes its rows along the first axis. All its loads come before any store, so updates in place are safe. */
static void print_update(const tw_gpu_printer *p) {
    static const char *const points[] = {"i, j, k + row * THREADS", "i, j + row, k", "i + row, j, k"};
    static const char *const in_box[] = {"k + row * THREADS < box.hi[2]", "j + row < box.hi[1]", "i + row < box.hi[0]"};
    int rank = p->grid->program->domain.rank, rows = tw_gpu_rows_at_once(p->task);
    char compute[96], store[96];
    snprintf(compute, sizeof compute, "call, %s, out[row]", points[rank - 1]);
    snprintf(store, sizeof store, "results, number, %s, out[row]", points[rank - 1]);
    tw_text_add(
        p->text,
        "    const int shift = (int)box.shift;\n"
        "    const i64 i = box.lo[0] + TW_BLOCK_Z * %d;\n"
        "    const i64 j = box.lo[1] + (TW_BLOCK_Y * (THREADS >> shift) + (TW_THREAD_X >> shift)) * %d;\n"
        "    const i64 k = box.k_start + ((i64)TW_BLOCK_X << shift) * %d + (TW_THREAD_X & ((1 << shift) - 1));\n"
        "    if (j >= box.hi[1] || k < box.lo[2] || k >= box.hi[2]) return;\n"
        "    real out[%d][%d];\n    int row = %d;\n    if (%s) {\n",
        rank == 3 ? rows : 1, rank == 2 ? rows : 1, rank == 1 ? rows : 1, rows, p->task->stores.count, rows - 1,
        in_box[rank - 1]);
    for (int part = 0; part < 2; part++) {
        tw_text_add(p->text, "#pragma unroll\n        for (row = 0; row < %d; row++) ", rows);
        print_call(p, part ? "OWN(store)" : "OWN(compute)", part ? store : compute);
    }
    if (rows > 1) {
        snprintf(compute, sizeof compute, "call, %s, out[0]", points[rank - 1]);
        snprintf(store, sizeof store, "results, number, %s, out[0]", points[rank - 1]);
        tw_text_add(p->text, "    } else {\n#pragma unroll 1\n        for (row = 0; %s; row++) {\n", in_box[rank - 1]);
        print_call(p, "            OWN(compute)", compute);
        print_call(p, "            OWN(store)", store);
        tw_text_add(p->text, "        }\n");
    }
    tw_text_add(p->text, "    }\n");
}

static void print_sample(const tw_gpu_printer *p) {
    tw_text_add(p->text, "    const i64 point = (i64)TW_BLOCK_X * THREADS + TW_THREAD_X;\n"
                         "    if (point >= call[POINT_COUNT]) return;\n"
                         "    TW_GLOBAL const i64 *index = table + call[FIRST_POINT] + 3 * point;\n"
                         "    real out[1];\n");
    print_call(p, "    OWN(compute)", "call, index[0], index[1], index[2], out");
    tw_text_add(p->text, "    results[call[FIRST_RESULT] + point] = tw_double_as_bits((double)out[0]);\n");
}

static void print_weight(const tw_gpu_printer *p, int first_axis, int end_axis) {
    for (int axis = first_axis; axis < end_axis; axis++)
        if (p->task->half_ends[axis])
            tw_text_add(p->text, " * end_weight(%c, %lld, %lld)", tw_gpu_index(p->grid, axis),
                        (long long)p->task->box.lo[axis], (long long)p->task->box.hi[axis] - 1);
}

static void print_reduction(const tw_gpu_printer *p) {
    int last = p->grid->program->domain.rank - 1;
    bool adds = !tw_finds_extreme(p->task);
    tw_text_add(p->text,
                "    TW_SHARED u64 total[TOTAL_WORDS];\n    %s;\n"
                "    if (TW_THREAD_X < TOTAL_WORDS) total[TW_THREAD_X] = 0;\n    tw_barrier();\n"
                "    for (i64 group = TW_BLOCK_X; group * (THREADS / LANES) < run_count(box); group += TW_BLOCKS_X) {\n"
                "        const region run = run_of(box, group * (THREADS / LANES) + TW_THREAD_X / LANES);\n"
                "        const i64 i = run.lo[0], j = run.lo[1];\n%s"
                "#pragma unroll %d\n"
                "        for (i64 k = run.lo[2] + TW_THREAD_X %% LANES; k < run.hi[2]; k += LANES) {\n"
                "            real out[1];\n",
                adds ? "TW_SHARED double lanes[THREADS]" : "u64 key = 0", adds ? "        double sum = 0;\n" : "",
                2 * tw_gpu_rows_at_once(p->task));
    print_call(p, "            OWN(compute)", "call, i, j, k, out");
    if (adds) {
        tw_text_add(p->text, "            sum += (double)out[0]");
        print_weight(p, last, last + 1);
        tw_text_add(p->text, ";\n        }\n        lanes[TW_THREAD_X] = sum;\n        tw_barrier();\n"
                             "        if (TW_THREAD_X %% LANES == 0) take_lanes(total, lanes + TW_THREAD_X, 1.0");
        print_weight(p, 0, last);
        tw_text_add(p->text, ");\n        tw_barrier();\n    }\n");
    } else {
        tw_text_add(p->text,
                    "            key = greater_key(key, %s(double)out[0]);\n        }\n    }\n"
                    "    atomic_max_64(total + GREATEST, key);\n    tw_barrier();\n",
                    p->task->reduction == TW_MINIMUM ? "-" : "");
    }
    tw_text_add(p->text, "    give_total(results + call[FIRST_RESULT], total);\n");
}

static void print_kernel(const tw_gpu_printer *p) {
    print_compute(p);
    if (p->task->kind == TW_TASK_UPDATE) print_store(p);
    tw_text_add(p->text, "TW_KERNEL(THREADS) OWN(kernel)(");
    print_parameters(p);
    tw_text_add(p->text,
                "\n        TW_GLOBAL const i64 *TW_RESTRICT table, TW_GLOBAL u64 *TW_RESTRICT results, i64 at, "
                "int number, region box) {\n    COUNT_MEMBERS(table);\n");
    for (int i = 0; i < p->task->accesses.count; i++) tw_text_add(p->text, "    OWN_POINTER(a%d);\n", i);
    tw_text_add(p->text,
                "    OWN_POINTER(table);\n    OWN_POINTER(results);\n    TW_GLOBAL const i64 *call = table + at;\n");
    tw_text_add(p->text, "    if ((u64)number >= ~results[1]) return; /* the device has halted */\n");
    if (p->task->kind == TW_TASK_UPDATE)
        print_update(p);
    else if (p->task->kind == TW_TASK_SAMPLE)
        print_sample(p);
    else
        print_reduction(p);
    tw_text_add(p->text, "}\n");
}

static bool needs_kernel(const tw_task *task) {
    return !task->exact && !tw_box_is_empty(&task->box) &&
           (task->kind == TW_TASK_UPDATE || task->kind == TW_TASK_SAMPLE || task->kind == TW_TASK_REDUCE);
}

/* The number of the task's kernel, which is printed unless an equal one already was. */
static int add_kernel(const tw_grid *grid, const tw_task *task, tw_text *text, uint64_t *hashes, int *count) {
    tw_text own = {0};
    print_kernel(&(tw_gpu_printer){grid, task, print_load, NULL, &own});
    text->failed |= own.failed;
    int number = 0;
    hashes[*count] = tw_hash(0, own.data, own.length);
    while (hashes[number] != hashes[*count]) number++;
    if (number == *count && !own.failed)
        tw_text_add(text, "\n/* %s */\n#define OWN(name) name##_%d\n%s#undef OWN\n", task->label, (*count)++, own.data);
    free(own.data);
    return number;
}

void tw_gpu_print_kernels(const tw_grid *grid, tw_text *text, int *kernel_numbers) {
    uint64_t *hashes = calloc((size_t)grid->program->tasks.count + 1, sizeof *hashes);
    int count = 0;
    text->failed |= !hashes;
    tw_gpu_print_prelude(grid, text);
    for (int i = 0; hashes && i < grid->program->tasks.count; i++) {
        const tw_task *task = grid->program->tasks.items[i];
        int number = needs_kernel(task) ? add_kernel(grid, task, text, hashes, &count) : -1;
        if (kernel_numbers) kernel_numbers[i] = number;
    }
    free(hashes);
}
