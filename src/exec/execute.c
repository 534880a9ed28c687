/* Running routines. Local tasks are queued with their buffers and uniforms as they are at that moment, and the queue
 * goes to the back end only when the host needs an answer. So whatever does not wait gets temporal blocking, and that
 * includes sources, scalars and receivers. */
#include "exec/execute.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "backend/distributed/distributed.h"
#include "exec/sampler.h"
#include "exec/slice_sums.h"
#include "exec/supplies.h"
#include "exec/systems.h"
#include "ir/lists.h"

enum { MOST_CALLS = 8192, POOL = 1 << 16, MOST_PENDING_BYTES = 32 << 20 };

/* One evaluation of a deferrable routine. After it come the gathers, the state's slots and the gathered values. */
typedef struct tw_pending {
    struct tw_pending *next;
    const tw_routine *routine;
    const tw_task *test; /* the ACCEPT task whose estimates are wanted; null if the routine's results are */
    double *const *base; /* null for a step that finishes late */
    int64_t offset;
    double *slots;
    tw_gather gathers[];
} tw_pending;

tw_status tw_queue_create(tw_executor *exec, tw_error *error) {
    tw_queue *queue = &exec->queue;
    const tw_program *program = exec->grid.program;
    queue->pool_size = (int)tw_max(POOL, tw_max(program->most_results, program->buffers.count));
    TW_EACH (task, program->tasks) /* Long lists must leave room for the calls of a time block. */
        if ((*task)->lists.count)
            queue->pool_size =
                (int)tw_max(queue->pool_size, tw_min(1 << 22, 256 * (int64_t)(*task)->uniforms.root_count));
    queue->calls = malloc(MOST_CALLS * sizeof *queue->calls);
    queue->storage = malloc((size_t)queue->pool_size * sizeof *queue->storage);
    queue->data = malloc((size_t)queue->pool_size * sizeof *queue->data);
    queue->uniforms = malloc((size_t)queue->pool_size * sizeof *queue->uniforms);
    queue->last = &queue->pending;
    return queue->calls && queue->storage && queue->data && queue->uniforms ? TW_OK : tw_fail_memory(error);
}

void tw_queue_destroy(tw_executor *exec) {
    tw_queue *queue = &exec->queue;
    for (tw_pending *pending = queue->pending; pending; pending = queue->pending) {
        queue->pending = pending->next;
        free(pending);
    }
    free(queue->calls);
    free(queue->storage);
    free(queue->data);
    free(queue->uniforms);
}

static void give_results(tw_executor *exec, const tw_routine *routine, double *results) {
    for (int64_t element = 0; element < tw_max(routine->length, 1); element++)
        tw_formula_evaluate(&routine->results, exec->slots, element, exec->scratch, results + element);
}

static bool is_skipped(const tw_executor *exec, const tw_task *task) {
    return task->is_optional && exec->skips_optional_tasks;
}

/* A deferred routine leaves its optional tasks out. */
static bool has_gather(const tw_task *task) {
    return (task->kind == TW_TASK_SAMPLE || task->kind == TW_TASK_REDUCE) && !task->is_optional;
}

static tw_status observe(const tw_executor *exec, const tw_routine *routine, tw_routine_phase phase, tw_error *error) {
    return exec->observer.observe ? exec->observer.observe(exec->observer.context, routine, phase, error) : TW_OK;
}

/* Reduces a vector formula on the host. */
static double fold(tw_executor *exec, const tw_task *task, tw_reduction reduction) {
    return tw_fold(&task->host_formula, reduction, task->length, exec->slots, exec->scratch);
}

static void do_fold(tw_executor *exec, const tw_task *task) {
    double *result = &exec->slots[task->slot];
    if (!task->in_place) *result = fold(exec, task, task->reduction);
    for (int64_t element = 0; task->in_place && element < task->length; element++)
        tw_formula_evaluate(&task->host_formula, exec->slots, element, exec->scratch, result + element);
}

