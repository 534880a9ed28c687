tilewave_test(numerics tw_run)
tilewave_test(session tw_run)
tilewave_ranks_test(ranks tw_run 6 ../exec/random_model.c)
