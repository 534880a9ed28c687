/* The pass as a whole. It has the ghost pass show which tasks fill the ghosts, so that boundary conditions are reversed
 * like any other update. It then goes backward through each routine, and at the end puts the tasks that write the tape
 * into the forward ones. All the usual passes follow, for both directions. */
#include "adjoint/reverser.h"
#include "ir/coupled.h"
#include "ir/passes.h"
#include "scheme/late_scalars.h"

enum { STEPS_IN_A_QUEUE = 264, MOST_SPARES = 1056 };

static void add_reversal(tw_reverser *r, tw_routine *forward, bool changes_state) {
    TW_EACH (known, r->made->reversals)
        if (known->forward == forward) return;
    if (forward)
        TW_PUSH(r->unit, r->made->reversals, ((tw_reversal){.forward = forward, .changes_state = changes_state}));
}

static void list_reversals(tw_reverser *r, const tw_adjoint_request *request) {
    const tw_scheme *scheme = r->l->scheme;
    tw_routine *changing[] = {scheme->step,     scheme->first_step, scheme->verlet,   scheme->to_rates,
                              scheme->diagnose, scheme->project,    scheme->pressures};
    for (size_t i = 0; i < sizeof changing / sizeof(tw_routine *); i++) add_reversal(r, changing[i], true);
    for (const tw_output_port *output = r->made->outputs; output < r->made->outputs + request->output_count; output++)
        for (int part = 0; part < output->parts && output->measure >= 0; part++)
            add_reversal(r, scheme->measures[output->measure + part], false);
    add_reversal(r, scheme->start, true);
}

static void cover_routine(const tw_reverser *r, const tw_routine *routine, tw_box *box) {
    const tw_domain *domain = &r->program->domain;
    TW_EACH (each, routine->tasks) {
        const tw_task *task = *each;
        if (task->kind == TW_TASK_WRAP || tw_box_is_empty(&task->box)) continue;
        tw_box own = tw_shifted_box(domain, &task->box, (int64_t[TW_AXES]){0}, TW_VARIES);
        *box = tw_box_hull(box, &own);
        TW_EACH (store, task->stores) {
            tw_box stored = tw_shifted_box(domain, &task->box, store->offset, TW_VARIES);
            *box = tw_box_hull(box, &stored);
        }
    }
}

static tw_box whole_box(const tw_reverser *r) {
    const tw_pde *pde = r->l->pde;
    tw_box box = tw_pde_extent(pde, tw_pde_axes(pde), tw_pde_parity(pde));
    for (int timed = 0; timed < 2; timed++) cover_routine(r, r->l->scheme->prepare[timed], &box);
    TW_EACH (reversal, r->made->reversals) cover_routine(r, reversal->forward, &box);
    return box;
}

static bool changes(const tw_reverser *r, const tw_carried *carried) {
    if (carried->value >= 0) return tw_value_of(r, carried->value)->form.traits & TW_UNSTEADY;
    return carried->variable < 0 || tw_variable_of(r->l, carried->variable)->updated;
}

static void add_homes(tw_reverser *r) {
    r->homes = TW_NEW(r->unit, int, r->forward_values);
    r->slot_homes = TW_NEW(r->unit, const tw_node *, r->forward_slots);
    r->slot_sums = TW_NEW(r->unit, const tw_node *, r->forward_slots);
    for (int value = 0; value < r->forward_values; value++) r->homes[value] = -1;
    TW_EACH (carried, r->l->scheme->carried) {
        if (!changes(r, carried)) continue;
        if (carried->value < 0 && tw_slot_is_active(r, carried->slot))
            r->slot_homes[carried->slot] = tw_add_slot(r->builder, TW_UNSTEADY, 0);
        if (carried->value < 0 || !r->is_active[carried->value]) continue;
        r->homes[carried->value] = tw_add_dense(r);
        tw_value_settle(r->unit, r->program, r->homes[carried->value]);
    }
}

/* ---- One routine ---- */

static tw_routine *begin_backward(tw_reverser *r, const char *name, bool exact) {
    r->insertion = (tw_insertion_point){tw_add_routine(r->builder, name, exact), r->l->rest};
    r->insertion.routine->may_fuse = !exact;
    r->arrays = TW_NEW(r->unit, tw_array_adjoint, r->forward_values);
    r->slots = TW_NEW(r->unit, const tw_node *, r->forward_slots);
    for (int value = 0; value < r->forward_values; value++) r->arrays[value].dense = -1;
    return r->insertion.routine;
}

