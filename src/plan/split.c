/* Counts the work of a step from its tasks, and finds the smallest and largest blocks of a partition. */
#include "plan/split.h"

#include <string.h>

tw_status tw_outline_compile(const tw_model *model, const tw_options *options, int ranks, int threads,
                             tw_outline *outline, tw_error *error) {
    *outline = (tw_outline){.inputs.parts = ranks};
    tw_options own = {.threads = threads, .notes = options ? options->notes : (tw_notes){0}};
    return tw_compile(model, &own, &(tw_compile_options){.inputs = &outline->inputs, .planned_ranks = ranks},
                      &outline->compiled, error);
}

void tw_outline_release(tw_outline *outline) {
    tw_compiled_destroy(outline->compiled);
    tw_input_cache_release(&outline->inputs);
}

double tw_volume(const int64_t lengths[TW_AXES]) {
    return (double)lengths[0] * (double)lengths[1] * (double)lengths[2];
}

static double instructions_a_point(const tw_task *task) {
    const tw_formula *formula = &task->formulas[TW_INTERIOR];
    double instructions = formula->root_count; /* each is stored, or goes into a reduction */
    for (int i = 0; i < formula->count; i++)
        if (!tw_is_uniform(formula->code[i].node)) instructions += tw_ops[formula->code[i].node->op].cost;
    return instructions;
}

static void add_routine(const tw_routine *routine, tw_step_work *work) {
    for (int i = 0; routine && i < routine->tasks.count; i++) {
        const tw_task *task = routine->tasks.items[i];
        if (task->kind == TW_TASK_UPDATE || task->kind == TW_TASK_REDUCE)
            work->instructions += instructions_a_point(task) * (double)tw_box_count(&task->box);
        /* A point value that is waited for comes from its owner as a sum does. */
        work->reductions += task->kind == TW_TASK_REDUCE || task->kind == TW_TASK_SAMPLE;
        work->solves += task->systems.count;
    }
}

tw_step_work tw_find_step_work(const tw_compiled *compiled) {
    tw_step_work work = {0};
    add_routine(compiled->scheme->step, &work);
    add_routine(compiled->scheme->step_size, &work);
    for (int i = 0; i < compiled->pde->stops.count; i++)
        if (tw_is(compiled->pde->stops.items[i].every, 1)) add_routine(compiled->scheme->stops[i], &work);
    return work;
}

static void measure_block(const tw_partition *partition, int number, int64_t lengths[TW_AXES]) {
    tw_box block = tw_partition_block(partition, number);
    for (int axis = 0; axis < TW_AXES; axis++) lengths[axis] = block.hi[axis] - block.lo[axis];
}

/* Along each axis the longer blocks come first. */
void tw_split_add(tw_split *split, const tw_partition *partition) {
    int64_t first[TW_AXES], last[TW_AXES];
    measure_block(partition, 0, first);
    measure_block(partition, tw_partition_count(partition) - 1, last);
    if (!split->smallest_block[0] || tw_volume(last) < tw_volume(split->smallest_block))
        memcpy(split->smallest_block, last, sizeof last);
    if (tw_volume(first) <= tw_volume(split->largest_block)) return;
    memcpy(split->largest_block, first, sizeof first);
    for (int axis = 0; axis < TW_AXES; axis++) split->blocks[axis] = partition->parts[axis];
}

void tw_split_finish(tw_split *split, const tw_step_work *work, double parts) {
    split->balance = tw_volume(split->points) / parts / tw_volume(split->largest_block);
    split->fits = split->bytes <= split->available_bytes;
    split->reductions = work->reductions;
    split->solves = work->solves;
    split->step_seconds = split->compute_seconds + split->exchange_seconds + split->synchronisation_seconds;
}
