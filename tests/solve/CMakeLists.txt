foreach(name tridiagonal direct iterative multigrid repeated)
  tilewave_test(${name} tw_solve example.c dense.c)
endforeach()
tilewave_test(tridiagonal_batch tw_solve)
target_link_options(test_repeated PRIVATE LINKER:--wrap=calloc)

tilewave_device_test(resident tw_solve example.c dense.c)
add_library(fibres_cublas SHARED fibres_cublas.c)
target_include_directories(fibres_cublas PRIVATE ${PROJECT_SOURCE_DIR}/src)
set_target_properties(fibres_cublas PROPERTIES OUTPUT_NAME cublas SOVERSION 13
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fibres)
add_dependencies(fibres fibres_cublas)

get_target_property(definitions tw_solve COMPILE_DEFINITIONS)
if(definitions MATCHES TW_OPENBLAS_SONAME AND definitions MATCHES TW_FFTW_THREADS_SONAME)
  target_compile_definitions(test_direct PRIVATE HAS_DIRECT)
  target_compile_definitions(test_resident PRIVATE HAS_DIRECT)
endif()
