/* Lays out and allocates a program's arrays on the host, with strides and offsets that spread them over the cache's
 * sets, and gives views of their values. */
#include "grid/grid.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/host.h"

enum { SLACK = 256 };

/* A stride of an odd number of cache lines puts neighbouring rows in different cache sets. */
static int64_t padded(int64_t elements, int64_t line) {
    int64_t lines = (elements + line - 1) / line;
    return (lines >= 8 ? lines | 1 : lines) * line;
}

tw_array tw_grid_layout(const tw_grid *grid, const tw_buffer *buffer) {
    const tw_domain *domain = &grid->program->domain;
    tw_box window = tw_grid_window(grid);
    int64_t line = tw_grid_line(grid), stride = 1;
    tw_array array = {.type = buffer->type, .rank = domain->rank, .shape = {1, 1, 1}};
    for (int axis = domain->rank - 1; axis >= 0; axis--) {
        if (!(buffer->traits >> axis & 1)) continue;
        array.shape[axis] = window.hi[axis] - window.lo[axis];
        array.stride[axis] = stride;
        stride = padded(stride * (array.shape[axis] + 2 * grid->halo[axis] + !domain->periodic[axis]), line);
    }
    return array;
}

/* In double, since a grid that will be refused may overflow 64 bits. */
void tw_grid_measure(const tw_grid *grid, const tw_array *layout, double *before, double *after) {
    double size = (double)tw_type_size(layout->type);
    *before = *after = SLACK;
    for (int axis = 0; axis < layout->rank; axis++) {
        *before += size * (double)layout->stride[axis] * (double)grid->halo[axis];
        *after += size * (double)layout->stride[axis] * (double)(layout->shape[axis] + grid->halo[axis]);
    }
}

int64_t tw_grid_window_offset(const tw_grid *grid, const tw_array *layout) {
    tw_box window = tw_grid_window(grid);
    return window.lo[0] * layout->stride[0] + window.lo[1] * layout->stride[1] + window.lo[2] * layout->stride[2];
}

double tw_grid_bytes(const tw_grid *grid) {
    tw_domain block = tw_grid_domain(grid);
    double bytes = 0, padded_points = 1;
    for (int axis = 0; axis < block.rank; axis++)
        padded_points *= (double)(block.intervals[axis] + 2 * grid->halo[axis]);
    if (padded_points > 0x1p55) return 2 * padded_points;
    TW_EACH (buffer, grid->program->buffers) {
        tw_array array = tw_grid_layout(grid, buffer);
        double before = 0, after = 0;
        tw_grid_measure(grid, &array, &before, &after);
        if (!buffer->external) bytes += before + after;
    }
    return bytes;
}

static size_t rounded_up(size_t bytes, size_t unit) {
    return (bytes + unit - 1) / unit * unit;
}

size_t tw_grid_place(const tw_grid *grid, tw_storage *storage, int64_t index) {
    double before = 0, after = 0;
    tw_grid_measure(grid, &storage->array, &before, &after);
    size_t period = after > TW_HUGE_PAGE ? 65536 : 4096;
    size_t origin = rounded_up((size_t)before, 128) + (size_t)index * (after > TW_HUGE_PAGE ? 21120 : 1152) % period;
    storage->bytes = rounded_up(origin + (size_t)after, 128);
    int64_t skipped = tw_grid_window_offset(grid, &storage->array) * (int64_t)tw_type_size(storage->array.type);
    if (storage->block) storage->array.data = (char *)storage->block + origin - skipped;
    return period;
}

/* Arrays lie one after another in huge pages, even those that are smaller than one. Small pages are scattered, so that
 * some sets of the second cache would overflow while others stood empty. */
