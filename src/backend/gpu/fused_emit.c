/* Prints the kernel of a pass. n<node>[age][cell] is a value's plane `age` behind its latest. */
#include <stdio.h>

#include "backend/gpu/pass.h"

static const int64_t centre[TW_AXES] = {0};

typedef struct position {
    const tw_pass *pass;
    const tw_pass_stage *stage;
    int cell;
} position;

static void print_load(const tw_gpu_printer *p, const tw_instruction *step) {
    const position *at = p->context;
    int node = at->stage->sources[step->source];
    if (at->pass->nodes[node].is_direct) {
        tw_gpu_print_load(p->grid, at->pass->nodes[node].buffer, node, step->node->offset, p->text);
        return;
    }
    tw_pass_source source = tw_pass_source_of(at->pass, at->stage, step, at->cell);
    if (source.distance)
        tw_text_add(p->text, "seen[%d]",
                    tw_pass_find_slot(at->pass, source.slot) * at->pass->shape.threads + source.distance);
    else
        tw_text_add(p->text, "n%d[%d][%d]", node, source.slot.age, source.slot.cell);
}

/* Opens a scope with a cell's indices. Beyond the core they are clamped, and what is computed there is never used. */
static void open_cell(const tw_pass *pass, int lag, int cell, tw_text *text) {
    const tw_grid *grid = pass->grid;
    tw_text_add(text, "  {\n    const i64 %c = within(plane - %d, %lld, %lld), %c = across[%d]%s;\n",
                tw_gpu_index(grid, 0), lag, (long long)pass->core.lo[0], (long long)pass->core.hi[0],
                tw_gpu_index(grid, 1), cell, grid->program->domain.rank == 3 ? ", k = along" : "");
}

static void print_stage(const tw_pass *pass, const tw_pass_stage *stage, int cell, tw_text *text) {
    const tw_task *task = stage->task;
    const tw_formula *formula = &task->formulas[TW_PLAIN];
    bool is_steady = !(task->uniforms.traits & TW_UNSTEADY) && !(formula->traits & TW_DRAWN);
    open_cell(pass, stage->lag, cell, text);
    tw_text_add(text, "    TW_GLOBAL const i64 *call = table + at + %d;\n",
                stage->word - (is_steady ? stage->step * pass->step_words : 0));
    tw_gpu_print_formula(&(tw_gpu_printer){pass->grid, task, print_load, &(position){pass, stage, cell}, text},
                         formula);
    for (int root = 0; root < task->stores.count; root++) {
        int node = stage->first_node + root;
        const char *format = tw_gpu_format(pass->grid->program->buffers.items[pass->nodes[node].buffer].type);
        tw_text_add(text, "    n%d[0][%d] = from_%s(to_%s(v%d));\n", node, cell, format, format, formula->roots[root]);
    }
    tw_text_add(text, "  }\n");
}

static tw_type type_of(const tw_pass *pass, int node) {
    return pass->grid->program->buffers.items[pass->nodes[node].buffer].type;
}

static const char *vector_of(const tw_pass *pass, int node) {
    return tw_type_size(type_of(pass, node)) == 2 ? "narrow_vector" : "real_vector";
}

static void print_input(const tw_pass *pass, int node, int cell, tw_text *text) {
    open_cell(pass, 0, cell, text);
    tw_text_add(text, "    const %s moved = *(TW_GLOBAL const %s *)&", vector_of(pass, node), vector_of(pass, node));
    tw_gpu_print_element(pass->grid, pass->nodes[node].buffer, node, centre, text);
    tw_text_add(text, ";\n");
    for (int i = 0; i < pass->vector; i++)
        tw_text_add(text, "    n%d[0][%d] = from_%s(moved.cell[%d]);\n", node, cell + i,
                    tw_gpu_format(type_of(pass, node)), i);
    tw_text_add(text, "  }\n");
}

static void print_output(const tw_pass *pass, int number, int cell, tw_text *text) {
    const tw_pass_node *node = &pass->nodes[number];
    const tw_pass_stage *stage = &pass->stages[node->stage];
    tw_type type = type_of(pass, number);
    char value[48], call[48];
    snprintf(call, sizeof call, "number + %d", stage->call);
    tw_text_add(text, "  if (owned[%d] && plane - %d >= first && plane - %d < end) {\n    %s moved;\n", cell, node->lag,
                node->lag, vector_of(pass, number));
    for (int i = pass->vector - 1; i >= 0; i--) {
        snprintf(value, sizeof value, "n%d[0][%d]", number, cell + i);
        open_cell(pass, node->lag, cell + i, text);
        tw_text_add(text, "    moved.cell[%d] = to_%s(%s);\n", i, tw_gpu_format(type), value);
        tw_gpu_print_watch(&stage->task->stores.items[node->store], type, value, call, text);
        if (i) tw_text_add(text, "  }\n");
    }
    tw_text_add(text, "    *(TW_GLOBAL %s *)&", vector_of(pass, number));
    tw_gpu_print_element(pass->grid, node->buffer, number, centre, text);
    tw_text_add(text, " = moved;\n  }\n  }\n");
}

