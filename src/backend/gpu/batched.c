/* Runs several members of a parameter sweep with one launch for each stage. It needs CUDA, where they share an
 * address space.
 *
 * The first member of a group launches for all, with a second engine whose kernels are compiled with BATCHED. That
 * engine's addresses point into a table on the device, the directory. Each row of it holds the number of members,
 * and then the address of one array in each member. */
#include <stdlib.h>

#include "backend/gpu/engine.h"
#include "backend/launch_batch.h"
#include "base/hash.h"

enum { ROW = TW_LAUNCH_BATCH_MOST + 1 };

typedef struct tw_gpu_batched {
    tw_gpu_engine engine;
    tw_grid grid;
    tw_address directory;
    tw_address rows[][ROW]; /* one for each storage, the table and the results */
} tw_gpu_batched;

static int row_count(const tw_grid *grid) {
    return grid->program->buffers.count + 2;
}

static tw_status open_batched(tw_gpu_engine *leader, tw_error *error) {
    size_t rows = (size_t)row_count(leader->grid), row_bytes = ROW * sizeof(tw_address);
    tw_gpu_batched *all = leader->batched = calloc(1, sizeof *all + rows * row_bytes);
    if (!all) return tw_fail_memory(error);
    all->grid = *leader->grid;
    all->grid.storage = calloc(rows, sizeof *all->grid.storage);
    if (!all->grid.storage) return tw_fail_memory(error);
    TW_TRY(tw_device_allocate(leader->device, rows * row_bytes, &all->directory, error));
    for (size_t i = 0; i < rows - 2; i++)
        all->grid.storage[i] =
            (tw_storage){.array = leader->grid->storage[i].array, .address = all->directory + i * row_bytes};
    all->engine = (tw_gpu_engine){.grid = &all->grid,
                                  .options = leader->options,
                                  .device = leader->device,
                                  .table.address = all->directory + (rows - 2) * row_bytes,
                                  .results.address = all->directory + (rows - 1) * row_bytes};
    return tw_gpu_compile(&all->engine, "#define BATCHED\n", error);
}

void tw_gpu_batched_close(tw_gpu_batched *all) {
    if (!all) return;
    free(all->engine.kernels);
    free(all->grid.storage);
    free(all);
}

static tw_address address_in_row(const tw_gpu_engine *member, int row) {
    int arrays = member->grid->program->buffers.count;
    if (row < arrays) return member->grid->storage[row].address;
    return row == arrays ? member->table.address : member->results.address;
}

/* Fills the directory with the members' addresses, and launches the first member's calls for all of them. */
static tw_status launch_for_all(void *const *members, int count, tw_error *error) {
    tw_gpu_engine *leader = members[0];
    if (!leader->batched) TW_TRY(open_batched(leader, error));
    tw_gpu_batched *all = leader->batched;
    int rows = row_count(leader->grid);
    for (int row = 0; row < rows; row++) {
        all->rows[row][0] = (tw_address)count;
        for (int i = 0; i < count; i++) all->rows[row][1 + i] = address_in_row(members[i], row);
    }
    all->engine.members = count;
    tw_device_write(leader->device, all->directory, all->rows, (size_t)rows * sizeof *all->rows);
    return tw_gpu_replay(&all->engine, leader->calls, leader->call_count, error);
}

static tw_status serve(void *const *members, int count, tw_error *error) {
    tw_gpu_engine *leader = members[0];
    if (count > 1)
        TW_TRY(launch_for_all(members, count, error));
    else
        TW_TRY(tw_gpu_replay(leader, leader->calls, leader->call_count, error));
    return tw_device_wait(leader->device, error);
}

tw_status tw_gpu_run_batched(tw_gpu_engine *engine, const tw_call *calls, int count, tw_error *error) {
    uint64_t key = engine->kernels_hash;
    for (const tw_call *call = calls; call < calls + count; call++) {
        key = tw_hash_word(tw_hash_word(key, (uint64_t)call->task->index), call->gather ? call->gather->count : 0);
        key = tw_hash(key, call->storage, (size_t)call->task->accesses.count * sizeof *call->storage);
    }
    engine->calls = calls;
    engine->call_count = count;
    TW_TRY(tw_device_wait(engine->device, error));
    return tw_launch_batch_submit(engine->options->launch_batch, key, engine, serve, error);
}
