add_library(tw_base STATIC array.c cache.c cgroup.c error.c file.c host.c keep.c library.c openblas.c suggest.c table.c text.c unit.c)
target_include_directories(tw_base PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(tw_base PUBLIC OpenMP::OpenMP_C m ${CMAKE_DL_LIBS})
