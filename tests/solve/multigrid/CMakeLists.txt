tilewave_test(multigrid tw_solve ../example.c ../dense.c)