/* Late scalars stay, since results are collected in order and so find them as they were. */
static void swap_state(tw_executor *exec, double *other) {
    const bool *is_late = tw_defers_samples(exec->compiled) ? exec->grid.program->is_late : NULL;
    for (int slot = 0; slot < exec->compiled->scheme->state_slots; slot++) {
        if (is_late && is_late[slot]) continue;
        double held = exec->slots[slot];
        exec->slots[slot] = other[slot];
        other[slot] = held;
    }
}

static tw_status carry_late_scalars(tw_executor *exec, const tw_routine *step, tw_error *error) {
    tw_formula_evaluate(&step->results, exec->slots, 0, exec->scratch, exec->results);
    const double *result = exec->results;
    TW_EACH (carried, exec->compiled->scheme->carried) {
        if (carried->value >= 0) continue;
        double value = *result++;
        if (!exec->grid.program->is_late[carried->slot]) continue;
        exec->slots[carried->slot] = value;
        if (!isfinite(value))
            return tw_fail_at(exec->compiled, error, TW_DIVERGED, NULL, "'%s' stopped being finite in step %lld",
                              carried->name, (long long)tw_executor_step(exec) + 1);
    }
    return TW_OK;
}

/* Finishes a deferred evaluation, with the scalars as they were when it was asked for. */
static tw_status collect(tw_executor *exec, tw_pending *pending, tw_error *error) {
    const tw_gather *gather = pending->gathers;
    swap_state(exec, pending->slots);
    TW_EACH (task, pending->routine->tasks) {
        if ((*task)->kind == TW_TASK_FOLD) do_fold(exec, *task);
        if (!has_gather(*task)) continue;
        if ((*task)->kind == TW_TASK_SAMPLE) tw_sampler_interpolate(exec, *task, gather++->values);
        if ((*task)->kind == TW_TASK_REDUCE) exec->slots[(*task)->slot] = *gather++->values;
    }
    tw_status status = observe(exec, pending->routine, TW_ROUTINE_HAS_RESULTS, error);
    if (pending->test)
        tw_formula_evaluate(&pending->test->host_formula, exec->slots, 0, exec->scratch,
                            *pending->base + pending->offset);
    else if (pending->base)
        give_results(exec, pending->routine, *pending->base + pending->offset);
    if (!pending->base && status == TW_OK) status = carry_late_scalars(exec, pending->routine, error);
    swap_state(exec, pending->slots);
    return status;
}

static tw_status report_fault(const tw_executor *exec, const tw_fault *fault, tw_error *error) {
    const char *hint = exec->hooks.explain_fault ? exec->hooks.explain_fault(exec->hooks.context) : "";
    return tw_fail_at(exec->compiled, error, TW_DIVERGED, NULL, "'%s' stopped being finite in step %lld%s%s",
                      exec->compiled->pde->variables.items[fault->variable].name, (long long)fault->call->clock[1] + 1,
                      tw_describe_place(exec->compiled, fault->variable, fault->index).text, hint);
}

static tw_status run_calls(tw_executor *exec, tw_error *error) {
    tw_queue *queue = &exec->queue;
    tw_fault fault = {0};
    tw_status status = queue->count ? tw_distributed_run(&exec->grid, exec->backend, exec->engine, queue->calls,
                                                         queue->count, &fault, error)
                                    : TW_OK;
    queue->count = queue->accesses = queue->uniform_count = 0;
    queue->steps = 0;
    queue->flushes++;
    return status == TW_OK && fault.call ? report_fault(exec, &fault, error) : status;
}

tw_status tw_flush(tw_executor *exec, tw_error *error) {
    tw_queue *queue = &exec->queue;
    tw_status status = run_calls(exec, error);
    for (tw_pending *pending = queue->pending; pending; pending = queue->pending) {
        queue->pending = pending->next;
        tw_status collected = collect(exec, pending, status == TW_OK ? error : NULL);
        if (status == TW_OK) status = collected;
        free(pending);
    }
    queue->last = &queue->pending;
    queue->pending_bytes = 0;
    queue->has_late_scalars = false;
    return status;
}

