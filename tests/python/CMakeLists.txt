tilewave_test(session tw_run)
