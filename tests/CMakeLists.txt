find_library(CMOCKA cmocka)
if(NOT CMOCKA)
  message(STATUS "No unit tests: they need libcmocka-dev")
  return()
endif()

# tilewave_test(NAME LIBRARY [SOURCES...]) builds and registers test_NAME.c.
function(tilewave_test name library)
  add_executable(test_${name} test_${name}.c ${ARGN})
  target_link_libraries(test_${name} PRIVATE ${library} ${CMOCKA})
  target_include_directories(test_${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  add_test(NAME ${name} COMMAND test_${name})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/cache)
endfunction()

# tilewave_ranks_test(NAME LIBRARY RANKS [SOURCES...]) does the same, and runs it on that many ranks.
function(tilewave_ranks_test name library ranks)
  add_executable(test_${name} test_${name}.c ${ARGN})
  target_link_libraries(test_${name} PRIVATE ${library} ${CMOCKA})
  target_include_directories(test_${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  add_test(NAME ${name} COMMAND ${PROJECT_SOURCE_DIR}/tests/mpirun -n ${ranks} $<TARGET_FILE:test_${name}>)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/cache TIMEOUT 300
                                         LABELS ranks)
endfunction()

foreach(part io device ranks solve machine engine plan ising tlr gp python fuzz threads)
  add_subdirectory(${part})
endforeach()
