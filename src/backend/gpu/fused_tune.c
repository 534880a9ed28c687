/* Compiles the fused kernel, and autotunes its shape. The best of the ranked shapes are compiled side by side, one on
 * each of the host's threads, and a run starts with the first that does not spill. Every shape gives the same bits, so
 * it then times the others on its own steps. The cache folder remembers the fastest, and how far the trials have come,
 * for that model, grid and device. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "backend/gpu/fast_path.h"
#include "base/hash.h"
#include "base/host.h"

enum { LONG_QUEUE = 48, STEPS_BEFORE_COMPILING = 200, SLOTS_FOR_ONE_FREE = 16 };
enum { ALL_TRIED = TW_FUSED_MOST_TRIALS + 1 };

/* Trials begin after so much stepping. More shapes are compiled only once the steps have taken twice as long as all the
 * compilations so far, and two seconds at least. The general path is tried only if it is estimated to take less than
 * twice as long. */
static const double seconds_before_trials = 0.02, stepping_over_compiling = 2, general_chance = 2;

static void release(const tw_gpu_engine *engine, tw_fused_kernel *kernel) {
    tw_fused_destroy(kernel->fused);
    for (int part = 0; part < TW_FUSED_PARTS; part++) tw_device_free(engine->device, kernel->tiles[part]);
    *kernel = (tw_fused_kernel){0};
}

static tw_status allocate_spares(const tw_gpu_engine *engine, const tw_fused *fused, tw_error *error) {
    TW_EACH (state, fused->states) {
        tw_address *spare = &engine->fast_path->spares[state->buffer];
        if (!state->is_output || *spare) continue;
        tw_array layout = tw_gpu_layout(engine->grid, state->buffer);
        size_t bytes = tw_grid_device_bytes(engine->grid, &layout);
        TW_TRY(tw_device_allocate(engine->device, bytes, spare, error));
        tw_device_zero(engine->device, *spare, bytes);
    }
    return TW_OK;
}

static void free_spares(const tw_gpu_engine *engine) {
    for (int b = 0; b < engine->grid->program->buffers.count; b++) {
        tw_device_free(engine->device, engine->fast_path->spares[b]);
        engine->fast_path->spares[b] = 0;
    }
}

static tw_status compile(const tw_gpu_engine *engine, tw_fused_kernel *kernels, int count, tw_error *error) {
    tw_text texts[TW_FUSED_MOST_TRIALS] = {0};
    const char *sources[TW_FUSED_MOST_TRIALS] = {0};
    tw_module *modules[TW_FUSED_MOST_TRIALS];
    tw_status status = TW_OK;
    for (int i = 0; i < count; i++) {
        tw_gpu_print_prelude(engine->grid, &texts[i]);
        tw_fused_print(kernels[i].fused, &texts[i]);
        sources[i] = texts[i].data;
        if (texts[i].failed) status = tw_fail_memory(error);
    }
    if (status == TW_OK) status = tw_device_compile_each(engine->device, sources, count, modules, error);
    for (int i = 0; i < count; i++) {
        free(texts[i].data);
        if (status == TW_OK) status = tw_module_kernel(modules[i], "fused_steps", &kernels[i].kernel, error);
    }
    return status;
}

static tw_status load_part(const tw_gpu_engine *engine, tw_fused_kernel *kernel, tw_fused_part part, int slots,
                           tw_error *error) {
    kernel->tile_counts[part] = tw_fused_list_tiles(kernel->fused, part, slots, NULL, NULL);
    size_t bytes = (size_t)kernel->tile_counts[part] * sizeof(tw_fused_tile);
    TW_TRY(tw_device_allocate(engine->device, bytes, &kernel->tiles[part], error));
    tw_fused_tile *tiles = malloc(bytes);
    if (!tiles) return tw_fail_memory(error);
    tw_fused_list_tiles(kernel->fused, part, slots, tiles, NULL);
    tw_device_write(engine->device, kernel->tiles[part], tiles, bytes);
    free(tiles);
    return TW_OK;
}

/* A block keeps its slot for a whole pass, so the inner part leaves a few slots to the kernels that pack the halos. A
 * pass is split only if the inner part takes longer than the shell. */
