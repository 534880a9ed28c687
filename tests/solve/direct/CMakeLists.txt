tilewave_test(direct tw_solve ../example.c ../dense.c)
