tilewave_test(converge tw_converge)
