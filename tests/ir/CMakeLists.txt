tilewave_test(passes tw_scheme compilation.c)
tilewave_test(verify tw_scheme compilation.c)
tilewave_test(tables tw_scheme)
