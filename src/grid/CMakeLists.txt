add_library(tw_grid STATIC grid.c mirror.c)
target_link_libraries(tw_grid PUBLIC tw_ir tw_device tw_ranks)