/* The tasks that a solve repeats are differentiated at its solution, which is where it leaves the position. */
static void reverse_tasks(tw_reverser *r, const tw_routine *forward) {
    r->forward = forward;
    r->copies = (tw_table){0};
    for (int i = forward->tasks.count - 1; i >= 0; i--) {
        const tw_task *task = forward->tasks.items[i];
        if (!r->iteration) r->position = i;
        if (task->at) r->unit->at = task->at;
        tw_reverse_task(r, task);
    }
}

static void add_home_to(tw_reverser *r, int value, int home) {
    if (r->homes[home] < 0 || !r->is_active[value]) return;
    if (r->arrays[value].dense < 0)
        r->arrays[value].dense = r->homes[home];
    else
        tw_add_to_adjoint(r, value, tw_own_load(r, r->homes[home]));
}

/* The adjoints of the state after the routine go to the values and the formulas that became that state. */
static void seed_from_state(tw_reverser *r, const tw_reversal *reversal) {
    const tw_node *const *output = reversal->forward->outputs.items;
    TW_EACH (carried, r->l->scheme->carried) {
        if (carried->value >= 0) {
            int value = carried->value;
            TW_EACH (handover, reversal->forward->handovers)
                if (handover->home == carried->value) value = handover->value;
            add_home_to(r, value, carried->value);
            if (changes(r, carried) || !r->is_start) continue;
            tw_open_steady(r, carried->value);
            r->arrays[value] = r->arrays[carried->value];
            continue;
        }
        const tw_node *seed = r->slot_homes[carried->slot];
        if (r->is_start && !changes(r, carried)) seed = tw_take_slot(r, carried->slot);
        if (!reversal->changes_state) r->slots[carried->slot] = seed;
        if (reversal->changes_state && seed) tw_reverse_number(r, *output, seed, 0);
        output += reversal->changes_state;
    }
}

static void seed_from_measure(tw_reverser *r, const tw_adjoint_request *request, const tw_routine *measure) {
    const tw_node *seed = tw_add_slot(r->builder, TW_UNSTEADY, measure->length);
    for (tw_output_port *output = r->made->outputs; output < r->made->outputs + request->output_count; output++)
        for (int part = 0; part < output->parts && output->measure >= 0; part++)
            if (r->l->scheme->measures[output->measure + part] == measure) output->seed[part] = seed->id;
    tw_reverse_number(r, measure->outputs.items[0], seed, measure->length);
}

static void hand_over_arrays(tw_reverser *r) {
    TW_LIST(int) active = {0};
    for (int value = 0; value < r->forward_values; value++)
        if (r->homes[value] >= 0) TW_PUSH(r->unit, active, value);
    tw_make_dense(r, active.items, active.count);
    TW_EACH (value, active) {
        tw_handover handover = {r->homes[*value], r->arrays[*value].dense};
        if (handover.home != handover.value) TW_PUSH(r->unit, r->insertion.routine->handovers, handover);
    }
}

static void reverse_routine(tw_reverser *r, const tw_adjoint_request *request, tw_reversal *reversal) {
    const char *name = tw_unit_format(r->unit, "%s, backward", reversal->forward->name);
    r->reversal = reversal;
    reversal->backward = begin_backward(r, name, reversal->forward->exact);
    seed_from_state(r, reversal);
    if (!reversal->changes_state) seed_from_measure(r, request, reversal->forward);
    reverse_tasks(r, reversal->forward);
    hand_over_arrays(r);
    tw_hand_over_slots(r);
}

/* ---- The start ---- */

/* Makes the running sums 0: those of the slots that a routine defines, or all of them if it is null. */
static void clear_sums(tw_reverser *r, const tw_routine *routine) {
    const tw_node *zero = tw_constant(r->graph, 0);
    bool *is_defined = TW_NEW(r->unit, bool, r->forward_slots);
    for (int i = 0; routine && i < routine->tasks.count; i++)
        if (tw_task_kinds[routine->tasks.items[i]->kind].defines_slot &&
            routine->tasks.items[i]->slot < r->forward_slots)
            is_defined[routine->tasks.items[i]->slot] = true;
    for (int slot = 0; slot < r->forward_slots; slot++)
        if (r->slot_sums[slot] && (!routine || is_defined[slot])) tw_assign_slots(r, r->slot_sums[slot], zero);
    TW_EACH (sum, r->sums) {
        if (routine && (sum->leaf->op != TW_SLOT || !is_defined[sum->leaf->id])) continue;
        tw_task task = {.label = "zeros", .box = r->made->box};
        tw_task_store(r->builder, &task, (tw_store){.value = sum->value}, zero);
        tw_add_backward(r, task);
    }
}

