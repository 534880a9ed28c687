tilewave_test(random_models tw_sim random_model.c)
