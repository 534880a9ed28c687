tilewave_test(random_models tw_run random_model.c)
