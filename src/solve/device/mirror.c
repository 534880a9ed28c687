#include "solve/device/mirror.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

/* The arena starts with the totals of the chunks and then of the lines, so no region is at 0. */
enum { ALIGNMENT = 32, LINE_TOTALS = TW_CHUNKS * TW_PASS_TOTALS, OFFSET_NUMBERS = TW_AXES + 1 };

/* A stencil's region has its offsets and their slots, the start of each line if it was made on the host, and then the
 * distinct lines. */
typedef struct tw_region {
    const void *name;
    const tw_stencil *stencil;
    bool is_made_here;
    int64_t start, entries;
    int64_t bytes; /* that are to be copied, unless it is a stencil */
} tw_region;

static const tw_region *find(const tw_mirror *mirror, const void *name) {
    for (int i = 0; i < mirror->count; i++)
        if (mirror->regions[i].name == name) return &mirror->regions[i];
    return NULL;
}

static int64_t place_of(const tw_mirror *mirror, const void *name) {
    if (!name) return 0;
    const tw_region *region = find(mirror, name);
    assert(region);
    return region->start;
}

static void add(tw_mirror *mirror, tw_region region, int64_t doubles) {
    if (!mirror || find(mirror, region.name)) return;
    if (mirror->count == mirror->capacity) {
        int capacity = 2 * mirror->capacity + 16;
        tw_region *regions = realloc(mirror->regions, (size_t)capacity * sizeof *regions);
        if (!regions) {
            mirror->status = tw_fail_memory(&mirror->failure);
            return;
        }
        mirror->regions = regions;
        mirror->capacity = capacity;
    }
    region.start = mirror->used;
    region.entries += region.start;
    mirror->regions[mirror->count++] = region;
    mirror->used += tw_round_up(doubles, ALIGNMENT);
}

static int64_t offsets_size(const tw_stencil *stencil) {
    const int *reach = stencil->reach;
    return OFFSET_NUMBERS * stencil->count + (2 * reach[0] + 1) * (2 * reach[1] + 1) * (2 * reach[2] + 1);
}

static int64_t table_size(const tw_stencil *stencil, bool is_made_here) {
    return tw_round_up(offsets_size(stencil) + (is_made_here ? 0 : stencil->lines), ALIGNMENT);
}

static int64_t line_size(const tw_stencil *stencil) {
    return (TW_SLOTS + stencil->count) * stencil->width;
}

static bool is_new(const tw_stencil *stencil, int64_t line) {
    return line == 0 || stencil->line[line] != stencil->line[line - 1];
}

void tw_mirror_add_stencil(tw_mirror *mirror, const tw_stencil *stencil) {
    if (!mirror || find(mirror, stencil->line)) return;
    bool is_made_here = stencil->mirror != NULL;
    int64_t distinct = is_made_here ? stencil->lines : 0, table = table_size(stencil, is_made_here);
    for (int64_t line = 0; !is_made_here && line < stencil->lines; line++) distinct += is_new(stencil, line);
    add(mirror, (tw_region){stencil->line, stencil, is_made_here, .entries = table},
        table + distinct * line_size(stencil));
}

void tw_mirror_add_vector(tw_mirror *mirror, const tw_stencil *stencil, const double *vector, bool has_values) {
    int64_t count = (stencil->lines - 1) * stencil->pitch + stencil->width;
    add(mirror, (tw_region){vector, .bytes = has_values ? count * (int64_t)sizeof *vector : 0}, count);
}

void tw_mirror_add_table(tw_mirror *mirror, const void *table, int64_t bytes) {
    add(mirror, (tw_region){table, .bytes = bytes}, bytes / (int64_t)sizeof(double) + 1);
}

static void free_recordings(tw_mirror *mirror) {
    for (int key = 0; key < TW_MIRROR_RECORDINGS; key++) {
        tw_recording_free(mirror->recordings[key]);
        mirror->recordings[key] = NULL;
    }
}

tw_status tw_mirror_begin(tw_mirror *mirror, const tw_problem *problem, tw_error *error) {
    if (!mirror) return TW_OK;
    int64_t lines = problem->system->shape[0] * problem->system->shape[1];
    if (lines > UINT32_MAX) return tw_fail(error, TW_SYSTEM, "a device cannot iterate on so many lines");
    free_recordings(mirror);
    mirror->problem = problem;
    mirror->status = TW_OK;
    mirror->count = mirror->uploaded = 0;
    mirror->used = tw_round_up(LINE_TOTALS + TW_PASS_TOTALS * lines, ALIGNMENT);
    return TW_OK;
}

