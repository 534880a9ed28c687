add_executable(race EXCLUDE_FROM_ALL race.c)
target_link_libraries(race PRIVATE OpenMP::OpenMP_C)