tw_status tw_await_scalars(tw_executor *exec, tw_error *error) {
    return exec->queue.has_late_scalars ? tw_flush(exec, error) : TW_OK;
}

static const double *find_uniforms(tw_executor *exec, const tw_task *task) {
    double **kept = &exec->tasks[task->index].uniforms;
    if (*kept) return *kept;
    double *values = exec->queue.uniforms + exec->queue.uniform_count;
    if (!task->exact && !(task->uniforms.traits & TW_UNSTEADY))
        *kept = malloc(((size_t)task->uniforms.root_count + 1) * sizeof **kept);
    if (*kept)
        values = *kept;
    else
        exec->queue.uniform_count += task->uniforms.root_count;
    tw_evaluate_uniforms(task, exec->slots, exec->scratch, values);
    return values;
}

/* Nothing will read a tape that is left bound to its own memory. */
static bool is_dropped(const tw_executor *exec, const tw_access *access) {
    return exec->grid.program->buffers.items[access->buffer].is_streamed &&
           exec->grid.binding[access->buffer] == access->buffer;
}

static bool has_no_effect(const tw_executor *exec, const tw_task *task) {
    bool drops_all = task->stores.count;
    TW_EACH (store, task->stores) drops_all &= is_dropped(exec, &task->accesses.items[store->access]);
    return drops_all || tw_box_is_empty(&task->box);
}

static tw_status make_call(tw_executor *exec, const tw_task *task, tw_call *call, tw_error *error) {
    tw_queue *queue = &exec->queue;
    if (tw_supplies_are_stale(exec, task)) {
        TW_TRY(run_calls(exec, error));
        TW_TRY(tw_refresh_supplies(exec, task, error));
    }
    if (queue->accesses + task->accesses.count > queue->pool_size ||
        queue->uniform_count + task->uniforms.root_count > queue->pool_size || queue->count == MOST_CALLS)
        TW_TRY(run_calls(exec, error));
    *call = (tw_call){.task = task,
                      .storage = queue->storage + queue->accesses,
                      .data = queue->data + queue->accesses,
                      .uniforms = find_uniforms(exec, task),
                      .clock = {(int64_t)exec->slots[TW_SLOT_SEED], tw_executor_step(exec)},
                      .box = task->box};
    TW_EACH (access, task->accesses) {
        int storage = exec->grid.binding[access->buffer];
        queue->storage[queue->accesses] = storage;
        queue->data[queue->accesses++] = is_dropped(exec, access) ? NULL : exec->grid.storage[storage].array.data;
    }
    return TW_OK;
}

static bool is_interpreted(const tw_executor *exec, const tw_task *task) {
    return task->exact || exec->interprets_all;
}

tw_status tw_bind(tw_executor *exec, const tw_task *task, tw_call *call, tw_error *error) {
    TW_TRY(tw_flush(exec, error));
    TW_TRY(make_call(exec, task, call, error));
    if (!is_interpreted(exec, task) && task->kind != TW_TASK_EVALUATE) return TW_OK;
    for (int i = 0; i < task->accesses.count; i++)
        tw_grid_to_host(&exec->grid, call->storage[i], task->accesses.items[i].writes);
    return tw_grid_check(&exec->grid, error);
}

/* An exact task computes initial values or tables, which are checked elsewhere. */
static tw_status interpret(tw_executor *exec, const tw_task *task, const tw_gather *gather, tw_error *error) {
    tw_call call;
    tw_fault fault = {0};
    TW_TRY(tw_bind(exec, task, &call, error));
    call.gather = gather;
    TW_TRY(tw_distributed_run(&exec->grid, &tw_backend_reference, exec->interpreter, &call, 1, &fault, error));
    return fault.call && !task->exact ? report_fault(exec, &fault, error) : TW_OK;
}