static tw_address address_of(const tw_mirror *mirror, int64_t place) {
    return mirror->arena.address + (tw_address)place * sizeof(double);
}

static void write_at(const tw_mirror *mirror, int64_t place, const void *from, int64_t bytes) {
    tw_device_write(mirror->shop->device, address_of(mirror, place), from, (size_t)bytes);
}

/* Distinct lines that follow one another in the host's memory go together. */
static void upload_lines(const tw_mirror *mirror, const tw_stencil *stencil, int64_t place, int64_t *starts) {
    int64_t size = line_size(stencil), waiting = 0;
    const double *first = stencil->line[0];
    for (int64_t line = 0; line < stencil->lines; line++) {
        if (is_new(stencil, line) && stencil->line[line] != first + waiting) {
            write_at(mirror, place, first, waiting * (int64_t)sizeof *first);
            place += waiting;
            waiting = 0;
            first = stencil->line[line];
        }
        waiting += is_new(stencil, line) ? size : 0;
        starts[line] = place + waiting - size;
    }
    write_at(mirror, place, first, waiting * (int64_t)sizeof *first);
}

static tw_status upload_stencil(const tw_mirror *mirror, const tw_region *region, tw_error *error) {
    const tw_stencil *stencil = region->stencil;
    int64_t size = region->entries - region->start, slots = OFFSET_NUMBERS * stencil->count;
    int64_t *table = calloc((size_t)size, sizeof *table);
    if (!table) return tw_fail_memory(error);
    for (int k = 0; k < stencil->count; k++) {
        for (int axis = 0; axis < TW_AXES; axis++) table[OFFSET_NUMBERS * k + axis] = stencil->offset[k][axis];
        table[OFFSET_NUMBERS * k + TW_AXES] = stencil->shift[k];
    }
    for (int64_t i = slots; i < offsets_size(stencil); i++) table[i] = stencil->slot_of[i - slots];
    if (!region->is_made_here) upload_lines(mirror, stencil, region->entries, table + offsets_size(stencil));
    write_at(mirror, region->start, table, size * (int64_t)sizeof *table);
    free(table);
    return TW_OK;
}

/* A set-up on the device learns its size level by level. The next will find room enough. */
static tw_status grow(tw_mirror *mirror, int64_t kept, tw_error *error) {
    int64_t bytes = mirror->used * (int64_t)sizeof(double);
    if (!kept || bytes <= mirror->arena.bytes) return tw_room_reserve(mirror->shop, &mirror->arena, bytes, error);
    tw_room larger = {0};
    TW_TRY(tw_room_reserve(mirror->shop, &larger, bytes + bytes / 4, error));
    tw_device_copy(mirror->shop->device, larger.address, mirror->arena.address, (size_t)kept * sizeof(double));
    tw_room_free(mirror->shop, &mirror->arena);
    mirror->arena = larger;
    return TW_OK;
}

tw_status tw_mirror_upload(tw_mirror *mirror, tw_error *error) {
    TW_TRY(tw_mirror_status(mirror, error));
    if (mirror->uploaded == mirror->count) return TW_OK;
    int64_t fresh = mirror->regions[mirror->uploaded].start;
    TW_TRY(grow(mirror, mirror->uploaded ? fresh : 0, error));
    tw_device_zero(mirror->shop->device, address_of(mirror, fresh), (size_t)(mirror->used - fresh) * sizeof(double));
    for (; mirror->uploaded < mirror->count; mirror->uploaded++) {
        const tw_region *region = &mirror->regions[mirror->uploaded];
        if (region->stencil) TW_TRY(upload_stencil(mirror, region, error));
        write_at(mirror, region->start, region->name, region->bytes);
    }
    return TW_OK;
}

static tw_stencil_record describe_stencil(const tw_mirror *mirror, const tw_stencil *stencil) {
    const tw_region *region = find(mirror, stencil->line);
    assert(region);
    tw_stencil_record record = {.lines = stencil->lines,
                                .width = stencil->width,
                                .pitch = stencil->pitch,
                                .starts = region->is_made_here ? 0 : region->start + offsets_size(stencil),
                                .entries = region->entries,
                                .offsets = region->start,
                                .count = stencil->count};
    for (int axis = 0; axis < TW_AXES; axis++) {
        record.shape[axis] = stencil->shape[axis];
        record.reach[axis] = stencil->reach[axis];
        record.periodic[axis] = stencil->periodic[axis];
    }
    return record;
}

