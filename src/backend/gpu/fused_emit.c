/* Prints a fused kernel from its plan (fused.h). The kernel is one loop over planes, which loads the inputs, runs
 * every stage, stores the outputs, and shifts the registers. In it, n<node>[age][cell] is a value's plane `age`
 * behind its latest. */
#include <stdio.h>

#include "backend/gpu/fused.h"

static const int64_t centre[TW_AXES] = {0};

typedef struct position {
    const tw_fused *fused;
    const tw_fused_stage *stage;
    int cell;
} position;

static void print_load(const tw_gpu_printer *p, const tw_instruction *step) {
    const position *at = p->context;
    int node = at->stage->sources[step->source];
    if (at->fused->nodes[node].is_direct) {
        tw_gpu_print_load(p->grid, at->fused->nodes[node].buffer, node, step->node->offset, p->text);
        return;
    }
    tw_fused_source source = tw_fused_source_of(at->fused, at->stage, step, at->cell);
    if (source.distance)
        tw_text_add(p->text, "seen[%d]",
                    tw_fused_find_slot(at->fused, source.slot) * at->fused->shape.threads + source.distance);
    else
        tw_text_add(p->text, "n%d[%d][%d]", node, source.slot.age, source.slot.cell);
}

/* Opens a scope with a cell's indices. Beyond the interior they are clamped, and what is computed there is never used.
 */
static void open_cell(const tw_fused *fused, int lag, int cell, tw_text *text) {
    const tw_grid *grid = fused->grid;
    tw_text_add(text, "  {\n    const i64 %c = within(plane - %d, %lld, %lld), %c = across[%d]%s;\n",
                tw_gpu_index(grid, 0), lag, (long long)fused->interior.lo[0], (long long)fused->interior.hi[0],
                tw_gpu_index(grid, 1), cell, grid->program->domain.rank == 3 ? ", k = along" : "");
}

static void print_stage(const tw_fused *fused, const tw_fused_stage *stage, int cell, tw_text *text) {
    const tw_task *task = stage->task;
    const tw_formula *formula = &task->formulas[TW_INTERIOR];
    bool is_steady = !(task->uniforms.traits & TW_UNSTEADY) && !(formula->traits & TW_DRAWN);
    open_cell(fused, stage->lag, cell, text);
    tw_text_add(text, "    TW_GLOBAL const i64 *call = table + at + %d;\n",
                stage->word - (is_steady ? stage->step * fused->step_words : 0));
    tw_gpu_print_formula(&(tw_gpu_printer){fused->grid, task, print_load, &(position){fused, stage, cell}, text},
                         formula);
    for (int root = 0; root < task->stores.count; root++) {
        int node = stage->first_node + root;
        const char *format = tw_gpu_format(fused->grid->program->buffers.items[fused->nodes[node].buffer].type);
        tw_text_add(text, "    n%d[0][%d] = from_%s(to_%s(v%d));\n", node, cell, format, format, formula->roots[root]);
    }
    tw_text_add(text, "  }\n");
}

static tw_type type_of(const tw_fused *fused, int node) {
    return fused->grid->program->buffers.items[fused->nodes[node].buffer].type;
}

static const char *vector_of(const tw_fused *fused, int node) {
    return tw_type_size(type_of(fused, node)) == 2 ? "narrow_vector" : "real_vector";
}

static void print_input(const tw_fused *fused, int node, int cell, tw_text *text) {
    open_cell(fused, 0, cell, text);
    tw_text_add(text, "    const %s moved = *(TW_GLOBAL const %s *)&", vector_of(fused, node), vector_of(fused, node));
    tw_gpu_print_element(fused->grid, fused->nodes[node].buffer, node, centre, text);
    tw_text_add(text, ";\n");
    for (int i = 0; i < fused->vector; i++)
        tw_text_add(text, "    n%d[0][%d] = from_%s(moved.cell[%d]);\n", node, cell + i,
                    tw_gpu_format(type_of(fused, node)), i);
    tw_text_add(text, "  }\n");
}