static void reverse_timed_preparation(tw_reverser *r) {
    const tw_routine *forward = r->l->scheme->prepare[1];
    r->made->unprepare = begin_backward(r, "prepare, backward", true);
    for (int slot = 0; slot < r->forward_slots; slot++) r->slots[slot] = r->slot_homes[slot];
    reverse_tasks(r, forward);
    tw_hand_over_slots(r);
    clear_sums(r, forward);
}

static void reverse_steady_sources(tw_reverser *r) {
    for (int value = 0; value < r->forward_values; value++) {
        if (!tw_value_of(r, value)->supply) continue;
        tw_open_steady(r, value);
        const tw_node *density = tw_adjoint_of(r, value, NULL);
        if (density) tw_reverse_sources(r, tw_own_load(r, value), density);
    }
}

static int derivative_by(tw_reverser *r, int slot, int value) {
    if (value >= 0) return r->is_active[value] ? tw_running_sum_of(r, tw_own_load(r, value)) : -1;
    const tw_node *total = tw_take_slot(r, slot);
    if (!total) return -1;
    const tw_node *result = tw_add_slot(r->builder, TW_UNSTEADY, 0);
    tw_assign_slots(r, result, total);
    return result->id;
}

static void reverse_start(tw_reverser *r, const tw_adjoint_request *request, tw_reversal *reversal) {
    r->reversal = reversal;
    r->is_start = true;
    reversal->backward = begin_backward(r, "start, backward", true);
    reverse_steady_sources(r);
    reverse_tasks(r, r->l->scheme->prepare[0]);
    seed_from_state(r, reversal);
    reverse_tasks(r, reversal->forward);
    for (tw_input_port *input = r->made->inputs; input < r->made->inputs + request->wrt_count; input++)
        for (int part = 0; part < input->parts; part++)
            input->part[part].derivative = derivative_by(r, input->part[part].slot, input->part[part].value);
}

/* ---- What the host needs ---- */

static void add_clearing(tw_reverser *r) {
    const tw_node *zero = tw_constant(r->graph, 0);
    r->made->clear = begin_backward(r, "zeros", false);
    clear_sums(r, NULL);
    for (int slot = 0; slot < r->forward_slots; slot++)
        if (r->slot_homes[slot]) tw_assign_slots(r, r->slot_homes[slot], zero);
    for (int value = 0; value < r->forward_values; value++) {
        tw_task task = {.label = "zeros", .box = r->made->box};
        if (r->homes[value] >= 0) tw_task_store(r->builder, &task, (tw_store){.value = r->homes[value]}, zero);
        tw_add_backward(r, task);
    }
}

static tw_routine *add_copying(tw_reverser *r, const char *name, bool saves) {
    tw_routine *routine = begin_backward(r, name, false);
    r->made->snapshot_arrays = 0;
    TW_EACH (carried, r->l->scheme->carried) {
        if (carried->value < 0 || !changes(r, carried)) continue;
        int copy = tw_tape_array(r, r->made->snapshot_arrays++);
        tw_task task = {.label = "a copy", .box = tw_value_of(r, carried->value)->extent};
        tw_task_store(r->builder, &task, (tw_store){.value = saves ? copy : carried->value},
                      tw_own_load(r, saves ? carried->value : copy));
        tw_add_backward(r, task);
    }
    return routine;
}

static void note_seeds_of_state(tw_reverser *r, const tw_adjoint_request *request) {
    for (tw_output_port *output = r->made->outputs; output < r->made->outputs + request->output_count; output++)
        for (int part = 0; part < output->parts && output->variable >= 0; part++) {
            const tw_carried *home = &r->l->scheme->variables[output->variable + part];
            if (home->value >= 0) output->seed[part] = r->homes[home->value];
            if (home->value < 0 && r->slot_homes[home->slot]) output->seed[part] = r->slot_homes[home->slot]->id;
        }
}

static void add_forward_tasks(tw_reverser *r, const tw_task *before, const tw_routine *routine, int group) {
    TW_EACH (each, r->additions) {
        const tw_addition *addition = *each;
        if (addition->before != before || addition->insertion.routine != routine) continue;
        tw_add_task(r->builder, addition->insertion, addition->task)->group = group;
    }
}

