tilewave_test(ndarray tw_matrix ../io/scratch.c)
tilewave_test(blas tw_matrix)
