tilewave_test(planner tw_planner)
tilewave_ranks_test(plan_on_ranks "tw_planner;tw_sim" 4)