static tw_status load_tiles(const tw_gpu_engine *engine, tw_fused_kernel *kernel, tw_error *error) {
    const tw_device_facts *device = tw_device_about(engine->device);
    const tw_fused *fused = kernel->fused;
    int registers = tw_device_kernel_about(kernel->kernel)->registers;
    int slots = device->processors * (registers ? tw_fused_blocks_at_once(fused, registers, device->shared_bytes) : 1);
    int inner_slots = slots - slots / SLOTS_FOR_ONE_FREE;
    double inner = 0, shell = 0;
    TW_TRY(load_part(engine, kernel, TW_FUSED_WHOLE, slots, error));
    bool has_parts = tw_fused_list_tiles(fused, TW_FUSED_INNER, inner_slots, NULL, &inner) &&
                     tw_fused_list_tiles(fused, TW_FUSED_SHELL, slots, NULL, &shell);
    if (!has_parts || inner < shell) return TW_OK;
    TW_TRY(load_part(engine, kernel, TW_FUSED_INNER, inner_slots, error));
    return load_part(engine, kernel, TW_FUSED_SHELL, slots, error);
}

/* Why a compiled kernel cannot be used, or null. */
static const char *flaw_of(const tw_fused_kernel *kernel) {
    const tw_kernel_facts *facts = tw_device_kernel_about(kernel->kernel);
    if (facts->block_threads < tw_fused_threads(&kernel->fused->shape)) return "a tile does not fit the device";
    return facts->local_bytes && !tw_fused_shape_is_forced() ? "every shape of tile spills registers" : NULL;
}

static tw_fused_kernel take_rival(tw_gpu_fast_path *fast_path, int place) {
    tw_fused_kernel *rival = &fast_path->rivals[place], taken = *rival;
    fast_path->rival_count--;
    memmove(rival, rival + 1, (size_t)(fast_path->rival_count - place) * sizeof *rival);
    return taken;
}

/* Plans up to `most` candidates from *index on, as rivals, and moves the index past them. */
static tw_status plan_rivals(const tw_gpu_engine *engine, int *index, int most, const char **obstacle,
                             tw_error *error) {
    tw_gpu_fast_path *fast_path = engine->fast_path;
    const tw_fused_ranking *ranking = &fast_path->ranking;
    for (; fast_path->rival_count < most; ++*index) {
        *index = tw_fused_next_candidate(ranking, *index, fast_path->progress.spilled);
        if (*index >= ranking->count) break;
        tw_fused *fused = NULL;
        tw_error why;
        const char *why_none = NULL;
        TW_TRY(tw_fused_create(engine->grid, engine->options, ranking->candidates[*index].shape, &fused, &why_none,
                               error));
        if (allocate_spares(engine, fused, &why) == TW_OK) {
            fast_path->rivals[fast_path->rival_count++] = (tw_fused_kernel){.fused = fused, .candidate = *index};
        } else {
            tw_fused_destroy(fused);
            *obstacle = "the device has no room for a second copy of the fields";
            fast_path->progress.spilled = 0;
        }
    }
    return TW_OK;
}

static tw_status drop_flawed_rivals(const tw_gpu_engine *engine, const char **obstacle, tw_error *error) {
    tw_gpu_fast_path *fast_path = engine->fast_path;
    for (int place = fast_path->rival_count - 1; place >= 0; place--) {
        const char *flaw = flaw_of(&fast_path->rivals[place]);
        if (!flaw) {
            TW_TRY(load_tiles(engine, &fast_path->rivals[place], error));
            continue;
        }
        tw_fused_kernel flawed = take_rival(fast_path, place);
        double pressure = fast_path->ranking.candidates[flawed.candidate].pressure;
        fast_path->progress.spilled = fmin(fast_path->progress.spilled, pressure);
        *obstacle = flaw;
        release(engine, &flawed);
    }
    return TW_OK;
}

/* Compiles candidates from `index` on, up to `most` at once, until there is a rival or there are none left. */
static tw_status build_rivals(const tw_gpu_engine *engine, int index, int most, const char **obstacle,
                              tw_error *error) {
    tw_gpu_fast_path *fast_path = engine->fast_path;
    double begun = tw_seconds();
    most = (int)tw_max(1, tw_min(most, engine->options->threads));
    while (!fast_path->rival_count && index < fast_path->ranking.count) {
        TW_TRY(plan_rivals(engine, &index, most, obstacle, error));
        TW_TRY(compile(engine, fast_path->rivals, fast_path->rival_count, error));
        TW_TRY(drop_flawed_rivals(engine, obstacle, error));
    }
    fast_path->compiling += tw_seconds() - begun;
    return TW_OK;
}

