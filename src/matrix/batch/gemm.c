/* The public calls for batched matrix products (GEMM). Each checks its batch, and hands it to the CPU or the GPU. */
#include "base/array.h"
#include "matrix/batch/job.h"

/* Keeps every product of two sizes, and its bytes, inside 64 bits. */
#define LARGEST_SIZE ((int64_t)1 << 28)
#define LARGEST_SPAN 0x1p58

static tw_status check_batch(const tw_gemm_batch *batch, tw_error *error) {
    if ((unsigned)batch->dtype > TW_COMPLEX128)
        return tw_fail(error, TW_INPUT, "a batch must be of float32, float64, complex64 or complex128");
    if ((unsigned)batch->op_a > TW_GEMM_ADJOINT || (unsigned)batch->op_b > TW_GEMM_ADJOINT)
        return tw_fail(error, TW_INPUT, "op_a and op_b must each be plain, transpose or adjoint");
    if (batch->count < 0 || batch->threads < 0)
        return tw_fail(error, TW_INPUT, "a batch's count and threads cannot be negative");
    if (!tw_dtype_is_complex(batch->dtype) && (batch->alpha[1] != 0 || batch->beta[1] != 0))
        return tw_fail(error, TW_INPUT, "the matrices are real, so alpha and beta must be too");
    if (batch->on_device && !batch->gpu) return tw_fail(error, TW_INPUT, "on_device needs a gpu");
    return TW_OK;
}

/* What is wrong with a shape, or null. */
static const char *shape_fault(const tw_gemm_batch *batch, const tw_gemm_shape *s) {
    if (s->m < 0 || s->n < 0 || s->k < 0) return "a size is negative";
    if (s->lda < (batch->op_a == TW_GEMM_PLAIN ? s->m : s->k)) return "lda is less than the rows of A";
    if (s->ldb < (batch->op_b == TW_GEMM_PLAIN ? s->k : s->n)) return "ldb is less than the rows of B";
    if (s->ldc < s->m) return "ldc is less than the rows of C";
    if (tw_max(s->m, tw_max(s->n, s->k)) > LARGEST_SIZE) return "a size is over 2^28";
    return tw_max(s->lda, tw_max(s->ldb, s->ldc)) > 4 * LARGEST_SIZE ? "a leading dimension is over 2^30" : NULL;
}

static tw_status check_items(const tw_gemm_job *job, tw_error *error) {
    for (int64_t i = 0; i < (job->c.items ? job->batch->count : 1); i++) {
        tw_gemm_item item = tw_gemm_job_item(job, i, 0);
        const tw_gemm_shape *s = &job->shapes[job->varying ? i : 0];
        const char *fault = job->varying || i == 0 ? shape_fault(job->batch, s) : NULL;
        if (!fault && s->m && s->n && (!item.c || (item.shape.k && (!item.a || !item.b)))) fault = "a matrix is null";
        if (fault)
            return tw_fail(error, TW_INPUT, "item %ld (m %ld, n %ld, k %ld, lda %ld, ldb %ld, ldc %ld): %s", (long)i,
                           (long)s->m, (long)s->n, (long)s->k, (long)s->lda, (long)s->ldb, (long)s->ldc, fault);
    }
    return TW_OK;
}

/* Results may follow one another, or lie one below another in a taller matrix. */
static tw_status check_strides(const tw_gemm_job *job, tw_error *error) {
    const tw_gemm_shape *s = job->shapes;
    int64_t count = job->batch->count, stride = job->c.stride;
    if (job->a.stride < 0 || job->b.stride < 0 || stride < 0)
        return tw_fail(error, TW_INPUT, "a stride between items cannot be negative");
    if ((double)tw_max(stride, tw_max(job->a.stride, job->b.stride)) * (double)count > LARGEST_SPAN)
        return tw_fail(error, TW_INPUT, "a stride between items reaches beyond any memory");
    if (count == 1 || !s->m || !s->n || stride >= (s->n - 1) * s->ldc + s->m) return TW_OK;
    if (stride >= s->m && (count - 1) * stride + s->m <= s->ldc) return TW_OK;
    return tw_fail(error, TW_INPUT, "with stride_c %ld the results could overlap: each spans %ld elements",
                   (long)stride, (long)((s->n - 1) * s->ldc + s->m));
}

static tw_status perform(const tw_gemm_job *job, bool strided, tw_error *error) {
    TW_TRY(check_batch(job->batch, error));
    if (job->batch->count == 0) return TW_OK;
    if (!job->shapes || (!strided && !(job->a.items && job->b.items && job->c.items)))
        return tw_fail(error, TW_INPUT, "the shape, or an array of pointers, is null");
    TW_TRY(check_items(job, error));
    if (strided) TW_TRY(check_strides(job, error));
    return job->batch->gpu ? tw_gemm_on_gpu(job, error) : tw_gemm_on_cpu(job, tw_gemm_kernels_for_host(0), error);
}

tw_status tw_gemm_strided(const tw_gemm_batch *batch, const tw_gemm_shape *shape, const void *a, int64_t stride_a,
                          const void *b, int64_t stride_b, void *c, int64_t stride_c, tw_error *error) {
    tw_gemm_job job = {batch, shape, false, {NULL, a, stride_a}, {NULL, b, stride_b}, {NULL, c, stride_c}};
    return perform(&job, true, error);
}

tw_status tw_gemm_pointers(const tw_gemm_batch *batch, const tw_gemm_shape *shape, const void *const *a,
                           const void *const *b, void *const *c, tw_error *error) {
    tw_gemm_job job = {batch, shape, false, {.items = a}, {.items = b}, {.items = (const void *const *)c}};
    return perform(&job, false, error);
}

tw_status tw_gemm_varying(const tw_gemm_batch *batch, const tw_gemm_shape *shapes, const void *const *a,
                          const void *const *b, void *const *c, tw_error *error) {
    tw_gemm_job job = {batch, shapes, true, {.items = a}, {.items = b}, {.items = (const void *const *)c}};
    return perform(&job, false, error);
}
