tilewave_test(api tw_run)
tilewave_test(numerics tw_run)
tilewave_test(scheduler tw_run random_model.c)
tilewave_test(random_models tw_run random_model.c)
