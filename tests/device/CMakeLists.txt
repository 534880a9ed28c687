include(Embed)

# The mock of a GPU (fibres/fibres.h): two libraries with the real ones' names, in a folder of their own.
set(fibres ${PROJECT_BINARY_DIR}/fibres)
add_library(fibres_cuda SHARED fibres/driver.c fibres/ptx.c fibres/scheduler.c)
add_library(fibres_nvrtc SHARED fibres/compiler.c fibres/rewrite.c)
set_target_properties(fibres_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${fibres})
set_target_properties(fibres_nvrtc PROPERTIES OUTPUT_NAME nvrtc SOVERSION 13 LIBRARY_OUTPUT_DIRECTORY ${fibres})
target_link_libraries(fibres_cuda PRIVATE tw_base)
target_link_libraries(fibres_nvrtc PRIVATE tw_base)
target_compile_definitions(fibres_nvrtc PRIVATE FIBRES_DRIVER="$<TARGET_FILE:fibres_cuda>")
tilewave_embed(fibres_nvrtc fibre_builtins fibres/fibres.h fibres/builtins.hpp)
# These run on stacks that the sanitizers, and a processor's shadow stack, know nothing of.
set_source_files_properties(fibres/ptx.c fibres/scheduler.c PROPERTIES COMPILE_OPTIONS "-fno-sanitize=all;-fcf-protection=none")

add_executable(check_spills check_spills.c)
target_link_libraries(check_spills PRIVATE tw_device)
set_target_properties(check_spills PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_custom_target(fibres DEPENDS fibres_cuda fibres_nvrtc check_spills)

add_library(tw_test_device STATIC chosen_device.c)
target_link_libraries(tw_test_device PUBLIC tw_device)
target_include_directories(tw_test_device PUBLIC ${PROJECT_SOURCE_DIR}/tests)

# tilewave_device_test(NAME LIBRARY [CUDA_ONLY] [MAY_SPILL] [SOURCES...]) builds test_NAME.c, which finds its device through
# device/chosen_device.h, and registers
#   NAME_fibres  on the mock of CUDA;
#   NAME_spills  the real NVRTC on every text that NAME_fibres loaded, for sm_90; skipped without the toolkit;
#   NAME_opencl  on the first OpenCL device, unless CUDA_ONLY.
# By hand:  LD_LIBRARY_PATH=build/fibres build/tests/PART/test_NAME,  or with TILEWAVE_TEST_DEVICE=opencl.
function(tilewave_device_test name library)
  cmake_parse_arguments(PARSE_ARGV 2 arg "CUDA_ONLY;MAY_SPILL" "" "")
  add_executable(test_${name} test_${name}.c ${arg_UNPARSED_ARGUMENTS})
  target_link_libraries(test_${name} PRIVATE ${library} tw_test_device ${CMOCKA})
  add_dependencies(test_${name} fibres)
  set(cache XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/cache)
  set(sources ${CMAKE_CURRENT_BINARY_DIR}/${name}_sources)

  add_test(NAME ${name}_clear COMMAND ${CMAKE_COMMAND} -E rm -rf ${sources})
  set_tests_properties(${name}_clear PROPERTIES FIXTURES_SETUP ${name}_clear)
  add_test(NAME ${name}_fibres COMMAND test_${name})
  set_tests_properties(${name}_fibres PROPERTIES FIXTURES_REQUIRED ${name}_clear FIXTURES_SETUP ${name}_sources
    LABELS cuda ENVIRONMENT "${cache};LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/fibres;FIBRES_SOURCES=${sources}")
  if(NOT TILEWAVE_SANITIZE)
    add_test(NAME ${name}_spills COMMAND check_spills $<$<BOOL:${arg_MAY_SPILL}>:--may-spill> ${sources} COMMAND_EXPAND_LISTS)
    set_tests_properties(${name}_spills PROPERTIES FIXTURES_REQUIRED ${name}_sources SKIP_RETURN_CODE 77)
  endif()
  if(NOT arg_CUDA_ONLY)
    add_test(NAME ${name}_opencl COMMAND test_${name})
    # PoCL and its LLVM keep memory until the process ends.
    set_tests_properties(${name}_opencl PROPERTIES ENVIRONMENT
      "${cache};TILEWAVE_TEST_DEVICE=opencl;ASAN_OPTIONS=detect_leaks=0:use_sigaltstack=0")
  endif()
endfunction()

tilewave_device_test(device tw_device)
tilewave_embed(test_device test_device_kernels kernels.cu)
tilewave_device_test(division tw_backend CUDA_ONLY)
tilewave_embed(test_division test_division_kernel division_check.cu)
# It forces shapes of fused kernel on random models, past the planner's budget of registers.
tilewave_device_test(random_on_device tw_sim CUDA_ONLY MAY_SPILL ../exec/random_model.c)
tilewave_device_test(speculation tw_sim CUDA_ONLY MAY_SPILL ../exec/random_model.c)

# The declarations that stand for a maker's headers are compiled against those headers, where they are installed.
function(check_api name header)
  find_path(TW_${name}_HEADER_DIR ${header} HINTS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES include)
  if(TW_${name}_HEADER_DIR)
    add_executable(check_${name}_api check_${name}_api.c)
    target_include_directories(check_${name}_api SYSTEM PRIVATE ${TW_${name}_HEADER_DIR})
    target_link_libraries(check_${name}_api PRIVATE tw_base)
    add_test(NAME ${name}_api COMMAND check_${name}_api)
  else()
    add_test(NAME ${name}_api COMMAND sh -c "exit 77")
    set_tests_properties(${name}_api PROPERTIES SKIP_RETURN_CODE 77)
  endif()
endfunction()

check_api(cuda nvrtc.h)
check_api(opencl CL/cl.h)
