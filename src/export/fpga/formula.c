/* Prints formulas as C, for both the kernel and the host. Each line is one rounded operation, in the order that the
 * program has fixed, so the results have the bits of an ordinary run. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "exec/sampler.h"
#include "export/fpga/fpga.h"

void tw_print(tw_printer *printer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *line = tw_export_format(printer->pipeline->unit, format, arguments);
    va_end(arguments);
    tw_text_add(printer->text, "%*s%s\n", *line && *line != '#' ? printer->indent : 0, "", line);
}

void tw_open_block(tw_printer *printer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *head = tw_export_format(printer->pipeline->unit, format, arguments);
    va_end(arguments);
    tw_print(printer, "%s%s{", head, *head ? " " : "");
    printer->indent += 4;
}

void tw_close_block(tw_printer *printer) {
    printer->indent -= 4;
    tw_print(printer, "}");
}

char tw_axis_letter(const tw_printer *printer, int axis) {
    return (char)('i' + axis + TW_AXES - printer->pipeline->program->domain.rank);
}

const char *tw_fpga_index(const tw_printer *printer, int axis, int64_t offset) {
    tw_unit *unit = printer->pipeline->unit;
    char letter = tw_axis_letter(printer, axis);
    if (!offset) return tw_unit_format(unit, "%c", letter);
    return tw_unit_format(unit, "%c %c %lld", letter, offset < 0 ? '-' : '+', llabs(offset));
}

const char *tw_triple(const tw_printer *printer, const int64_t numbers[TW_AXES], int64_t spare) {
    long long aligned[TW_AXES] = {spare, spare, spare};
    int rank = printer->pipeline->program->domain.rank;
    for (int axis = 0; axis < rank; axis++) aligned[axis + TW_AXES - rank] = numbers[axis];
    return tw_unit_format(printer->pipeline->unit, "{%lld, %lld, %lld}", aligned[0], aligned[1], aligned[2]);
}

const char *tw_literal_text(const tw_printer *printer, double value, bool is_double) {
    bool single = !is_double && printer->pipeline->program->type == TW_F32;
    if (single) value = (float)value;
    tw_numeral digits = tw_format_number(value);
    if (isnan(value)) return "NAN";
    if (isinf(value)) return value < 0 ? "(-INFINITY)" : "INFINITY";
    return tw_unit_format(printer->pipeline->unit, signbit(value) ? "(%s%s%s)" : "%s%s%s", digits.text,
                          strpbrk(digits.text, ".e") ? "" : ".0", single ? "f" : "");
}

static const char *box_test(const tw_printer *printer, const tw_box *box, const tw_box *within, bool wraps) {
    const tw_domain *domain = &printer->pipeline->program->domain;
    tw_unit *unit = printer->pipeline->unit;
    const char *test = "";
    tw_box both = tw_box_intersect(box, within);
    if (tw_box_is_empty(&both)) return "0";
    for (int axis = 0; axis < domain->rank; axis++) {
        char letter = tw_axis_letter(printer, axis);
        const char *index = tw_unit_format(unit, "%c", letter);
        if (wraps && domain->periodic[axis]) index = tw_unit_format(unit, "wrap_%c(%c)", letter, letter);
        long long lo = both.lo[axis], hi = both.hi[axis];
        bool below = lo > within->lo[axis], above = hi < within->hi[axis], is_one = hi - lo == 1 && (below || above);
        if (is_one || below)
            test = tw_unit_format(unit, "%s%s%s %s %lld", test, *test ? " && " : "", index, is_one ? "==" : ">=", lo);
        if (!is_one && above) test = tw_unit_format(unit, "%s%s%s < %lld", test, *test ? " && " : "", index, hi);
    }
    return *test ? test : "1";
}

const char *tw_box_test(const tw_printer *printer, const tw_box *box, const tw_box *within) {
    return box_test(printer, box, within, false);
}

static double present_value(const tw_printer *printer, const tw_node *node) {
    tw_simulation *sim = printer->sim;
    tw_formula formula = tw_formula_make(&sim->compiled->graph, &(tw_nodes){&node, 1, 1}, NULL);
    double value = 0;
    tw_formula_evaluate(&formula, sim->exec->slots, 0, TW_NEW(&sim->compiled->unit, double, formula.count), &value);
    return value;
}

static const char *print_random(const tw_printer *printer, const tw_node *node, bool is_double) {
    const tw_program *program = printer->pipeline->program;
    tw_unit *unit = printer->pipeline->unit;
    const char *words[TW_AXES] = {"0", "0", "0"};
    for (int axis = 0; axis < program->domain.rank && !tw_is_uniform(node); axis++) {
        int word = axis == program->domain.rank - 1 ? 2 : axis;
        const char *index = tw_fpga_index(printer, axis, node->offset[axis]);
        words[word] = tw_unit_format(unit, "wrap_%c(%s)", tw_axis_letter(printer, axis), index);
    }
    return tw_unit_format(unit, "tw_random_%s(tw_random_bits(SEED, step, %d, %s, %s, %s))",
                          tw_type_name(is_double ? TW_F64 : program->type), node->id, words[0], words[1], words[2]);
}

static const char *print_leaf(tw_printer *printer, const tw_node *node, bool is_double) {
    tw_unit *unit = printer->pipeline->unit;
    const char *type = is_double ? "double" : "real";
    switch (node->op) {
    case TW_LOAD: return printer->load(printer, node);
    case TW_INDEX:
        return tw_unit_format(unit, "(%s)(%s)", type, tw_fpga_index(printer, node->id, node->offset[node->id]));
    default: {
        const int64_t far = (int64_t)1 << 40;
        tw_box everywhere = {{-far, -far, -far}, {far, far, far}};
        return tw_unit_format(unit, "(%s)(%s)", type, tw_box_test(printer, node->payload, &everywhere));
    }
    }
}

static const char *print_comparison(const tw_printer *printer, const tw_node *node, const char *const *args) {
    tw_unit *unit = printer->pipeline->unit;
    if (node->op == TW_NOT) return tw_unit_format(unit, "%s == 0", args[0]);
    if (node->op == TW_AND || node->op == TW_OR)
        return tw_unit_format(unit, "(%s != 0) %s (%s != 0)", args[0], tw_ops[node->op].name, args[1]);
    /* In double, a field that was set to 0.1 in f32 would not equal 0.1. */
    const char *cast = node->args[0]->op == TW_LOAD || node->args[1]->op == TW_LOAD ? "(real)" : "";
    return tw_unit_format(unit, "%s%s %s %s%s", cast, args[0], tw_ops[node->op].name, cast, args[1]);
}

