/* Finds the arrays that a time block uses up, and moves their windows (contraction.h). */
#include "backend/cpu/contraction.h"

#include <stdlib.h>
#include <string.h>

/* What the calls so far have made of a storage. */
enum { UNTOUCHED, LIVE, USED_UP, LASTING };

bool tw_contraction_create(tw_contraction *c, const tw_grid *grid) {
    size_t count = (size_t)grid->program->buffers.count;
    *c = (tw_contraction){.grid = grid, .moved = *grid};
    c->moved.storage = malloc((count + 1) * sizeof *grid->storage);
    c->roles = malloc(count + 1);
    c->arrays = (char **)malloc((count + 1) * sizeof *c->arrays);
    if (c->moved.storage) memcpy(c->moved.storage, grid->storage, count * sizeof *grid->storage);
    return c->moved.storage && c->roles && c->arrays;
}

void tw_contraction_release(tw_contraction *c) {
    free(c->moved.storage);
    free(c->roles);
    free((void *)c->arrays);
}

/* The points that no call defines must be the same in all rows. Dirichlet values along a side need not be. */
static bool has_alike_rows(const tw_contraction *c, int buffer) {
    const tw_program *program = c->grid->program;
    const tw_buffer *form = &program->buffers.items[buffer];
    if (__builtin_popcount(form->traits & TW_VARIES) < program->domain.rank || form->is_streamed) return false;
    TW_EACH (boundary, program->fixed_boundaries) {
        bool meets = boundary->box.hi[TW_STREAM] > c->ring_start && boundary->box.lo[TW_STREAM] < c->end;
        if (meets && program->values.items[boundary->home].form.family == form->family) return false;
    }
    return true;
}

static void follow_call(tw_contraction *c, const tw_instance *item) {
    const tw_task *task = item->call->task;
    TW_EACH (store, task->stores) {
        const tw_access *access = &task->accesses.items[store->access];
        char *role = &c->roles[item->call->storage[store->access]];
        tw_box box = tw_store_part(task, store, item->box);
        bool covers = box.lo[TW_STREAM] <= c->ring_start && box.hi[TW_STREAM] >= c->end;
        if (store->defines && !covers) *role = LASTING;
        if (*role == UNTOUCHED && access->defines && has_alike_rows(c, access->buffer)) *role = LIVE;
    }
    TW_EACH (access, task->accesses) {
        char *role = &c->roles[item->call->storage[access - task->accesses.items]];
        if (*role == UNTOUCHED) *role = LASTING;
        if (*role != LASTING) *role = access->uses_up ? USED_UP : LIVE;
    }
}

void tw_contraction_begin(tw_contraction *c, const tw_tiled_blocks *t, tw_time_block strip, int64_t first,
                          int64_t end) {
    int64_t size = t->size[TW_STREAM], origin = t->first[TW_STREAM];
    c->window = t->longest_lag[TW_STREAM] + t->reach[TW_STREAM];
    c->ring_start = origin + tw_blocks_for(first + c->window - origin, size) * size - c->window;
    c->ring_end = c->ring_start + c->window + tw_blocks_for(tw_max(t->ring * c->window, 1), size) * size;
    c->end = end;
    memset(c->roles, UNTOUCHED, (size_t)c->grid->program->buffers.count);
    for (const tw_instance *item = strip.first; item < strip.end; item++) follow_call(c, item);
}

/* Moves the window that ends at the row `end` to where it lies under a new shift. */
static void shift_to(tw_contraction *c, int64_t shift, int64_t end) {
    for (int storage = 0; storage < c->grid->program->buffers.count; storage++) {
        if (c->roles[storage] != USED_UP) continue;
        const tw_array *whole = &c->grid->storage[storage].array;
        tw_array *moved = &c->moved.storage[storage].array;
        int64_t row_bytes = whole->stride[TW_STREAM] * (int64_t)tw_type_size(whole->type);
        tw_box room = tw_grid_padded_box(c->grid, whole);
        room.lo[TW_STREAM] = end - c->window;
        const void *from = tw_array_at(moved, room.lo);
        moved->data = (char *)whole->data - shift * row_bytes;
        memmove(tw_array_at(moved, room.lo), from, (size_t)(c->window * row_bytes));
    }
    c->shift = shift;
}

void tw_contraction_advance(tw_contraction *c, const tw_tiled_blocks *t, int64_t tile, tw_worker *worker) {
    int64_t start = t->first[TW_STREAM] + tile * t->size[TW_STREAM], end = start + t->size[TW_STREAM];
    if (end > c->end && c->shift)
        shift_to(c, 0, start);
    else if (end <= c->end && end - c->shift > c->ring_end)
        shift_to(c, start - c->window - c->ring_start, start);
    worker->grid = c->shift ? &c->moved : c->grid;
    worker->arrays = c->shift ? c->arrays : NULL;
}