static void recall(const tw_gpu_engine *engine) {
    tw_gpu_fast_path *fast_path = engine->fast_path;
    const tw_device_facts *device = tw_device_about(engine->device);
    uint64_t context = tw_hash_word(engine->kernels_hash, device->kind);
    for (int i = 0; i < fast_path->ranking.count; i++)
        context = tw_hash(context, &fast_path->ranking.candidates[i].cycles, sizeof(double));
    fast_path->name = tw_cache_make_key(context, device->name, "tile");
    tw_fused_progress known = {.best = -1};
    if (!tw_fused_has_setting()) tw_cache_load_value(&fast_path->name, &known, sizeof known);
    if (known.best >= 0 && known.best <= fast_path->ranking.count && known.next >= 0) fast_path->progress = known;
}

static tw_status start(const tw_gpu_engine *engine, tw_error *error) {
    tw_gpu_fast_path *fast_path = engine->fast_path;
    tw_fused_progress *progress = &fast_path->progress;
    const char *obstacle = NULL;
    fast_path->has_started = true;
    TW_TRY(tw_fused_rank_shapes(engine->grid, engine->options, tw_device_about(engine->device), &fast_path->ranking,
                                error));
    *progress = (tw_fused_progress){.spilled = INFINITY};
    recall(engine);
    bool is_new = !progress->next && !tw_fused_shape_is_forced();
    TW_TRY(build_rivals(engine, progress->best, is_new ? TW_FUSED_MOST_TRIALS : 1, &obstacle, error));
    if (fast_path->rival_count) fast_path->best = take_rival(fast_path, 0);
    progress->best = fast_path->best.fused ? fast_path->best.candidate : fast_path->ranking.count;
    progress->next = (int)tw_max(progress->next, progress->best + 1);
    progress->trials = (int)tw_max(progress->trials, 1);
    if (tw_fused_shape_is_forced() || !fast_path->best.fused) progress->trials = ALL_TRIED;
    if (fast_path->best.fused || !obstacle) return TW_OK;
    tw_note(engine->options->notes, "note: not time-tiled: %s", obstacle);
    free_spares(engine);
    return TW_OK;
}

/* On a small grid and one rank, the kernel waits until some steps have been asked for, so that a short run does not
 * spend its time compiling. */
tw_status tw_gpu_fast_path_open(tw_gpu_engine *engine, tw_error *error) {
    const tw_program *program = engine->grid->program;
    if (tw_fused_obstacle(engine->grid, engine->options)) return TW_OK;
    tw_gpu_fast_path *fast_path = engine->fast_path = calloc(1, sizeof *fast_path);
    if (!fast_path) return tw_fail_memory(error);
    fast_path->spares = calloc((size_t)program->buffers.count + 1, sizeof *fast_path->spares);
    fast_path->maps = calloc((size_t)program->tasks.count + 1, sizeof *fast_path->maps);
    if (!fast_path->spares || !fast_path->maps) return tw_fail_memory(error);
    if (!tw_fused_has_setting() && !tw_fused_grid_is_large(engine->grid) && !tw_grid_is_cut(engine->grid)) return TW_OK;
    TW_TRY(start(engine, error));
    if (fast_path->best.fused) return TW_OK;
    tw_gpu_fast_path_close(fast_path);
    engine->fast_path = NULL;
    return TW_OK;
}

void tw_gpu_fast_path_close(tw_gpu_fast_path *fast_path) {
    if (!fast_path) return;
    tw_fused_destroy(fast_path->best.fused);
    for (int i = 0; i < fast_path->rival_count; i++) tw_fused_destroy(fast_path->rivals[i].fused);
    free(fast_path->spares);
    free(fast_path->maps);
    free(fast_path);
}

static tw_status run_timed(tw_gpu_engine *engine, const tw_fused_kernel *kernel, const tw_call *calls, int count,
                           double *seconds, tw_error *error) {
    TW_TRY(tw_device_wait(engine->device, error));
    double begun = tw_seconds();
    TW_TRY(tw_fused_launch_calls(engine, kernel, calls, count, false, error));
    TW_TRY(tw_device_wait(engine->device, error));
    *seconds = tw_seconds() - begun;
    engine->fast_path->stepping += *seconds;
    return TW_OK;
}