/* The kernels apply the matrix to `in` alone, so a pass that applies it to one of the problem's vectors says which. */
static void name_vectors(const tw_mirror *mirror, const tw_pass *pass, tw_pass_record *record) {
    bool is_colour = pass->kind == TW_PASS_COLOUR;
    record->in = is_colour || pass->kind == TW_PASS_RESIDUAL ? record->x
                 : pass->kind == TW_PASS_UNPIN               ? record->r
                                                             : place_of(mirror, pass->in);
    record->other = is_colour ? record->b : place_of(mirror, pass->other);
    record->out = is_colour ? record->x : place_of(mirror, pass->out);
    if (!pass->step) return;
    record->low = place_of(mirror, pass->step->weight[0]);
    record->high = place_of(mirror, pass->step->weight[1]);
    record->axis = pass->step->axis;
}

static const tw_stencil *source_of(const tw_mirror *mirror, const tw_pass *pass) {
    if (pass->step) return pass->kind == TW_PASS_PROLONG ? &pass->step->coarse : pass->step->fine;
    return pass->source ? pass->source : &mirror->problem->whole;
}

static bool has_totals(tw_pass_kind kind) {
    return kind >= TW_PASS_READ && kind < TW_PASS_SUM_BANDS;
}

static tw_pass_record describe_pass(const tw_mirror *mirror, const tw_pass *pass) {
    const tw_problem *problem = mirror->problem;
    const bool *half_ends = problem->system->half_ends;
    tw_pass_record record = {.matrix = describe_stencil(mirror, pass->matrix),
                             .x = place_of(mirror, problem->x),
                             .b = place_of(mirror, problem->b),
                             .r = place_of(mirror, problem->r),
                             .scale = place_of(mirror, problem->scale),
                             .source = describe_stencil(mirror, source_of(mirror, pass)),
                             .shades = place_of(mirror, pass->colouring.shades),
                             .line_totals = LINE_TOTALS,
                             .given_b = mirror->b.view,
                             .given_x = mirror->x.view,
                             .alpha = pass->alpha,
                             .beta = pass->beta,
                             .unit = problem->unit,
                             .kind = pass->kind,
                             .colours = pass->colouring.count,
                             .colour = pass->colouring.chosen,
                             .has_pins = problem->has_pins,
                             .has_x = pass->x != NULL,
                             .half_ends = {half_ends[0], half_ends[1], half_ends[2]},
                             .pieces =
                                 has_totals(pass->kind) ? 1 : (int)tw_blocks_for(pass->matrix->shape[2], TW_DOT_LANES)};
    name_vectors(mirror, pass, &record);
    return record;
}

static const tw_totals failed_totals = {{NAN, NAN, NAN}, NAN};

static tw_totals collect_totals(tw_mirror *mirror, int64_t lines) {
    int64_t chunks = tw_min(lines, TW_CHUNKS), start = 0, line_totals = LINE_TOTALS;
    tw_launch launch = tw_launch_for(chunks, TW_POINT_THREADS);
    TW_LAUNCH(mirror->shop->total_chunks, &launch, TW_ADDRESS(mirror->arena.address), TW_VALUE(line_totals),
              TW_VALUE(lines), TW_VALUE(start), TW_VALUE(chunks));
    tw_totals parts[TW_CHUNKS], totals = {0};
    static_assert(sizeof totals == TW_PASS_TOTALS * sizeof(double), "the device's totals are the host's");
    mirror->status = tw_device_read(mirror->shop->device, parts, mirror->arena.address, (size_t)chunks * sizeof *parts,
                                    &mirror->failure);
    if (mirror->status != TW_OK) return failed_totals;
    for (int64_t i = 0; i < chunks; i++) tw_totals_add(&totals, &parts[i]);
    return totals;
}

static bool is_ready(tw_mirror *mirror) {
    if (mirror->status == TW_OK) mirror->status = tw_mirror_upload(mirror, &mirror->failure);
    return mirror->status == TW_OK;
}