static tw_status run_exact_on_device(tw_executor *exec, const tw_task *task, tw_error *error) {
    tw_call call;
    TW_TRY(tw_flush(exec, error));
    TW_TRY(tw_executor_attach(exec, error));
    TW_TRY(make_call(exec, task, &call, error));
    TW_TRY(tw_distributed_bind(&exec->grid, &call, TW_OK, error));
    return exec->backend->run_exact(&exec->grid, &exec->exact_kernels, &call, error);
}

static tw_status do_local(tw_executor *exec, const tw_task *task, const tw_gather *gather, tw_error *error) {
    if (has_no_effect(exec, task)) return TW_OK;
    if (task->exact && exec->backend->takes_exact && exec->backend->takes_exact(&exec->grid, task))
        return run_exact_on_device(exec, task, error);
    if (is_interpreted(exec, task)) return interpret(exec, task, gather, error);
    tw_call call;
    TW_TRY(make_call(exec, task, &call, error));
    call.gather = gather;
    call.opens_step = exec->queue.opens_step;
    exec->queue.opens_step = false;
    exec->queue.calls[exec->queue.count++] = call;
    return TW_OK;
}

static tw_status do_sample(tw_executor *exec, const tw_task *task, tw_error *error) {
    TW_TRY(tw_sampler_aim(exec, task, error));
    const tw_gather *gather = &exec->tasks[task->index].sampler->gather;
    TW_TRY(do_local(exec, task, gather, error));
    TW_TRY(tw_flush(exec, error));
    tw_sampler_interpolate(exec, task, gather->values);
    return TW_OK;
}

static tw_status do_reduce(tw_executor *exec, const tw_task *task, tw_error *error) {
    tw_call call;
    TW_TRY(tw_bind(exec, task, &call, error));
    const tw_backend *backend = is_interpreted(exec, task) ? &tw_backend_reference : exec->backend;
    void *engine = is_interpreted(exec, task) ? exec->interpreter : exec->engine;
    TW_TRY(
        tw_distributed_reduce(&exec->grid, backend, engine, exec->interpreter, &call, &exec->slots[task->slot], error));
    return tw_grid_check(&exec->grid, error);
}

/* The members of a sweep that share their launches reduce one by one. */
static bool can_queue_reduction(const tw_executor *exec, const tw_task *task) {
    const tw_backend *backend = exec->backend;
    if (task->kind != TW_TASK_REDUCE || !backend->collect || is_interpreted(exec, task)) return false;
    if (backend->has_device && (exec->compiled->options.launch_batch || tw_box_is_empty(&task->box))) return false;
    return tw_finds_extreme(task) || (backend->queues_sums && !exec->grid.part.ranks);
}

/* How many tasks from `first` on are reductions that can join the queue together. */
static int count_reductions(const tw_executor *exec, tw_task *const *first, tw_task *const *end) {
    int count = 0;
    for (; first + count < end; count++) {
        bool joins = can_queue_reduction(exec, first[count]);
        for (int i = 0; i < count; i++) joins &= !tw_reads_result_of(&first[count]->uniforms, first[i]);
        if (!joins) break;
    }
    return count;
}

/* Queued reductions are found in the same tiles as the updates before them, or with the same wait for the device. */
static tw_status queue_reductions(tw_executor *exec, tw_task *const *tasks, int count, tw_error *error) {
    tw_status status = TW_OK;
    for (int i = 0; i < count && status == TW_OK; i++)
        if (!is_skipped(exec, tasks[i])) status = do_local(exec, tasks[i], NULL, error);
    if (status == TW_OK) status = tw_flush(exec, error);
    if (status == TW_OK) status = tw_ranks_agree(exec->grid.part.ranks, "extremes", 0, TW_OK, error);
    for (int i = 0; i < count; i++) {
        if (is_skipped(exec, tasks[i])) continue;
        double own = exec->backend->collect(exec->engine, tasks[i]);
        exec->slots[tasks[i]->slot] = status == TW_OK ? tw_distributed_extreme(&exec->grid, tasks[i], own) : own;
    }
    return status;
}

