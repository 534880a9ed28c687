tilewave_test(numerics tw_job)
tilewave_test(session tw_job)
tilewave_test(state tw_sim)
tilewave_ranks_test(ranks tw_job 6 ../exec/random_model.c)
