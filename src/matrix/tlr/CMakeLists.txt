include(Embed)

add_library(tw_tlr STATIC compress.c factor.c file.c kaust.c layout.c order.c product.c units.c product_cpu.c product_device.c)
target_link_libraries(tw_tlr PUBLIC tw_matrix tw_device)
tilewave_embed(tw_tlr tw_tlr_device_source products.cu)

# tlr_kernels(NAME FLAGS...) builds the kernels for one instruction set, as the table tw_tlr_kernels_NAME.
function(tlr_kernels name)
  add_library(tw_tlr_${name} OBJECT kernels.c)
  target_compile_definitions(tw_tlr_${name} PRIVATE TW_KERNELS=tw_tlr_kernels_${name})
  target_compile_options(tw_tlr_${name} PRIVATE -ffp-contract=fast ${ARGN})
  target_link_libraries(tw_tlr_${name} PRIVATE tw_base)
  target_sources(tw_tlr PRIVATE $<TARGET_OBJECTS:tw_tlr_${name}>)
endfunction()

tlr_kernels(baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  tlr_kernels(avx2 -mavx2 -mfma)
  tlr_kernels(avx512 -mavx512f -mfma)
endif()

# For bench/gpu.d/tlr.
add_executable(bench_tlr_gpu EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/bench/tlr_gpu.c)
target_link_libraries(bench_tlr_gpu PRIVATE tw_tlr)
set_target_properties(bench_tlr_gpu PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
