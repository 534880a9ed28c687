/* Lists a graph's nodes as instructions, arguments first, and evaluates such a list in double. */
#include "ir/formula.h"

#include <string.h>

#include "base/philox.h"
#include "ir/lists.h"

tw_formula tw_formula_make(tw_graph *graph, const tw_nodes *roots, bool (*is_leaf)(const tw_node *)) {
    tw_nodes order = tw_collect(graph, roots->items, roots->count, is_leaf);
    tw_formula formula = {.count = order.count,
                          .root_count = roots->count,
                          .code = TW_NEW(graph->unit, tw_instruction, order.count),
                          .roots = TW_NEW(graph->unit, int, roots->count)};
    tw_table instructions = {0};
    for (int i = 0; i < order.count; i++) {
        const tw_node *node = order.items[i];
        formula.code[i].node = node;
        *tw_memo(graph, &instructions, node) = &formula.code[i];
        if (is_leaf && is_leaf(node)) continue;
        for (int k = 0; k < node->count; k++)
            formula.code[i].args[k] =
                (int)((const tw_instruction *)*tw_memo(graph, &instructions, node->args[k]) - formula.code);
    }
    for (int i = 0; i < roots->count; i++) {
        formula.roots[i] =
            (int)((const tw_instruction *)*tw_memo(graph, &instructions, roots->items[i]) - formula.code);
        formula.traits |= roots->items[i]->traits;
        formula.depth = (int)tw_max(formula.depth, roots->items[i]->depth);
    }
    tw_table_clear(graph->unit, &instructions);
    return formula;
}

void tw_formula_evaluate(const tw_formula *formula, const double *slots, int64_t element, double *scratch,
                         double *results) {
    for (int i = 0; i < formula->count; i++) {
        const tw_node *node = formula->code[i].node;
        const int *args = formula->code[i].args;
        switch (node->op) {
        case TW_CONSTANT: scratch[i] = node->value; break;
        case TW_SLOT: scratch[i] = slots[node->id + (node->length ? element : 0)]; break;
        case TW_SEQUENCE: scratch[i] = ((const double *)node->payload)[element]; break;
        case TW_RANDOM:
            scratch[i] = tw_random_f64(
                tw_random_bits((long long)slots[TW_SLOT_SEED], (long long)slots[TW_SLOT_STEP], node->id, 0, 0, 0));
            break;
        case TW_TOTALS: scratch[i] = 0; break;
        case TW_ROW:
        case TW_LOOKUP: scratch[i] = tw_list_apply((tw_op)node->op, node->args[0], scratch[args[1]]); break;
        default: scratch[i] = tw_op_apply(node->op, scratch[args[0]], scratch[args[1]], scratch[args[2]]);
        }
    }
    for (int i = 0; i < formula->root_count; i++) results[i] = scratch[formula->roots[i]];
}

typedef double elements[TW_ELEMENTS_AT_ONCE];

/* The common operations are spelt out so that their loops vectorise. */
static void apply_to_elements(const tw_instruction *step, elements *registers, int count, double *restrict out) {
    const double *a = registers[step->args[0]], *b = registers[step->args[1]], *c = registers[step->args[2]];
    tw_op op = (tw_op)step->node->op;
    if (op == TW_ADD)
        for (int i = 0; i < count; i++) out[i] = a[i] + b[i];
    else if (op == TW_SUBTRACT)
        for (int i = 0; i < count; i++) out[i] = a[i] - b[i];
    else if (op == TW_MULTIPLY)
        for (int i = 0; i < count; i++) out[i] = a[i] * b[i];
    else if (tw_op_reads_list((int)op))
        for (int i = 0; i < count; i++) out[i] = tw_list_apply(op, step->node->args[0], b[i]);
    else
        for (int i = 0; i < count; i++) out[i] = tw_op_apply(op, a[i], b[i], c[i]);
}

/* The first element gives all that is not a vector. */
void tw_formula_evaluate_elements(const tw_formula *formula, const double *slots, int64_t first, int count,
                                  double *scratch, double results[TW_ELEMENTS_AT_ONCE]) {
    enum { LONGEST = 96 };
    bool is_one_by_one = count == 1 || formula->count > LONGEST;
    for (int i = 0; i < (is_one_by_one ? count : 1); i++)
        tw_formula_evaluate(formula, slots, first + i, scratch, results + i);
    if (is_one_by_one) return;
    elements registers[LONGEST];
    for (int i = 0; i < formula->count; i++) {
        const tw_node *node = formula->code[i].node;
        if (!(node->traits & TW_VECTOR))
            for (int k = 0; k < count; k++) registers[i][k] = scratch[i];
        else if (node->count)
            apply_to_elements(&formula->code[i], registers, count, registers[i]);
        else
            memcpy(registers[i], (node->op == TW_SLOT ? slots + node->id : (const double *)node->payload) + first,
                   (size_t)count * sizeof(double));
    }
    memcpy(results, registers[formula->roots[0]], (size_t)count * sizeof *results);
}
