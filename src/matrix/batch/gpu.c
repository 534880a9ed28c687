/* Runs a batch on a CUDA device, with the kernel of gemm.cu. Matrices in the host's memory are packed into one
 * buffer without their gaps, so that there is one copy each way. */
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "device/device.h"
#include "matrix/batch/job.h"

extern const char tw_gemm_source[];

enum { THREADS = 256, TILINGS = 3, MOST_BLOCKS = 1 << 30 };

/* The side of a group's tile and of a thread's patch; see gemm.cu. */
static const struct { int tile, patch; } tilings[TILINGS] = {{8, 2}, {16, 2}, {32, 4}};

struct tw_gemm_gpu {
    tw_device *device;
    tw_device_kernel *kernels[TW_COMPLEX128 + 1][TILINGS];
};

/* These two must have the same layout as in gemm.cu. */
typedef struct device_item {
    tw_gemm_shape shape;
    uint64_t a, b, c;
} device_item;

typedef struct device_job {
    device_item first;
    int64_t stride_a, stride_b, stride_c;
    int64_t op_a, op_b, tiles_down, tiles_across, first_group, groups;
    double alpha[2], beta[2];
} device_job;

/* The matrices of a job, packed: every C, then every A and B. */
typedef struct staging {
    char *host;
    tw_address device;
    int64_t result_bytes, bytes;
} staging;

tw_status tw_gemm_gpu_open(int device, tw_gemm_gpu **gpu, tw_error *error) {
    *gpu = calloc(1, sizeof **gpu);
    if (!*gpu) return tw_fail_memory(error);
    tw_status status = tw_device_open(TW_CUDA, device, &(*gpu)->device, error);
    if (status != TW_OK) {
        free(*gpu);
        *gpu = NULL;
    }
    return status;
}

void tw_gemm_gpu_close(tw_gemm_gpu *gpu) {
    if (gpu) tw_device_close(gpu->device);
    free(gpu);
}

tw_device *tw_gemm_gpu_device(const tw_gemm_gpu *gpu) {
    return gpu->device;
}

static tw_status compile(tw_gemm_gpu *gpu, tw_dtype dtype, int tiling, tw_error *error) {
    tw_text text = {0};
    tw_text_add(&text, "#define REAL %s\n#define IS_COMPLEX %d\n#define TILE %d\n#define PATCH %d\n%s",
                dtype == TW_FLOAT32 || dtype == TW_COMPLEX64 ? "float" : "double", tw_dtype_is_complex(dtype),
                tilings[tiling].tile, tilings[tiling].patch, tw_gemm_source);
    tw_module *module = NULL;
    tw_status status = text.failed ? tw_fail_memory(error) : tw_device_compile(gpu->device, text.data, &module, error);
    free(text.data);
    TW_TRY(status);
    return tw_module_kernel(module, "gemm", &gpu->kernels[dtype][tiling], error);
}

static device_item item_at(const tw_gemm_job *job, int64_t index) {
    tw_gemm_item item = tw_gemm_job_item(job, index, (int64_t)tw_dtype_size(job->batch->dtype));
    return (device_item){item.shape, (uintptr_t)item.a, (uintptr_t)item.b, (uintptr_t)item.c};
}

/* `table` is 0 for a strided job in the device's memory. */
static tw_status launch(const tw_gemm_job *job, tw_address table, tw_error *error) {
    const tw_gemm_batch *batch = job->batch;
    int64_t m = 0, n = 0, size = (int64_t)tw_dtype_size(batch->dtype);
    for (int64_t i = 0; i < (job->varying ? batch->count : 1); i++) {
        m = tw_max(m, job->shapes[i].m);
        n = tw_max(n, job->shapes[i].n);
    }
    int tiling = 0;
    while (tiling < TILINGS - 1 && tilings[tiling].tile < tw_max(m, n)) tiling++;
    if (!batch->gpu->kernels[batch->dtype][tiling]) TW_TRY(compile(batch->gpu, batch->dtype, tiling, error));

    int64_t tile = tilings[tiling].tile, side = tile / tilings[tiling].patch, block_groups = THREADS / (side * side);
    device_job j = {.first = item_at(job, 0), .op_a = batch->op_a, .op_b = batch->op_b};
    j.stride_a = job->a.stride * size;
    j.stride_b = job->b.stride * size;
    j.stride_c = job->c.stride * size;
    j.tiles_down = (m + tile - 1) / tile;
    j.tiles_across = (n + tile - 1) / tile;
    j.groups = j.tiles_down * j.tiles_across * batch->count;
    memcpy(j.alpha, batch->alpha, sizeof j.alpha);
    memcpy(j.beta, batch->beta, sizeof j.beta);
    for (; j.first_group < j.groups; j.first_group += MOST_BLOCKS * block_groups) {
        int64_t groups = tw_min(j.groups - j.first_group, MOST_BLOCKS * block_groups);
        tw_launch grid = {.blocks = {tw_blocks_for(groups, block_groups)}, .threads = {THREADS}};
        TW_LAUNCH(batch->gpu->kernels[batch->dtype][tiling], &grid, TW_VALUE(j), TW_ADDRESS(table));
    }
    return tw_device_wait(batch->gpu->device, error);
}

