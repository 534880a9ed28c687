/* The pass that assigns buffers, as a register allocator does, by a linear scan over a routine's tasks. A value takes a
 * buffer of its family whose last reader has gone by, and an update works in place where that is safe. */
#include "ir/coupled.h"
#include "ir/passes.h"
#include "ir/supplies.h"

typedef struct scan {
    tw_graph *graph;
    tw_program *program;
    int *last_use;       /* by value */
    TW_LIST(int) holder; /* by buffer: the value in it, or -1 */
} scan;

void tw_value_settle(tw_unit *unit, tw_program *program, int value) {
    program->values.items[value].buffer = program->buffers.count;
    program->values.items[value].settled = true;
    TW_PUSH(unit, program->buffers, program->values.items[value].form);
}

static void find_last_uses(scan *s, const tw_routine *routine) {
    for (int v = 0; v < s->program->values.count; v++) s->last_use[v] = -1;
    for (int i = 0; i < routine->tasks.count; i++) {
        const tw_task *task = routine->tasks.items[i];
        tw_nodes loads = tw_task_loads(s->graph, task);
        TW_EACH (load, loads) s->last_use[(*load)->id] = i;
        TW_EACH (use, task->uses) s->last_use[*use] = i;
        TW_EACH (store, task->stores) s->last_use[store->value] = i;
    }
    /* A settled value lasts beyond the routine, unless the routine hands its home a new one. */
    TW_EACH (holder, s->holder) {
        bool replaced = false;
        TW_EACH (handover, routine->handovers) replaced |= handover->home == *holder;
        if (*holder >= 0 && (!replaced || routine->is_reversible)) s->last_use[*holder] = routine->tasks.count;
    }
    TW_EACH (handover, routine->handovers) s->last_use[handover->value] = routine->tasks.count;
}

/* An update may overwrite a value that dies in it, if it reads that value only at the point being written. */
static bool can_overwrite(const tw_task *task, const tw_nodes *loads, int value) {
    if (task->kind != TW_TASK_UPDATE) return false;
    TW_EACH (store, task->stores)
        if (store->value == value) return false;
    TW_EACH (load, *loads)
        if ((*load)->id == value && (*load)->traits & TW_NEIGHBOUR) return false;
    return true;
}

static void assign(scan *s, const tw_task *task, const tw_nodes *loads, int position, int value) {
    tw_program *program = s->program;
    int chosen = -1;
    for (int b = 0; b < s->holder.count; b++) {
        if (program->buffers.items[b].family != program->values.items[value].form.family) continue;
        int holder = s->holder.items[b], last_use = holder < 0 ? -1 : s->last_use[holder];
        if (last_use == position && can_overwrite(task, loads, holder)) {
            chosen = b;
            break;
        }
        if (last_use < position && chosen < 0) chosen = b;
    }
    if (chosen < 0) {
        chosen = program->buffers.count;
        TW_PUSH(s->graph->unit, program->buffers, program->values.items[value].form);
        TW_PUSH(s->graph->unit, s->holder, -1);
    }
    program->values.items[value].buffer = chosen;
    s->holder.items[chosen] = value;
}

static void use_values_of(tw_graph *graph, const tw_routine *routine, tw_task *solve) {
    TW_EACH (task, routine->tasks) {
        tw_nodes loads = tw_task_loads(graph, *task);
        TW_EACH (load, loads) TW_PUSH(graph->unit, solve->uses, (*load)->id);
        TW_EACH (store, (*task)->stores) TW_PUSH(graph->unit, solve->uses, store->value);
    }
}

/* A solve may run its system's `term_sizes` routine, or earlier tasks again. What they touch must last until then. */
static void add_indirect_uses(tw_graph *graph, tw_task *solve) {
    tw_routine repeated = tw_repeated_tasks(solve);
    use_values_of(graph, &repeated, solve);
    TW_EACH (system, solve->systems)
        if (system->term_sizes) use_values_of(graph, system->term_sizes, solve);
}

void tw_assign_buffers(tw_builder *builder, tw_routine *routine) {
    tw_graph *graph = builder->graph;
    tw_program *program = builder->program;
    TW_EACH (task, routine->tasks) {
        tw_bind_supplies(builder, *task);
        add_indirect_uses(graph, *task);
    }
    scan s = {graph, program, TW_NEW(graph->unit, int, program->values.count), {0}};
    for (int b = 0; b < program->buffers.count; b++) TW_PUSH(graph->unit, s.holder, -1);
    for (int v = 0; v < program->values.count && s.holder.items; v++)
        if (program->values.items[v].settled) s.holder.items[program->values.items[v].buffer] = v;
    find_last_uses(&s, routine);
    for (int i = 0; i < routine->tasks.count; i++) {
        tw_nodes loads = tw_task_loads(graph, routine->tasks.items[i]);
        TW_EACH (store, routine->tasks.items[i]->stores)
            if (program->values.items[store->value].buffer < 0) {
                assign(&s, routine->tasks.items[i], &loads, i, store->value);
                store->defines = true;
            }
        for (int b = 0; b < s.holder.count; b++)
            if (s.holder.items[b] >= 0 && s.last_use[s.holder.items[b]] == i)
                TW_PUSH(graph->unit, routine->tasks.items[i]->freed, b);
    }
}
