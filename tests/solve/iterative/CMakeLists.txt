tilewave_test(iterative tw_solve ../example.c ../dense.c)
tilewave_ranks_test(iterative_ranks tw_solve 6 ../example.c ../dense.c)
target_link_options(test_iterative_ranks PRIVATE LINKER:--wrap=calloc,--wrap=tw_jacobi_sweep)
