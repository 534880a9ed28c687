add_library(tw_cholesky STATIC array.c compress.c factor.c solve.c update.c)
target_link_libraries(tw_cholesky PUBLIC tw_batch)