static bool is_accepted(tw_executor *exec, const tw_task *task) {
    if (!exec->hooks.accept) return true;
    tw_formula_evaluate(&task->host_formula, exec->slots, 0, exec->scratch, exec->results);
    return exec->hooks.accept(exec->hooks.context, exec->results);
}

tw_status tw_execute(tw_executor *exec, const tw_routine *routine, tw_error *error) {
    if (tw_finishes_late(exec, routine)) return tw_defer(exec, routine, NULL, 0, error);
    if (routine->tasks_read_late || routine->outputs_read_late) TW_TRY(tw_await_scalars(exec, error));
    TW_TRY(observe(exec, routine, TW_ROUTINE_BEGINS, error));
    TW_EACH (each, routine->tasks) {
        const tw_task *task = *each;
        int reductions = count_reductions(exec, each, routine->tasks.items + routine->tasks.count);
        if (reductions) {
            TW_TRY(queue_reductions(exec, each, reductions, error));
            each += reductions - 1;
            continue;
        }
        if (is_skipped(exec, task)) continue;
        switch (task->kind) {
        case TW_TASK_UPDATE:
        case TW_TASK_WRAP: TW_TRY(do_local(exec, task, NULL, error)); break;
        case TW_TASK_SAMPLE: TW_TRY(do_sample(exec, task, error)); break;
        case TW_TASK_REDUCE: TW_TRY(do_reduce(exec, task, error)); break;
        case TW_TASK_SLICE_SUMS: TW_TRY(tw_add_slices(exec, task, error)); break;
        case TW_TASK_FOLD: do_fold(exec, task); break;
        case TW_TASK_GUARD:
            if (fold(exec, task, TW_MINIMUM) != 0) break;
            return tw_fail_at(exec->compiled, error, TW_INPUT, task->at, "at t = %.9g, %s", exec->slots[TW_SLOT_TIME],
                              task->label);
        case TW_TASK_ACCEPT:
            if (!is_accepted(exec, task)) return TW_OK;
            break;
        case TW_TASK_SOLVE: TW_TRY(tw_solve_task(exec, task, error)); break;
        case TW_TASK_EVALUATE: break;
        }
    }
    if (routine->rotation) tw_grid_rotate(&exec->grid, routine->rotation);
    TW_TRY(observe(exec, routine, TW_ROUTINE_HAS_RESULTS, error));
    return observe(exec, routine, TW_ROUTINE_ENDS, error);
}

void tw_begin_step(tw_executor *exec) {
    exec->queue.opens_step = true;
    exec->queue.steps++;
}

tw_status tw_flush_if_full(tw_executor *exec, tw_error *error) {
    int64_t wanted = exec->grid.part.ranks ? tw_distributed_steps_per_flush(&exec->grid)
                                           : exec->backend->steps_per_flush(exec->engine);
    return exec->queue.steps >= wanted ? tw_flush(exec, error) : TW_OK;
}

static tw_status run_up_to(tw_executor *exec, const tw_task *solve, tw_error *error) {
    TW_EACH (task, exec->compiled->scheme->step->tasks) {
        if (*task == solve) break;
        if ((*task)->kind != TW_TASK_SOLVE) TW_TRY(tw_execute(exec, &(tw_routine){.tasks = {task, 1, 1}}, error));
    }
    return TW_OK;
}

tw_status tw_preview_coefficients(tw_executor *exec, const tw_task *solve, tw_error *error) {
    exec->interprets_all = true;
    tw_status status = run_up_to(exec, solve, error);
    exec->interprets_all = false;
    return status;
}

tw_status tw_evaluate(tw_executor *exec, const tw_routine *routine, double *results, tw_error *error) {
    TW_TRY(tw_execute(exec, routine, error));
    give_results(exec, routine, results);
    return TW_OK;
}