static void print_output(const tw_fused *fused, int number, int cell, tw_text *text) {
    const tw_fused_node *node = &fused->nodes[number];
    const tw_fused_stage *stage = &fused->stages[node->stage];
    tw_type type = type_of(fused, number);
    char value[48], call[48];
    snprintf(call, sizeof call, "number + %d", stage->call);
    tw_text_add(text, "  if (owned[%d] && plane - %d >= first && plane - %d < end) {\n    %s moved;\n", cell, node->lag,
                node->lag, vector_of(fused, number));
    for (int i = fused->vector - 1; i >= 0; i--) {
        snprintf(value, sizeof value, "n%d[0][%d]", number, cell + i);
        open_cell(fused, node->lag, cell + i, text);
        tw_text_add(text, "    moved.cell[%d] = to_%s(%s);\n", i, tw_gpu_format(type), value);
        tw_gpu_print_watch(&stage->task->stores.items[node->store], type, value, call, text);
        if (i) tw_text_add(text, "  }\n");
    }
    tw_text_add(text, "    *(TW_GLOBAL %s *)&", vector_of(fused, number));
    tw_gpu_print_element(fused->grid, node->buffer, number, centre, text);
    tw_text_add(text, " = moved;\n  }\n  }\n");
}

static void print_plane(const tw_fused *fused, tw_text *text) {
    for (int n = 0; n < fused->node_count; n++)
        for (int cell = 0; cell < fused->shape.cells; cell += fused->vector)
            if (fused->nodes[n].is_input && !fused->nodes[n].is_direct) print_input(fused, n, cell, text);
    for (const tw_fused_stage *stage = fused->stages; stage < fused->stages + fused->stage_count; stage++)
        for (int cell = 0; cell < fused->shape.cells; cell++) print_stage(fused, stage, cell, text);
    for (int n = 0; n < fused->node_count; n++)
        for (int cell = 0; cell < fused->shape.cells && fused->nodes[n].is_output; cell += fused->vector)
            print_output(fused, n, cell, text);
    for (int i = 0; i < fused->slot_count; i++)
        tw_text_add(text, "  shown[%d] = n%d[%d][%d];\n", i * fused->shape.threads, fused->slots[i].node,
                    fused->slots[i].age - 1, fused->slots[i].cell);
    for (int n = 0; n < fused->node_count; n++)
        for (int age = fused->nodes[n].ages - 1; age > 0; age--)
            for (int cell = 0; cell < fused->shape.cells; cell++)
                tw_text_add(text, "  n%d[%d][%d] = n%d[%d][%d];\n", n, age, cell, n, age - 1, cell);
}

/* Prints a cell's index along an axis, and whether its result is stored. Tiles overlap: the outer `reach` cells of
 * each are computed only for the inner ones to read. */
static void print_place(const tw_fused *fused, int axis, const char *name, const char *thread, tw_text *text) {
    long long reach = fused->reach[axis], useful = fused->tile[axis] - 2 * reach;
    tw_text_add(text, "        const i64 in_tile = %s, index = %lld + (i64)TW_BLOCK_%c * %lld + in_tile;\n", thread,
                (long long)fused->interior.lo[axis], axis + 1 == fused->grid->program->domain.rank ? 'X' : 'Z', useful);
    tw_text_add(text, "        owned[cell] %s in_tile >= %lld && in_tile < %lld && index < %lld;\n",
                axis == 1 ? "=" : "&=", reach, reach + useful, (long long)fused->valid.hi[axis]);
    tw_text_add(text, "        %s = (int)within(index - cell %% %d, %lld, %lld) + cell %% %d;\n", name, fused->vector,
                (long long)fused->interior.lo[axis], (long long)fused->interior.hi[axis] - fused->vector + 1,
                fused->vector);
}

