tilewave_test(tridiagonal tw_solve ../example.c ../dense.c)
tilewave_test(tridiagonal_batch tw_solve)
tilewave_ranks_test(shared_lines tw_solve 6 ../example.c)
target_link_options(test_shared_lines PRIVATE LINKER:--wrap=calloc)