/* A reduction gathers one value. A sample's points must have been found. */
static tw_gather gather_of(const tw_executor *exec, const tw_task *task) {
    return task->kind == TW_TASK_SAMPLE ? exec->tasks[task->index].sampler->gather : (tw_gather){.count = 1};
}

/* On one rank, a routine with reductions can be deferred too, if none of its tasks reads another's result. */
static bool can_defer(const tw_executor *exec, const tw_routine *routine) {
    if (routine->deferrable) return true;
    if (exec->grid.part.ranks) return false;
    TW_EACH (task, routine->tasks) {
        if (!tw_can_queue(*task) && (!can_queue_reduction(exec, *task) || tw_box_is_empty(&(*task)->box))) return false;
        if (has_gather(*task) && tw_is_awaited_in(exec->grid.program, routine, *task)) return false;
    }
    return true;
}

static tw_status make_pending(tw_executor *exec, const tw_routine *routine, tw_pending **made, tw_error *error) {
    size_t gathers = 0, numbers = (size_t)exec->compiled->scheme->state_slots;
    TW_EACH (task, routine->tasks) {
        if (!has_gather(*task)) continue;
        if ((*task)->kind == TW_TASK_SAMPLE) TW_TRY(tw_sampler_aim(exec, *task, error));
        gathers++;
        numbers += (size_t)gather_of(exec, *task).count;
    }
    size_t bytes = sizeof(tw_pending) + gathers * sizeof(tw_gather) + numbers * sizeof(double);
    tw_pending *pending = malloc(bytes);
    *made = pending;
    if (!pending) return tw_fail_memory(error);
    *pending = (tw_pending){.routine = routine, .slots = (double *)(pending->gathers + gathers)};
    memcpy(pending->slots, exec->slots, (size_t)exec->compiled->scheme->state_slots * sizeof(double));
    exec->queue.pending_bytes += bytes;
    return TW_OK;
}

static tw_status queue_tasks(tw_executor *exec, tw_pending *pending, tw_error *error) {
    double *values = pending->slots + exec->compiled->scheme->state_slots;
    tw_gather *gather = pending->gathers;
    TW_EACH (task, pending->routine->tasks) {
        if (!has_gather(*task)) continue;
        *gather = gather_of(exec, *task);
        gather->values = memset(values, 0, (size_t)gather->count * sizeof *values);
        values += gather++->count;
    }
    gather = pending->gathers;
    TW_EACH (task, pending->routine->tasks) {
        if ((*task)->kind == TW_TASK_ACCEPT)
            pending->test = *task;
        else if ((*task)->kind != TW_TASK_FOLD && !(*task)->is_optional)
            TW_TRY(do_local(exec, *task, has_gather(*task) ? gather++ : NULL, error));
    }
    return TW_OK;
}

tw_status tw_defer(tw_executor *exec, const tw_routine *routine, double *const *base, int64_t offset, tw_error *error) {
    TW_TRY(observe(exec, routine, TW_ROUTINE_BEGINS, error));
    tw_pending *pending = NULL;
    TW_TRY(make_pending(exec, routine, &pending, error));
    pending->base = base;
    pending->offset = offset;
    *exec->queue.last = pending;
    exec->queue.last = &pending->next;
    exec->queue.has_late_scalars |= !base;
    TW_TRY(queue_tasks(exec, pending, error));
    if (routine->rotation) tw_grid_rotate(&exec->grid, routine->rotation);
    TW_TRY(observe(exec, routine, TW_ROUTINE_ENDS, error));
    return exec->queue.pending_bytes > MOST_PENDING_BYTES ? tw_flush(exec, error) : TW_OK;
}

tw_status tw_evaluate_later(tw_executor *exec, const tw_routine *routine, double *const *base, int64_t offset,
                            tw_error *error) {
    if (!can_defer(exec, routine)) return tw_evaluate(exec, routine, *base + offset, error);
    if (routine->tasks_read_late) TW_TRY(tw_await_scalars(exec, error));
    return tw_defer(exec, routine, base, offset, error);
}