static void print_plane(const tw_pass *pass, tw_text *text) {
    for (int n = 0; n < pass->node_count; n++)
        for (int cell = 0; cell < pass->shape.cells; cell += pass->vector)
            if (pass->nodes[n].is_input && !pass->nodes[n].is_direct) print_input(pass, n, cell, text);
    for (const tw_pass_stage *stage = pass->stages; stage < pass->stages + pass->stage_count; stage++)
        for (int cell = 0; cell < pass->shape.cells; cell++) print_stage(pass, stage, cell, text);
    for (int n = 0; n < pass->node_count; n++)
        for (int cell = 0; cell < pass->shape.cells && pass->nodes[n].is_output; cell += pass->vector)
            print_output(pass, n, cell, text);
    for (int i = 0; i < pass->slot_count; i++)
        tw_text_add(text, "  shown[%d] = n%d[%d][%d];\n", i * pass->shape.threads, pass->slots[i].node,
                    pass->slots[i].age - 1, pass->slots[i].cell);
    for (int n = 0; n < pass->node_count; n++)
        for (int age = pass->nodes[n].ages - 1; age > 0; age--)
            for (int cell = 0; cell < pass->shape.cells; cell++)
                tw_text_add(text, "  n%d[%d][%d] = n%d[%d][%d];\n", n, age, cell, n, age - 1, cell);
}

/* A tile's outer `reach` cells only serve the others. */
static void print_place(const tw_pass *pass, int axis, const char *name, const char *thread, tw_text *text) {
    long long reach = pass->reach[axis], useful = pass->tile[axis] - 2 * reach;
    tw_text_add(text, "        const i64 in_tile = %s, index = %lld + (i64)TW_BLOCK_%c * %lld + in_tile;\n", thread,
                (long long)pass->core.lo[axis], axis + 1 == pass->grid->program->domain.rank ? 'X' : 'Z', useful);
    tw_text_add(text, "        owned[cell] %s in_tile >= %lld && in_tile < %lld && index < %lld;\n",
                axis == 1 ? "=" : "&=", reach, reach + useful, (long long)pass->hole.hi[axis]);
    tw_text_add(text, "        %s = (int)within(index - cell %% %d, %lld, %lld) + cell %% %d;\n", name, pass->vector,
                (long long)pass->core.lo[axis], (long long)pass->core.hi[axis] - pass->vector + 1, pass->vector);
}

static void print_vector(const tw_pass *pass, const char *element, size_t size, tw_text *text) {
    tw_text_add(text, "typedef struct __attribute__((aligned(%d))) {\n    %s cell[%d];\n} %s_vector;\n",
                (int)tw_min(16, (int64_t)size * pass->vector), element, pass->vector, element);
}

static void print_places(const tw_pass *pass, tw_text *text) {
    bool has_planes = pass->grid->program->domain.rank == 3;
    tw_text_add(text, "    int across[CELLS], along = 0;\n    bool owned[CELLS];\n#pragma unroll\n"
                      "    for (int cell = 0; cell < CELLS; cell++) {\n");
    print_place(pass, 1, "across[cell]", has_planes ? "TW_THREAD_X / 32 * CELLS + cell" : "TW_THREAD_X * CELLS + cell",
                text);
    if (has_planes) {
        tw_text_add(text, "      {\n");
        print_place(pass, 2, "along", "TW_THREAD_X % 32", text);
        tw_text_add(text, "      }\n");
    }
    tw_text_add(text, "    }\n");
}

/* Unrolled as many times as planes are kept, the loop renames registers and does not move them. */
static int unrolling(const tw_pass *pass) {
    int ages = 1;
    for (const tw_pass_node *node = pass->nodes; node < pass->nodes + pass->node_count; node++)
        if (node->stage >= 0) ages = (int)tw_max(ages, node->ages);
    return ages <= 3 ? ages : 1;
}

void tw_pass_print(const tw_pass *pass, tw_text *text) {
    size_t side = tw_pass_shared_bytes(pass) / tw_type_size(pass->grid->program->type) / 2;
    print_vector(pass, "real", tw_type_size(pass->grid->program->type), text);
    print_vector(pass, "narrow", 2, text);
    tw_text_add(text, "\n/* %d steps in one pass */\n#define CELLS %d\nTW_KERNEL(%d) pass(", pass->shape.steps,
                pass->shape.cells, pass->shape.threads);
    for (int n = 0; n < pass->node_count; n++)
        if (pass->nodes[n].is_input || pass->nodes[n].is_output)
            tw_gpu_print_parameter(pass->grid, pass->nodes[n].buffer, n, pass->nodes[n].is_output, text);
    tw_text_add(text,
                "\n        TW_GLOBAL const i64 *TW_RESTRICT table, TW_GLOBAL u64 *TW_RESTRICT results, i64 at, int "
                "number,\n        int planes TW_DYNAMIC_SHARED_PARAMETER) {\n    TW_DYNAMIC_SHARED(real, exchange);\n"
                "    const int first = %lld + TW_BLOCK_Y * planes, end = min(first + planes, %lld);\n",
                (long long)pass->hole.lo[0], (long long)pass->hole.hi[0]);
    print_places(pass, text);
    for (int n = 0; n < pass->node_count; n++)
        if (pass->nodes[n].ages) tw_text_add(text, "    real n%d[%d][CELLS] = {{0}};\n", n, pass->nodes[n].ages);
    int turns = unrolling(pass);
    tw_text_add(text,
                "    for (int start = first - %lld, side = 0; start < end + %d; start += %d)\n"
                "#ifndef __OPENCL_VERSION__\n#pragma unroll\n#endif\n"
                "    for (int turn = 0; turn < %d; turn++, side = %zu - side) {\n  const int plane = start + turn;\n"
                "  TW_LOCAL const real *seen = exchange + side + %d + TW_THREAD_X;\n"
                "  TW_LOCAL real *shown = exchange + (%zu - side) + %d + TW_THREAD_X;\n",
                (long long)pass->reach[0], pass->longest_lag, turns, turns, side, pass->padding, side, pass->padding);
    print_plane(pass, text);
    tw_text_add(text, "  tw_barrier();\n    }\n}\n");
}
