tilewave_test(machine tw_machine)
