/* The arrays lie one after another in large mappings, whose pages the system supplies as the steps first write them. */
#include "gradient/memory.h"

#include <math.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

#include "base/host.h"
#include "exec/execute.h"

enum { CHUNK_BYTES = 64 << 20, LEAST_STAGGERED = 64 << 10 };

static tw_storage blank_storage(const tw_tape_memory *memory) {
    const tw_grid *grid = &memory->exec->grid;
    return (tw_storage){.array = tw_grid_layout(grid, &grid->program->buffers.items[memory->program->first_spare])};
}

static void unmap_chunks(tw_tape_memory *memory) {
    for (int64_t i = 0; i < memory->chunk_count; i++) munmap(memory->chunks[i], memory->chunk_bytes + TW_HUGE_PAGE);
    memory->chunk_count = 0;
    memory->touched = 0;
}

tw_status tw_tape_attach(tw_tape_memory *memory, tw_executor *exec, const tw_adjoint_program *program,
                         tw_error *error) {
    memory->exec = exec;
    memory->program = program;
    if (!program->spare_count) return TW_OK;
    tw_storage first = blank_storage(memory);
    size_t period = tw_grid_place(&exec->grid, &first, 0);
    memory->staggers = first.bytes >= LEAST_STAGGERED;
    size_t pitch = memory->staggers ? (first.bytes / period + 2) * period : first.bytes;
    if (pitch != memory->pitch) unmap_chunks(memory);
    memory->pitch = pitch;
    memory->chunk_bytes = (CHUNK_BYTES / pitch + 1) * pitch;
    memory->lent = malloc((size_t)program->spare_count * sizeof *memory->lent);
    return memory->lent ? TW_OK : tw_fail_memory(error);
}

/* A storage says which side of a device has its latest values, so that comes back with it. */
static void take_back(tw_tape_memory *memory) {
    for (int i = 0; i < memory->lent_count; i++) {
        tw_storage *spare = &memory->exec->grid.storage[memory->program->first_spare + i];
        memory->arrays[memory->lent[i]] = (tw_tape_array_record){*spare, -1};
        *spare = (tw_storage){0};
    }
    memory->lent_count = 0;
}

void tw_tape_detach(tw_tape_memory *memory) {
    if (!memory->exec) return;
    take_back(memory);
    for (int64_t i = 0; i < memory->count; i++)
        tw_device_free(memory->exec->grid.device, memory->arrays[i].storage.address);
    free(memory->lent);
    memory->lent = NULL;
    memory->count = 0;
    memory->exec = NULL;
}

void tw_tape_release(tw_tape_memory *memory) {
    tw_tape_detach(memory);
    unmap_chunks(memory);
    free((void *)memory->chunks);
    free(memory->arrays);
    *memory = (tw_tape_memory){0};
}

static bool add_chunk(tw_tape_memory *memory) {
    char **chunks = (char **)realloc((void *)memory->chunks, ((size_t)memory->chunk_count + 1) * sizeof *chunks);
    if (!chunks) return false;
    memory->chunks = chunks;
    void *chunk =
        mmap(NULL, memory->chunk_bytes + TW_HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (chunk == MAP_FAILED) return false;
    tw_advise_huge_pages(chunk, memory->chunk_bytes + TW_HUGE_PAGE);
    chunks[memory->chunk_count++] = chunk;
    return true;
}

static bool make_room(tw_tape_memory *memory, int64_t chunk) {
    if (chunk == memory->chunk_count && !add_chunk(memory)) return false;
    if (memory->count < memory->capacity) return true;
    int64_t capacity = 2 * memory->capacity + 64;
    tw_tape_array_record *arrays = realloc(memory->arrays, (size_t)capacity * sizeof *arrays);
    if (!arrays) return false;
    memory->arrays = arrays;
    memory->capacity = capacity;
    return true;
}

static tw_status add_array(tw_tape_memory *memory, tw_error *error) {
    const tw_grid *grid = &memory->exec->grid;
    int64_t number = memory->count, per_chunk = (int64_t)(memory->chunk_bytes / memory->pitch);
    tw_storage storage = blank_storage(memory);
    tw_error why = {"out of memory"};
    bool has_room = make_room(memory, number / per_chunk);
    if (has_room && grid->device)
        has_room = tw_device_allocate(grid->device, tw_grid_device_bytes(grid, &storage.array), &storage.address,
                                      &why) == TW_OK;
    if (!has_room)
        return tw_fail(error, TW_SYSTEM, "%s, with %.3g GB kept for the backward run: allow it less memory",
                       why.message, (double)number * (double)memory->pitch / 1e9);
    char *chunk = memory->chunks[number / per_chunk];
    storage.block = chunk + -(uintptr_t)chunk % TW_HUGE_PAGE + (size_t)(number % per_chunk) * memory->pitch;
    tw_grid_place(grid, &storage, memory->staggers ? number : 0);
    memory->arrays[memory->count++] = (tw_tape_array_record){storage, -1};
    memory->touched = tw_max(memory->touched, memory->count);
    return TW_OK;
}

int64_t tw_tape_arrays_at_hand(const tw_tape_memory *memory) {
    return memory->touched;
}

static double thread_seconds(void) {
    struct timespec now = {0};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* The chunk that is tried stays, for the arrays that come next. */
double tw_tape_seconds_an_array(tw_tape_memory *memory) {
    enum { PAGE = 4096 };
    if (memory->seconds_a_byte == 0 && add_chunk(memory)) {
        volatile char *chunk = memory->chunks[memory->chunk_count - 1];
        double began = thread_seconds();
        for (size_t at = 0; at < CHUNK_BYTES; at += PAGE) chunk[at] = 0;
        memory->seconds_a_byte = (thread_seconds() - began) / CHUNK_BYTES;
    }
    /* The first pages are often ones that were freed a moment ago, and come sooner than gigabytes of them would. */
    return fmax(memory->seconds_a_byte, 1 / 2.5e9) * (double)memory->pitch;
}

tw_status tw_tape_bind(tw_tape_memory *memory, int64_t first, int count, tw_error *error) {
    tw_grid *grid = &memory->exec->grid;
    const tw_adjoint_program *program = memory->program;
    if (first >= 0 && memory->lent_count + count > program->spare_count) {
        TW_TRY(tw_flush(memory->exec, error));
        take_back(memory);
    }
    while (first >= 0 && memory->count < first + count) TW_TRY(add_array(memory, error));
    for (int i = 0; i < count; i++) {
        int buffer = grid->program->values.items[program->tape.items[i]].buffer;
        grid->binding[buffer] = buffer;
        if (first < 0) continue;
        tw_tape_array_record *array = &memory->arrays[first + i];
        if (array->spare < 0) {
            array->spare = program->first_spare + memory->lent_count;
            memory->lent[memory->lent_count++] = first + i;
            grid->storage[array->spare] = array->storage;
        }
        grid->binding[buffer] = array->spare;
    }
    return TW_OK;
}
