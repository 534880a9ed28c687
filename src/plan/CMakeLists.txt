add_library(tw_planner STATIC cluster.c ipu.c split.c)
target_link_libraries(tw_planner PUBLIC tw_exec tw_ranks)
