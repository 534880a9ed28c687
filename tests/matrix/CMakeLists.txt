tilewave_test(gemm tw_batch gemm_trial.c)
tilewave_device_test(gemm_gpu tw_batch CUDA_ONLY gemm_trial.c)
tilewave_manual_test(gemm tw_batch)

tilewave_test(tlr_products tw_tlr tlr_example.c NEEDS OPENBLAS LAPACKE)
tilewave_skip_without(tlr_device is_skipped OPENBLAS LAPACKE)
if(NOT is_skipped)
  tilewave_device_test(tlr_device tw_tlr tlr_example.c)
endif()

tilewave_test(cholesky tw_cholesky NEEDS OPENBLAS LAPACKE)
tilewave_manual_test(cholesky tw_cholesky NEEDS OPENBLAS LAPACKE)