static tw_status launch_table(const tw_gemm_job *job, const device_item *items, tw_error *error) {
    tw_device *device = job->batch->gpu->device;
    size_t bytes = (size_t)job->batch->count * sizeof *items;
    tw_address table = 0;
    TW_TRY(tw_device_allocate(device, bytes, &table, error));
    tw_device_write(device, table, items, bytes);
    tw_status status = launch(job, table, error);
    tw_device_free(device, table);
    return status;
}

static void copy_columns(char *to, int64_t to_step, const char *from, int64_t from_step, int64_t bytes, int64_t count) {
    for (int64_t j = 0; bytes && j < count; j++) memcpy(to + j * to_step, from + j * from_step, (size_t)bytes);
}

/* Appends a matrix to the buffer, or only counts its bytes if the buffer has no memory yet. */
static uint64_t append(staging *p, const void *from, int64_t ld, int64_t rows, int64_t columns, int64_t size) {
    if (p->host && from) copy_columns(p->host + p->bytes, rows * size, from, ld * size, rows * size, columns);
    p->bytes += rows * columns * size;
    return p->device + (uint64_t)(p->bytes - rows * columns * size);
}

static void fill_staging(const tw_gemm_job *job, staging *p, device_item *items) {
    const tw_gemm_batch *batch = job->batch;
    int64_t size = (int64_t)tw_dtype_size(batch->dtype);
    bool reads = batch->beta[0] != 0 || batch->beta[1] != 0;
    bool plain_a = batch->op_a == TW_GEMM_PLAIN, plain_b = batch->op_b == TW_GEMM_PLAIN;
    p->bytes = 0;
    for (int64_t i = 0; i < batch->count; i++) {
        tw_gemm_item item = tw_gemm_job_item(job, i, size);
        tw_gemm_shape s = item.shape;
        s.k = s.m && s.n ? s.k : 0;
        items[i].shape = (tw_gemm_shape){s.m, s.n, s.k, plain_a ? s.m : s.k, plain_b ? s.k : s.n, s.m};
        items[i].c = append(p, reads ? item.c : NULL, s.ldc, s.m, s.n, size);
    }
    p->result_bytes = p->bytes;
    tw_gemm_item previous = {0};
    for (int64_t i = 0; i < batch->count; i++) {
        tw_gemm_item item = tw_gemm_job_item(job, i, size);
        const tw_gemm_shape *s = &items[i].shape;
        bool alike = i > 0 && !job->varying;
        items[i].a = alike && item.a == previous.a
                         ? items[i - 1].a
                         : append(p, item.a, item.shape.lda, s->lda, plain_a ? s->k : s->m, size);
        items[i].b = alike && item.b == previous.b
                         ? items[i - 1].b
                         : append(p, item.b, item.shape.ldb, s->ldb, plain_b ? s->n : s->k, size);
        previous = item;
    }
}

static tw_status exchange(const tw_gemm_job *job, staging *p, device_item *items, tw_error *error) {
    tw_device *device = job->batch->gpu->device;
    int64_t size = (int64_t)tw_dtype_size(job->batch->dtype);
    fill_staging(job, p, items);
    tw_device_write(device, p->device, p->host, (size_t)p->bytes);
    TW_TRY(launch_table(job, items, error));
    TW_TRY(tw_device_read(device, p->host, p->device, (size_t)p->result_bytes, error));
    for (int64_t i = 0; i < job->batch->count; i++) {
        tw_gemm_item item = tw_gemm_job_item(job, i, size);
        int64_t bytes = item.shape.m * size;
        if (!item.c) continue; /* it is empty */
        copy_columns(item.c, item.shape.ldc * size, p->host + (items[i].c - p->device), bytes, bytes, item.shape.n);
    }
    return TW_OK;
}

static tw_status multiply_from_host(const tw_gemm_job *job, device_item *items, tw_error *error) {
    staging p = {0};
    fill_staging(job, &p, items);
    if (!p.result_bytes) return TW_OK;
    TW_TRY(tw_device_allocate(job->batch->gpu->device, (size_t)p.bytes, &p.device, error));
    p.host = calloc((size_t)p.bytes, 1);
    tw_status status = p.host ? exchange(job, &p, items, error) : tw_fail_memory(error);
    free(p.host);
    tw_device_free(job->batch->gpu->device, p.device);
    return status;
}

tw_status tw_gemm_on_gpu(const tw_gemm_job *job, tw_error *error) {
    if (job->batch->on_device && !job->c.items) return launch(job, 0, error);
    device_item *items = calloc((size_t)job->batch->count, sizeof *items);
    if (!items) return tw_fail_memory(error);
    for (int64_t i = 0; job->batch->on_device && i < job->batch->count; i++) items[i] = item_at(job, i);
    tw_status status = job->batch->on_device ? launch_table(job, items, error) : multiply_from_host(job, items, error);
    free(items);
    return status;
}
