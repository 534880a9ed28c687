/* The part of cuBLAS that `direct` uses, so that the build needs no CUDA headers. Each function returns 0 on success.
 */
#ifndef TW_SOLVE_DIRECT_CUBLAS_API_H
#define TW_SOLVE_DIRECT_CUBLAS_API_H

int cublasCreate_v2(void **handle);
int cublasDestroy_v2(void *handle);
int cublasSetStream_v2(void *handle, void *stream);

/* C = alpha operation(A) operation(B) + beta C, by columns. An operation is 0 for none, and 1 to transpose. */
int cublasDgemmStridedBatched(void *handle, int operation_a, int operation_b, int m, int n, int k, const double *alpha,
                              const double *a, int a_pitch, long long a_step, const double *b, int b_pitch,
                              long long b_step, const double *beta, double *c, int c_pitch, long long c_step,
                              int batch);

#endif