static void print_vector(const tw_fused *fused, const char *element, size_t size, tw_text *text) {
    tw_text_add(text, "typedef struct __attribute__((aligned(%d))) {\n    %s cell[%d];\n} %s_vector;\n",
                (int)tw_min(16, (int64_t)size * fused->vector), element, fused->vector, element);
}

static void print_places(const tw_fused *fused, tw_text *text) {
    bool has_planes = fused->grid->program->domain.rank == 3;
    tw_text_add(text, "    int across[CELLS], along = 0;\n    bool owned[CELLS];\n#pragma unroll\n"
                      "    for (int cell = 0; cell < CELLS; cell++) {\n");
    print_place(fused, 1, "across[cell]", has_planes ? "TW_THREAD_X / 32 * CELLS + cell" : "TW_THREAD_X * CELLS + cell",
                text);
    if (has_planes) {
        tw_text_add(text, "      {\n");
        print_place(fused, 2, "along", "TW_THREAD_X % 32", text);
        tw_text_add(text, "      }\n");
    }
    tw_text_add(text, "    }\n");
}

/* If the loop is unrolled as many times as planes are kept, the compiler renames registers and need not move them. */
static int unrolling(const tw_fused *fused) {
    int ages = 1;
    for (const tw_fused_node *node = fused->nodes; node < fused->nodes + fused->node_count; node++)
        if (node->stage >= 0) ages = (int)tw_max(ages, node->ages);
    return ages <= 3 ? ages : 1;
}

void tw_fused_print(const tw_fused *fused, tw_text *text) {
    size_t side = tw_fused_shared_bytes(fused) / tw_type_size(fused->grid->program->type) / 2;
    print_vector(fused, "real", tw_type_size(fused->grid->program->type), text);
    print_vector(fused, "narrow", 2, text);
    tw_text_add(text, "\n/* %d steps, fused */\n#define CELLS %d\nTW_KERNEL(%d) fused_steps(", fused->shape.steps,
                fused->shape.cells, fused->shape.threads);
    for (int n = 0; n < fused->node_count; n++)
        if (fused->nodes[n].is_input || fused->nodes[n].is_output)
            tw_gpu_print_parameter(fused->grid, fused->nodes[n].buffer, n, fused->nodes[n].is_output, text);
    tw_text_add(text,
                "\n        TW_GLOBAL const i64 *TW_RESTRICT table, TW_GLOBAL u64 *TW_RESTRICT results, i64 at, int "
                "number,\n        int planes TW_DYNAMIC_SHARED_PARAMETER) {\n    TW_DYNAMIC_SHARED(real, exchange);\n"
                "    const int first = %lld + TW_BLOCK_Y * planes, end = min(first + planes, %lld);\n",
                (long long)fused->valid.lo[0], (long long)fused->valid.hi[0]);
    print_places(fused, text);
    for (int n = 0; n < fused->node_count; n++)
        if (fused->nodes[n].ages) tw_text_add(text, "    real n%d[%d][CELLS] = {{0}};\n", n, fused->nodes[n].ages);
    int turns = unrolling(fused);
    tw_text_add(text,
                "    for (int start = first - %lld, side = 0; start < end + %d; start += %d)\n"
                "#ifndef __OPENCL_VERSION__\n#pragma unroll\n#endif\n"
                "    for (int turn = 0; turn < %d; turn++, side = %zu - side) {\n  const int plane = start + turn;\n"
                "  TW_LOCAL const real *seen = exchange + side + %d + TW_THREAD_X;\n"
                "  TW_LOCAL real *shown = exchange + (%zu - side) + %d + TW_THREAD_X;\n",
                (long long)fused->reach[0], fused->longest_lag, turns, turns, side, fused->padding, side,
                fused->padding);
    print_plane(fused, text);
    tw_text_add(text, "  tw_barrier();\n    }\n}\n");
}
