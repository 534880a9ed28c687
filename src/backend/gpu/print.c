/* Prints the parts that all device kernels share: array parameters, loads, the check for values that are not finite,
 * and a formula as one C statement for each instruction. */
#include "backend/gpu/print.h"

extern const char tw_gpu_prelude[];

tw_array tw_gpu_layout(const tw_grid *grid, int buffer) {
    return tw_grid_layout(grid, &grid->program->buffers.items[buffer]);
}

const char *tw_gpu_format(tw_type type) {
    return tw_type_size(type) == 2 ? tw_type_name(type) : "real";
}

void tw_gpu_print_prelude(const tw_grid *grid, tw_text *text) {
    int rank = grid->program->domain.rank;
    tw_text_add(text, "#define REAL_BITS %d\n%s\n#define PLACE %.*s0", 8 * (int)tw_type_size(grid->program->type),
                tw_gpu_prelude, rank, "(((");
    for (int axis = 0; axis < rank; axis++)
        tw_text_add(text, " * %lld + %c + %lld)", (long long)tw_gpu_places(grid, axis), tw_gpu_index(grid, axis),
                    (long long)grid->halo[axis]);
    tw_text_add(text, "\n");
}

void tw_gpu_print_parameter(const tw_grid *grid, int buffer, int number, bool is_written, tw_text *text) {
    tw_text_add(text, "TW_GLOBAL %s%s *TW_RESTRICT a%d, ", is_written ? "" : "const ",
                tw_type_size(grid->program->buffers.items[buffer].type) == 2 ? "narrow" : "real", number);
}

void tw_gpu_print_element(const tw_grid *grid, int buffer, int number, const int64_t offset[TW_AXES], tw_text *text) {
    tw_array layout = tw_gpu_layout(grid, buffer);
    int64_t distance = tw_grid_device_origin(grid, &layout);
    tw_text_add(text, "a%d[", number);
    for (int axis = 0; axis < layout.rank; axis++) {
        distance += offset[axis] * layout.stride[axis];
        if (layout.stride[axis])
            tw_text_add(text, "%c * %lld + ", tw_gpu_index(grid, axis), (long long)layout.stride[axis]);
    }
    tw_text_add(text, "%lld]", (long long)distance);
}

void tw_gpu_print_load(const tw_grid *grid, int buffer, int number, const int64_t offset[TW_AXES], tw_text *text) {
    tw_text_add(text, "from_%s(", tw_gpu_format(grid->program->buffers.items[buffer].type));
    tw_gpu_print_element(grid, buffer, number, offset, text);
    tw_text_add(text, ")");
}

void tw_gpu_print_watch(const tw_store *store, tw_type type, const char *value, const char *number, tw_text *text) {
    if (!store->watched) return;
    tw_text_add(text, "    watch(results, from_%s(to_%s(%s)), %s, %d, PLACE);\n", tw_gpu_format(type),
                tw_gpu_format(type), value, number, (int)tw_min(store->watched, 1 << TW_FAULT_VARIABLE_BITS) - 1);
}

/* The generator takes the index along the rows last, and the others first. */
void tw_gpu_print_random(const tw_grid *grid, const tw_node *node, const char *call, const char *const *indices,
                         tw_text *text) {
    const tw_domain *domain = &grid->program->domain;
    tw_text_add(text, "draw(%s, %d", call, node->id);
    for (int place = 0; place < TW_AXES; place++) {
        int axis = place == TW_AXES - 1 ? domain->rank - 1 : place;
        if (place < TW_AXES - 1 && place >= domain->rank - 1) {
            tw_text_add(text, ", 0");
            continue;
        }
        tw_text_add(text, ", %s%s + %lld", domain->periodic[axis] ? "wrap(" : "", indices[axis],
                    (long long)node->offset[axis]);
        if (domain->periodic[axis]) tw_text_add(text, ", %lld)", (long long)domain->intervals[axis]);
    }
    tw_text_add(text, ")");
}

void tw_gpu_print_operation(tw_text *text, const tw_instruction *step) {
    int op = step->node->op, a = step->args[0], b = step->args[1], c = step->args[2];
    const char *name = tw_ops[op].name;
    switch (op) {
    case TW_NEGATE: tw_text_add(text, "-v%d", a); break;
    case TW_ABS: tw_text_add(text, "fabs(v%d)", a); break;
    case TW_DIVIDE: tw_text_add(text, "quotient(v%d, v%d)", a, b); break;
    case TW_SQRT: tw_text_add(text, "square_root(v%d)", a); break;
    case TW_FMA: tw_text_add(text, "fma(v%d, v%d, v%d)", a, b, c); break;
    case TW_WHERE: tw_text_add(text, "v%d != 0 ? v%d : v%d", a, b, c); break;
    case TW_NOT: tw_text_add(text, "v%d == 0", a); break;
    case TW_AND:
    case TW_OR: tw_text_add(text, "(v%d != 0) %s (v%d != 0)", a, name, b); break;
    default:
        if (op == TW_FMOD)
            tw_text_add(text, "(real)%s((double)v%d, (double)v%d)", name, a, b);
        else if (step->node->count == 2)
            tw_text_add(text, "v%d %s v%d", a, name, b);
        else
            tw_text_add(text, "(real)%s(v%d)", name, a);
    }
}

void tw_gpu_print_formula(const tw_gpu_printer *printer, const tw_formula *formula) {
    static const char *const indices[] = {"i", "j", "k"};
    for (int i = 0; i < formula->count; i++) {
        const tw_instruction *step = &formula->code[i];
        tw_text_add(printer->text, "    const real v%d = ", i);
        if (tw_is_uniform(step->node))
            tw_text_add(printer->text, "uniform(call, %d)", step->source);
        else if (step->node->op == TW_LOAD)
            printer->load(printer, step);
        else if (step->node->op == TW_RANDOM)
            tw_gpu_print_random(printer->grid, step->node, "call", indices + tw_gpu_axis(printer->grid, 0),
                                printer->text);
        else if (step->node->op == TW_LOOKUP)
            tw_text_add(printer->text, "uniform(call, %d + (int)v%d)", formula->code[step->args[0]].source,
                        step->args[1]);
        else
            tw_gpu_print_operation(printer->text, step);
        tw_text_add(printer->text, ";\n");
    }
}

/* Several loads in flight hide the memory's latency, and neighbouring rows share theirs. */
int tw_gpu_rows_at_once(const tw_task *task) {
    int length = task->formulas[TW_INTERIOR].count + task->formulas[TW_PEELED].count;
    if (task->on_wall || length > 96) return 1;
    return length > 40 ? 2 : 4;
}
