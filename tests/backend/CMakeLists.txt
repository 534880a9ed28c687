tilewave_test(scheduler tw_run ../exec/random_model.c)
tilewave_test(sharing tw_run ../exec/random_model.c)
tilewave_test(tuner tw_run)
