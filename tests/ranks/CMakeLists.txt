tilewave_ranks_test(exchange tw_ranks 3)
