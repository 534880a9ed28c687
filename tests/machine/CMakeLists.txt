tilewave_test(machine tw_machine)
tilewave_test(cgroup tw_base)
