/* The results of a step's samples and folds are marked, and then the scalars that depend on them. If any other task of
 * a step reads a marked slot, the steps wait as usual. */
#include "scheme/late_scalars.h"

#include "ir/supplies.h"

static bool reads(const tw_formula *formula, const bool *marked) {
    for (int i = 0; i < formula->count; i++)
        if (formula->code[i].node->op == TW_SLOT && marked[formula->code[i].node->id]) return true;
    return false;
}

static bool task_reads(const tw_program *program, const tw_task *task, const bool *marked) {
    TW_EACH (value, task->supplies)
        if (reads(&program->values.items[*value].supply->inputs, marked)) return true;
    return reads(&task->uniforms, marked) || reads(&task->host_formula, marked);
}

static bool is_late_work(const tw_task *task) {
    return task->kind == TW_TASK_SAMPLE || task->kind == TW_TASK_FOLD;
}

static bool can_be_queued(const tw_program *program, const tw_task *task, const bool *marked) {
    return task->kind == TW_TASK_FOLD || (tw_can_queue(task) && !task_reads(program, task, marked));
}

/* Marks the scalars whose new values read a marked slot, and gives whether there were any more. */
static bool mark_outputs(tw_unit *unit, const tw_scheme *scheme, const tw_routine *step, bool *marked) {
    const tw_formula *results = &step->results;
    bool *depends = TW_NEW(unit, bool, results->count), has_grown = false;
    for (int i = 0; i < results->count; i++) {
        const tw_instruction *instruction = &results->code[i];
        depends[i] = instruction->node->op == TW_SLOT && marked[instruction->node->id];
        for (int k = 0; k < instruction->node->count; k++) depends[i] |= depends[instruction->args[k]];
    }
    const int *root = results->roots;
    TW_EACH (carried, scheme->carried) {
        if (carried->value >= 0 || !depends[*root++] || marked[carried->slot]) continue;
        marked[carried->slot] = true;
        has_grown = true;
    }
    return has_grown;
}

/* The look-ahead evaluates its signals without running their routines. */
static bool signals_read(const tw_scheme *scheme, const bool *marked) {
    for (int kind = 0; kind < TW_SIGNAL_KINDS; kind++)
        for (int sampled = 0; sampled < 2; sampled++)
            if (scheme->signals[kind][sampled] && reads(&scheme->signals[kind][sampled]->results, marked)) return true;
    return false;
}

void tw_find_late_scalars(tw_unit *unit, tw_scheme *scheme) {
    tw_program *program = &scheme->program;
    enum { STEPS = 3 };
    tw_routine *steps[STEPS] = {scheme->step, scheme->first_step, scheme->verlet ? scheme->verlet : scheme->step};
    bool *marked = TW_NEW(unit, bool, program->slot_count), has_late = false;
    for (int i = 0; i < STEPS; i++)
        TW_EACH (task, steps[i]->tasks)
            if (is_late_work(*task)) marked[(*task)->slot] = true;
    for (bool has_grown = true; has_grown; has_late |= has_grown) {
        has_grown = false;
        for (int i = 0; i < STEPS; i++) has_grown |= mark_outputs(unit, scheme, steps[i], marked);
    }
    if (!has_late || scheme->step->is_reversible || scheme->dt_varies || signals_read(scheme, marked)) return;
    for (int i = 0; i < STEPS; i++)
        TW_EACH (task, steps[i]->tasks)
            if (!can_be_queued(program, *task, marked)) return;

    for (int slot = scheme->state_slots; slot < program->slot_count; slot++) marked[slot] = false;
    program->is_late = marked;
    for (int i = 0; i < STEPS; i++) steps[i]->finishes_late = true;
    TW_EACH (routine, program->routines) {
        (*routine)->outputs_read_late = reads(&(*routine)->results, marked);
        TW_EACH (task, (*routine)->tasks) (*routine)->tasks_read_late |= task_reads(program, *task, marked);
    }
}
