# src/ranks on its own, so that tests/cli/test_launchers.py can build it cheaply with another MPI.
cmake_minimum_required(VERSION 3.18)
project(join LANGUAGES C)

set(root ${PROJECT_SOURCE_DIR}/../..)
list(APPEND CMAKE_MODULE_PATH ${root}/cmake)
add_compile_definitions(_GNU_SOURCE)
add_compile_options(-fopenmp)

set(base cgroup.c error.c host.c library.c)
list(TRANSFORM base PREPEND ${root}/src/base/)
add_library(tw_base STATIC ${base})
target_include_directories(tw_base PUBLIC ${root}/include ${root}/src)
target_link_libraries(tw_base PUBLIC -fopenmp m ${CMAKE_DL_LIBS})
add_subdirectory(${root}/src/ranks ranks)

add_executable(join join.c)
target_link_libraries(join PRIVATE tw_ranks)
