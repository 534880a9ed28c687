add_library(fuzz_targets STATIC arrays.c matrices.c models.c mutate.c targets.c)
target_link_libraries(fuzz_targets PUBLIC tw_job tw_inspect tw_ao tw_gp tw_mdc tw_mimo)
target_compile_definitions(fuzz_targets PUBLIC TESTS="${PROJECT_SOURCE_DIR}/tests/")

get_target_property(found tw_io COMPILE_DEFINITIONS)
if(found MATCHES NETCDF)
  target_sources(fuzz_targets PRIVATE netcdf.c)
  target_compile_definitions(fuzz_targets PUBLIC HAS_NETCDF)
  target_include_directories(fuzz_targets SYSTEM PRIVATE ${TW_NETCDF_INCLUDE_DIR})
  target_link_libraries(fuzz_targets PRIVATE ${TW_NETCDF_LIBRARY})
endif()

tilewave_test(fuzz_targets "fuzz_targets;io_fixtures")

# Only in a build that is instrumented for it, as `make test-fuzz` makes.
if(CMAKE_C_FLAGS MATCHES fuzzer-no-link)
  add_executable(fuzzer fuzzer.c)
  target_link_libraries(fuzzer PRIVATE fuzz_targets)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer LINKER:--wrap=tw_host_memory_bytes,--wrap=tw_cuda_kernel_spills
                      LINKER:--wrap=mmap,--wrap=munmap)
endif()

# The solvers' and products' micro-kernels read no file and need no scheduler, and would be half of the time to build.
if(CMAKE_C_FLAGS MATCHES "fsanitize=(fuzzer|thread)")
  foreach(folder solve matrix/batch)
    get_directory_property(parts DIRECTORY ${PROJECT_SOURCE_DIR}/src/${folder} BUILDSYSTEM_TARGETS)
    list(FILTER parts INCLUDE REGEX "_f(32|64)$")
    foreach(part ${parts})
      target_compile_options(${part} PRIVATE -O0 -g0 -fno-sanitize=all)
    endforeach()
  endforeach()
endif()