static void finish_forward_routines(tw_reverser *r) {
    tw_table lasts = {0};
    TW_EACH (routine, r->program->routines)
        if ((*routine)->tasks.count)
            *tw_table_slot(r->unit, &lasts, &(*routine)->tasks.items[(*routine)->tasks.count - 1], sizeof(tw_task *)) =
                r;
    tw_task_list tasks = tw_take_tasks(r->builder);
    TW_EACH (task, tasks) {
        add_forward_tasks(r, *task, (*task)->routine, (*task)->group);
        if (!tw_is_ghost_task(*task)) tw_append_task(r->builder, *task);
        if (*tw_table_slot(r->unit, &lasts, task, sizeof(tw_task *)))
            add_forward_tasks(r, NULL, (*task)->routine, (*task)->group);
    }
}

/* There are enough for a full queue of steps, unless each has a long tape. */
static void add_spare_buffers(tw_reverser *r) {
    static const tw_array no_memory;
    tw_adjoint_program *made = r->made;
    made->first_spare = r->program->buffers.count;
    made->spare_count = (int)tw_min(STEPS_IN_A_QUEUE * (int64_t)made->reversals.items->tape_arrays, MOST_SPARES);
    made->spare_count += made->tape.count;
    tw_buffer form = {"spare", r->program->type, tw_pde_axes(r->l->pde) | TW_UNSTEADY, TW_NO_FAMILY, &no_memory};
    for (int i = 0; i < made->spare_count; i++) TW_PUSH(r->unit, r->program->buffers, form);
}

static void note_results(tw_unit *unit, tw_reversal *reversal, int first, int64_t count) {
    TW_PUSH(unit, reversal->results, ((tw_slot_range){first, (int)count}));
    reversal->result_count += (int)count;
}

/* A step that is taken again has all its slots from the first time, so it waits for nothing but its solves. */
static void make_replay(tw_unit *unit, const tw_scheme *scheme, tw_reversal *reversal) {
    reversal->replay = (tw_routine){.name = reversal->forward->name, .rotation = reversal->forward->rotation};
    note_results(unit, reversal, 0, scheme->state_slots);
    TW_EACH (each, reversal->forward->tasks) {
        tw_task *task = *each;
        bool has_no_arrays = task->kind == TW_TASK_GUARD || task->kind == TW_TASK_ACCEPT;
        if (tw_task_kinds[task->kind].defines_slot)
            note_results(unit, reversal, task->slot, task->kind == TW_TASK_FOLD ? 1 : task->length);
        else if (!has_no_arrays)
            TW_PUSH(unit, reversal->replay.tasks, task);
        if (task->coupled && task->coupled->kind == TW_COUPLED_NEWTON)
            note_results(unit, reversal, task->coupled->slot, task->stores.count);
        if (task->coupled && task->coupled->kind == TW_COUPLED_EIGEN)
            note_results(unit, reversal, task->coupled->slot, 1 + task->coupled->has_complex_value);
    }
}

static void differentiate(tw_reverser *r, const tw_adjoint_request *request) {
    tw_adjoint_program *made = r->made;
    for (int timed = 0; timed < 2; timed++) r->builder->prepare[timed] = r->l->scheme->prepare[timed];
    tw_add_input_arrays(r, request);
    tw_split_alternations(r);
    list_reversals(r, request);
    r->l->lowered = (tw_table){0};
    tw_add_ghosts_early(r->builder);
    r->forward_values = r->program->values.count;
    r->forward_slots = r->program->slot_count;
    made->box = whole_box(r);
    tw_find_active(r, request);
    add_homes(r);
    note_seeds_of_state(r, request);

    tw_reversal *start = &made->reversals.items[made->reversals.count - 1];
    for (tw_reversal *reversal = made->reversals.items; reversal < start; reversal++)
        reverse_routine(r, request, reversal);
    reverse_timed_preparation(r);
    reverse_start(r, request, start);
    add_clearing(r);
    made->save = add_copying(r, "a snapshot", true);
    made->restore = add_copying(r, "a return to a snapshot", false);
    finish_forward_routines(r);
    r->l->lowered = (tw_table){0};
}

tw_scheme *tw_adjoint_build(tw_pde *pde, const tw_adjoint_request *request, tw_ir_level passes,
                            tw_adjoint_program *made) {
    *made = (tw_adjoint_program){0};
    tw_find_ports(pde, request, made);
    tw_lowering *l = tw_lower_model(pde, passes);
    tw_reverser r = {l, l->graph, l->unit, &l->builder, &l->scheme->program, made};
    differentiate(&r, request);
    add_spare_buffers(&r);
    tw_run_passes(&l->builder);
    tw_find_late_scalars(l->unit, l->scheme);
    TW_EACH (reversal, made->reversals) make_replay(l->unit, l->scheme, reversal);
    l->scheme->backward_step = made->reversals.items->backward;
    return l->scheme;
}