/* The next kernel to try, and last of all the general path, if that has a chance. Otherwise it gives false. */
static tw_status choose_rival(const tw_gpu_engine *engine, tw_fused_kernel *rival, bool *is_chosen, tw_error *error) {
    tw_gpu_fast_path *fast_path = engine->fast_path;
    tw_fused_progress *progress = &fast_path->progress;
    const tw_fused_ranking *ranking = &fast_path->ranking;
    const char *obstacle = NULL;
    int left = TW_FUSED_MOST_TRIALS - progress->trials;
    if (left) TW_TRY(build_rivals(engine, progress->next, left, &obstacle, error));
    *rival = fast_path->rival_count ? take_rival(fast_path, 0) : (tw_fused_kernel){.candidate = ranking->count};
    *is_chosen = rival->fused || ranking->general_cycles < general_chance * ranking->candidates[progress->best].cycles;
    progress->next = rival->candidate + 1;
    progress->trials = rival->fused ? progress->trials + 1 : ALL_TRIED;
    return TW_OK;
}

/* Runs the calls with a rival, and keeps the faster. */
static tw_status run_trial(tw_gpu_engine *engine, const tw_call *calls, int count, int steps, tw_error *error) {
    tw_gpu_fast_path *fast_path = engine->fast_path;
    tw_fused_kernel rival;
    bool is_chosen = false;
    double seconds = 0;
    TW_TRY(choose_rival(engine, &rival, &is_chosen, error));
    tw_status status = run_timed(engine, is_chosen ? &rival : &fast_path->best, calls, count, &seconds, error);
    if (status == TW_OK && is_chosen && seconds / steps < fast_path->best_seconds_a_step) {
        tw_fused_kernel loser = fast_path->best;
        fast_path->best = rival;
        fast_path->best_seconds_a_step = seconds / steps;
        fast_path->progress.best = rival.candidate;
        rival = loser;
    }
    release(engine, &rival);
    if (status == TW_OK) tw_cache_store(&fast_path->name, &fast_path->progress, sizeof fast_path->progress);
    return status;
}

static bool is_trial_due(const tw_gpu_fast_path *fast_path) {
    bool must_compile = !fast_path->rival_count && fast_path->progress.trials < TW_FUSED_MOST_TRIALS;
    double wait = seconds_before_trials + (must_compile ? stepping_over_compiling * fmax(fast_path->compiling, 1) : 0);
    return fast_path->best_seconds_a_step > 0 && (tw_fused_tunes_at_once() || fast_path->stepping >= wait);
}

static int steps_in(const tw_call *calls, int count) {
    int steps = 0;
    for (int i = 0; i < count; i++) steps += calls[i].opens_step;
    return steps;
}

bool tw_fused_is_timed(const tw_gpu_engine *engine, const tw_call *calls, int count) {
    int64_t fewest = engine->grid->steps_a_pass ? tw_min(engine->grid->steps_a_pass, LONG_QUEUE) : LONG_QUEUE;
    return engine->fast_path->has_started && engine->fast_path->progress.trials < ALL_TRIED &&
           steps_in(calls, count) >= fewest;
}

tw_status tw_gpu_fast_path_run(tw_gpu_engine *engine, const tw_call *calls, int count, tw_error *error) {
    tw_gpu_fast_path *fast_path = engine->fast_path;
    int steps = steps_in(calls, count);
    if (!fast_path->has_started) {
        fast_path->steps_before += steps;
        if (fast_path->steps_before >= STEPS_BEFORE_COMPILING) TW_TRY(start(engine, error));
    }
    if (!tw_fused_is_timed(engine, calls, count))
        return tw_fused_launch_calls(engine, &fast_path->best, calls, count, false, error);
    if (is_trial_due(fast_path)) return run_trial(engine, calls, count, steps, error);
    double seconds = 0;
    TW_TRY(run_timed(engine, &fast_path->best, calls, count, &seconds, error));
    if (!fast_path->best_seconds_a_step || seconds / steps < fast_path->best_seconds_a_step)
        fast_path->best_seconds_a_step = seconds / steps;
    return TW_OK;
}