static const char *print_operation(const tw_printer *printer, const tw_node *node, const char *const *args) {
    static const char *const renamed[TW_OPS] = {[TW_ABS] = "fabs", [TW_MIN] = "smaller", [TW_MAX] = "larger"};
    tw_unit *unit = printer->pipeline->unit;
    const char *name = renamed[node->op] ? renamed[node->op] : tw_ops[node->op].name, *list = "";
    if (node->op <= TW_DIVIDE) return tw_unit_format(unit, "%s %s %s", args[0], name, args[1]);
    if (node->op == TW_NEGATE) return tw_unit_format(unit, "-%s", args[0]);
    if (node->op == TW_WHERE) return tw_unit_format(unit, "%s != 0 ? %s : %s", args[0], args[1], args[2]);
    if (tw_op_is_logical(node->op)) return print_comparison(printer, node, args);
    for (int k = 0; k < node->count && k < 3; k++)
        list = tw_unit_format(unit, "%s%s%s%s", list, k ? ", " : "", node->op == TW_FMOD ? "(double)" : "", args[k]);
    return tw_unit_format(unit, "%s(%s)", name, list);
}

const char **tw_print_formula(tw_printer *printer, const tw_formula *formula, bool is_double) {
    tw_unit *unit = printer->pipeline->unit;
    const char **names = TW_NEW(unit, const char *, formula->count);
    const char **results = TW_NEW(unit, const char *, formula->root_count);
    for (int i = 0, count = 0; i < formula->count; i++) {
        const tw_instruction *step = &formula->code[i];
        const tw_node *node = step->node;
        if (tw_is_uniform(node))
            names[i] = printer->number && node->traits & TW_UNSTEADY
                           ? printer->number(printer, node)
                           : tw_literal_text(printer, present_value(printer, node), is_double);
        else if (!node->count && node->op != TW_RANDOM)
            names[i] = print_leaf(printer, node, is_double);
        if (names[i]) continue;
        const char *args[] = {names[step->args[0]], names[step->args[1]], names[step->args[2]]};
        const char *value = node->count ? print_operation(printer, node, args) : print_random(printer, node, is_double);
        names[i] = tw_unit_format(unit, "r%d", count++);
        tw_print(printer, "const %s %s = %s;", is_double ? "double" : "real", names[i], value);
    }
    for (int i = 0; i < formula->root_count; i++) results[i] = names[formula->roots[i]];
    return results;
}

void tw_print_point(tw_printer *printer, const tw_task *task,
                    void (*finish)(tw_printer *, const tw_task *, const char **)) {
    const char *in_patch = "";
    TW_EACH (patch, task->peeled) {
        const char *test = box_test(printer, patch, &task->box, true);
        if (strcmp(test, "0") != 0)
            in_patch = tw_unit_format(printer->pipeline->unit, *in_patch ? "%s || (%s)" : "%s(%s)", in_patch, test);
    }
    if (*in_patch) {
        tw_open_block(printer, "if (%s)", in_patch);
        finish(printer, task, tw_print_formula(printer, &task->formulas[TW_PEELED], task->exact));
        printer->indent -= 4;
        tw_open_block(printer, "} else");
    }
    finish(printer, task, tw_print_formula(printer, &task->formulas[TW_INTERIOR], task->exact));
    if (*in_patch) tw_close_block(printer);
}

int64_t tw_sample_offset(const tw_simulation *sim, const tw_routine *routine, const tw_task *task) {
    int64_t offset = 0;
    for (int i = 0; i < routine->tasks.count && routine->tasks.items[i] != task; i++)
        if (routine->tasks.items[i]->kind == TW_TASK_SAMPLE)
            offset += sim->exec->tasks[routine->tasks.items[i]->index].sampler->gather.count;
    return offset;
}

void tw_print_gather(tw_printer *printer, const tw_routine *routine, const tw_task *task, const char *row,
                     const char *value) {
    const tw_simulation *sim = printer->sim;
    const tw_gather *gather = &sim->exec->tasks[task->index].sampler->gather;
    tw_box within = tw_endless_box(&sim->exec->grid.program->domain, task->box);
    for (const tw_gather_point *point = gather->points; point < gather->points + gather->count; point++) {
        const int64_t *at = point->index;
        tw_box box = {{at[0], at[1], at[2]}, {at[0] + 1, at[1] + 1, at[2] + 1}};
        tw_print(printer, "if (%s) %s[%lld] = %s;", tw_box_test(printer, &box, &within), row,
                 (long long)tw_sample_offset(sim, routine, task) + point->place, value);
    }
}
