tilewave_test(krylov tw_solve)