tw_totals tw_mirror_run(tw_mirror *mirror, const tw_pass *pass) {
    if (!is_ready(mirror)) return failed_totals;
    const tw_workshop *shop = mirror->shop;
    tw_pass_record record = describe_pass(mirror, pass);
    int64_t lines = pass->matrix->lines, block_lines = TW_POINT_THREADS / TW_DOT_LANES;
    tw_launch launch = tw_launch_for(tw_round_up(lines, block_lines) * record.pieces * TW_DOT_LANES, TW_POINT_THREADS);
    tw_device_kernel *kernel = pass->kind < TW_PASS_READ         ? shop->run_pass
                               : pass->kind < TW_PASS_SUM_SCALES ? shop->run_totalled_pass
                               : pass->kind < TW_PASS_SUM_BANDS  ? shop->run_survey
                                                                 : shop->run_setup;
    const tw_argument arguments[] = {TW_ADDRESS(mirror->arena.address), TW_VALUE(record), TW_ADDRESS(mirror->b.base),
                                     TW_ADDRESS(mirror->x.base)};
    tw_device_launch(kernel, &launch, arguments, kernel == shop->run_totalled_pass ? 4 : 2);
    return has_totals(pass->kind) && pass->kind != TW_PASS_WRITE ? collect_totals(mirror, lines) : (tw_totals){0};
}

static void sum_bands(tw_mirror *mirror, const tw_stencil *stencil) {
    if (!is_ready(mirror)) return;
    const tw_system *system = mirror->problem->system;
    tw_stencil_record record = describe_stencil(mirror, stencil);
    tw_launch launch = tw_launch_for(tw_stencil_points(stencil), TW_POINT_THREADS);
    for (int first = 0; first < system->band_count; first += TW_BATCH_BANDS) {
        tw_batch batch = tw_batch_from(system, mirror->bands, first, (const int[]){0, 1, 2});
        TW_LAUNCH(mirror->shop->sum_bands, &launch, TW_ADDRESS(mirror->arena.address), TW_VALUE(record),
                  TW_BATCH(batch));
    }
}

static tw_status bring_home(const tw_mirror *mirror, tw_stencil *stencil, tw_pool *pool, tw_error *error) {
    int64_t size = line_size(stencil);
    double *store = tw_pool_take(pool, stencil->lines * size, sizeof *store);
    if (!store) return tw_fail_memory(error);
    for (int64_t line = 0; line < stencil->lines; line++) stencil->line[line] = store + line * size;
    stencil->mirror = NULL;
    return tw_device_read(mirror->shop->device, store, address_of(mirror, describe_stencil(mirror, stencil).entries),
                          (size_t)(stencil->lines * size) * sizeof *store, error);
}

tw_status tw_mirror_fill(tw_mirror *mirror, tw_stencil *stencil, tw_pass filler, double share, tw_pool *pool,
                         tw_error *error) {
    bool is_small = tw_stencil_points(stencil) <= TW_SMALL_STENCIL;
    stencil->line = tw_pool_take(pool, is_small ? stencil->lines : 1, sizeof *stencil->line);
    if (!stencil->line) return tw_fail_memory(error);
    tw_mirror_add_stencil(mirror, stencil);
    filler.matrix = stencil;
    if (filler.kind == TW_PASS_SUM_BANDS)
        sum_bands(mirror, stencil);
    else
        tw_mirror_run(mirror, &filler);
    tw_totals totals = tw_mirror_run(mirror, &(tw_pass){TW_PASS_COMPLETE, .alpha = share, .matrix = stencil});
    memcpy(stencil->strength, totals.sum, sizeof totals.sum);
    TW_TRY(tw_mirror_status(mirror, error));
    return is_small ? bring_home(mirror, stencil, pool, error) : TW_OK;
}

tw_status tw_mirror_status(const tw_mirror *mirror, tw_error *error) {
    return mirror->status == TW_OK ? TW_OK : tw_fail(error, mirror->status, "%s", mirror->failure.message);
}

bool tw_mirror_replay(tw_mirror *mirror, int key) {
    if (!mirror) return false;
    if (mirror->recordings[key])
        tw_recording_replay(mirror->recordings[key]);
    else
        tw_device_record(mirror->shop->device);
    return mirror->recordings[key] != NULL;
}

void tw_mirror_end_recording(tw_mirror *mirror, int key) {
    if (!mirror) return;
    tw_status status = tw_device_end_recording(mirror->shop->device, &mirror->recordings[key], &mirror->failure);
    if (status != TW_OK) mirror->status = status;
    if (mirror->status == TW_OK) tw_recording_replay(mirror->recordings[key]);
}

void tw_mirror_destroy(tw_mirror *mirror) {
    free_recordings(mirror);
    tw_room_free(mirror->shop, &mirror->arena);
    free(mirror->regions);
}
