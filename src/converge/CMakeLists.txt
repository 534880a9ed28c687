add_library(tw_converge STATIC estimate.c figure.c noise.c report.c runs.c)
target_link_libraries(tw_converge PUBLIC tw_run)
