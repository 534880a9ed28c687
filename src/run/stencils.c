#include "run/stencils.h"

#include <string.h>

enum { LONGEST_LINE = 700, MOST_LINES = 40 };
enum { LOGIC, COMPARISON, SUM, PRODUCT, ATOM }; /* how tightly an operator binds */

typedef struct printer {
    const tw_compiled *compiled;
    const tw_task *task;
    const double *uniforms; /* or null */
    tw_text *text;
    size_t limit;
} printer;

/* The state between steps bears the field's name, and what a step makes has a number after it. */
static void print_value(const printer *p, int value, const int64_t offset[TW_AXES]) {
    const tw_value *values = p->compiled->layout.program->values.items;
    int version = 0, shown = 0;
    for (const tw_task *const *task = (const tw_task *const *)p->compiled->scheme->step->tasks.items;
         !values[value].settled; task++) {
        bool found = false;
        TW_EACH (store, (*task)->stores) {
            version += !found && store->defines && values[store->value].form.name == values[value].form.name;
            found |= store->value == value;
        }
        if (found) break;
    }
    const char *name = values[value].form.name;
    TW_EACH (carried, p->compiled->scheme->carried)
        if (carried->value == value) name = carried->name;
    if (values[value].form.family == TW_NO_FAMILY) version = values[value].buffer;
    tw_text_add(p->text, strchr(name, ' ') ? "(%s)" : "%s", name);
    if (version) tw_text_add(p->text, "'%d", version);
    for (int axis = 0; axis < TW_AXES; axis++)
        if (offset[axis])
            tw_text_add(p->text, "%s%s%+lld", shown++ ? ", " : "[", p->compiled->pde->axes[axis].name,
                        (long long)offset[axis]);
    if (shown) tw_text_add(p->text, "]");
}

static void print_step(const printer *p, int instruction, int context);

static void print_infix(const printer *p, const tw_instruction *step, int context) {
    int op = step->node->op;
    int level = op == TW_AND || op == TW_OR            ? LOGIC
                : tw_op_is_logical(op)                 ? COMPARISON
                : op == TW_MULTIPLY || op == TW_DIVIDE ? PRODUCT
                                                       : SUM;
    tw_text_add(p->text, level < context ? "(" : "");
    if (op == TW_FMA) {
        print_step(p, step->args[2], SUM);
        tw_text_add(p->text, " + ");
    }
    print_step(p, step->args[0], op == TW_FMA ? PRODUCT : level);
    tw_text_add(p->text, op == TW_FMA ? "*" : level == PRODUCT ? "%s" : " %s ", tw_ops[op].name);
    print_step(p, step->args[1], op == TW_FMA ? PRODUCT : level + (op != TW_ADD && op != TW_MULTIPLY));
    tw_text_add(p->text, level < context ? ")" : "");
}

static void print_step(const printer *p, int instruction, int context) {
    const tw_instruction *step = &p->task->formulas[TW_PLAIN].code[instruction];
    const tw_node *node = step->node;
    const char *name = tw_ops[node->op].name;
    if (p->text->length > p->limit) return;
    if (node->op == TW_CONSTANT || (tw_is_uniform(node) && p->uniforms && !(node->traits & TW_UNSTEADY))) {
        double value = node->op == TW_CONSTANT ? node->value : p->uniforms[step->source];
        tw_text_add(p->text, value < 0 ? "(%.6g)" : "%.6g", value);
    } else if (tw_is_uniform(node)) {
        tw_text_add(p->text, "number%d", step->source);
    } else if (node->op == TW_LOAD) {
        print_value(p, node->id, node->offset);
    } else if (node->op == TW_FMA || (node->count == 2 && (name[0] < 'a' || name[0] > 'z'))) {
        print_infix(p, step, context);
    } else {
        tw_text_add(p->text, "%s(", name ? name : "index");
        for (int i = 0; i < node->count; i++) tw_text_add(p->text, i ? ", " : ""), print_step(p, step->args[i], LOGIC);
        tw_text_add(p->text, ")");
    }
}

static void print_task(printer *p, int *lines) {
    const tw_task *task = p->task;
    if (task->kind != TW_TASK_UPDATE) tw_text_add(p->text, "  %s\n", task->label), ++*lines;
    for (int i = 0; i < task->stores.count && task->kind == TW_TASK_UPDATE && *lines < MOST_LINES; i++, ++*lines) {
        p->limit = p->text->length + LONGEST_LINE;
        tw_text_add(p->text, "  ");
        if (task->on_wall)
            tw_text_add(p->text, "at %s.%s: ", p->compiled->pde->axes[task->axis].name,
                        task->box.lo[task->axis] ? "max" : "min");
        print_value(p, task->stores.items[i].value, task->stores.items[i].offset);
        tw_text_add(p->text, " = ");
        print_step(p, task->formulas[TW_PLAIN].roots[i], LOGIC);
        if (p->text->length > p->limit) p->text->length = p->limit, tw_text_add(p->text, " ...");
        tw_text_add(p->text, task->patches.count ? "   (and a special form at a few points)\n" : "\n");
    }
}

void tw_print_stencils(const tw_compiled *compiled, const tw_routine *routine, tw_executor *exec, tw_text *text) {
    int lines = 0;
    TW_EACH (task, routine->tasks) {
        if (tw_box_is_empty(&(*task)->box) || (*task)->kind == TW_TASK_WRAP) continue;
        if (lines >= MOST_LINES) {
            tw_text_add(text, "  ... and more: `tilewave emit --target c` prints them all\n");
            return;
        }
        if (exec) tw_formula_evaluate(&(*task)->uniforms, exec->slots, 0, exec->scratch, exec->results);
        print_task(&(printer){compiled, *task, exec ? exec->results : NULL, text, 0}, &lines);
    }
}
