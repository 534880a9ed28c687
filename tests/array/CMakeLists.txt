tilewave_test(ndarray io_fixtures)