static char *open_arena(tw_grid *grid, size_t bytes) {
    grid->arena_bytes = rounded_up(bytes, TW_HUGE_PAGE) + TW_HUGE_PAGE;
    void *arena = mmap(NULL, grid->arena_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (arena == MAP_FAILED) return NULL;
    grid->arena = arena;
    tw_advise_huge_pages(arena, grid->arena_bytes);
    return (char *)arena + -(uintptr_t)arena % TW_HUGE_PAGE;
}

static bool allocate_arrays(tw_grid *grid) {
    enum { LEAST_ARENA = 256 << 10 };
    const tw_program *program = grid->program;
    size_t used = 0;
    for (int b = 0; b < program->buffers.count; b++) {
        if (program->buffers.items[b].external) continue;
        size_t period = tw_grid_place(grid, &grid->storage[b], b);
        used = rounded_up(used, period) + grid->storage[b].bytes;
    }
    bool shares_pages = used >= LEAST_ARENA;
    char *arena = shares_pages ? open_arena(grid, used) : NULL;
    if (shares_pages && !arena) return false;
    used = 0;
    for (int b = 0; b < program->buffers.count; b++) {
        tw_storage *storage = &grid->storage[b];
        if (program->buffers.items[b].external) continue;
        size_t start = rounded_up(used, tw_grid_place(grid, storage, b));
        storage->block = arena ? arena + start : aligned_alloc(128, storage->bytes);
        if (!storage->block) return false;
        if (!arena) memset(storage->block, 0, storage->bytes);
        tw_grid_place(grid, storage, b);
        used = start + storage->bytes;
    }
    return true;
}

tw_status tw_grid_allocate(tw_grid *grid, tw_error *error) {
    const tw_program *program = grid->program;
    grid->storage = calloc((size_t)program->buffers.count + 1, sizeof *grid->storage);
    grid->binding = calloc(2 * (size_t)program->buffers.count + 1, sizeof *grid->binding);
    if (!grid->storage || !grid->binding) return tw_fail_memory(error);
    for (int b = 0; b < program->buffers.count; b++) {
        const tw_buffer *buffer = &program->buffers.items[b];
        grid->binding[b] = b;
        grid->storage[b].array = buffer->external ? *buffer->external : tw_grid_layout(grid, buffer);
    }
    if (!allocate_arrays(grid))
        return tw_fail(error, TW_SYSTEM, "out of memory: this grid needs %.3g GB", tw_grid_bytes(grid) / 1e9);
    return tw_grid_allocate_halo_buffers(grid, error);
}

void tw_grid_release(tw_grid *grid) {
    for (int b = 0; grid->storage && b < grid->program->buffers.count; b++) {
        tw_device_free(grid->device, grid->storage[b].address);
        if (!grid->arena) free(grid->storage[b].block);
    }
    if (grid->arena) munmap(grid->arena, grid->arena_bytes);
    free(grid->storage);
    free(grid->binding);
    free(grid->halo_buffers);
    grid->storage = NULL;
    grid->binding = NULL;
    grid->halo_buffers = NULL;
    grid->arena = NULL;
}

void tw_grid_touch(const tw_grid *grid, const tw_routine *routine, int threads) {
    enum { PAGE = 4096 };
    for (int b = 0; b < grid->program->buffers.count; b++) {
        const tw_storage *storage = &grid->storage[grid->binding[b]];
        volatile char *bytes = storage->block;
        if (!grid->arena || !tw_routine_touches(routine, b)) continue;
#pragma omp parallel for num_threads(threads) schedule(static) if (storage->bytes >= TW_HUGE_PAGE)
        for (size_t at = 0; at < storage->bytes; at += PAGE) __atomic_fetch_or(&bytes[at], 0, __ATOMIC_RELAXED);
    }
}

void tw_grid_rotate(tw_grid *grid, const int *rotation) {
    int count = grid->program->buffers.count, *old = grid->binding + count;
    memcpy(old, grid->binding, (size_t)count * sizeof *old);
    for (int b = 0; b < count; b++) grid->binding[b] = old[rotation[b]];
}

static tw_array view_on_host(const tw_grid *grid, int value, const tw_box *box, bool writes) {
    int storage = grid->binding[grid->program->values.items[value].buffer];
    tw_grid_to_host(grid, storage, writes);
    return tw_grid_part_of(&grid->storage[storage].array, box);
}

tw_array tw_grid_look(const tw_grid *grid, int value, const tw_box *box) {
    return view_on_host(grid, value, box, false);
}

tw_array tw_grid_view(const tw_grid *grid, int value, const tw_box *box) {
    return view_on_host(grid, value, box, true);
}
