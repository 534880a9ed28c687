include(Embed)

add_library(tw_tlr STATIC compress.c factor.c file.c kaust.c layout.c order.c product.c units.c product_cpu.c product_device.c)
target_link_libraries(tw_tlr PUBLIC tw_io tw_device)
tilewave_embed(tw_tlr tw_tlr_device_source products.cu)

tilewave_simd_kernels(tw_tlr SOURCES kernels.c DEFINITIONS TW_KERNELS=tw_tlr_kernels_<set>
  OPTIONS -ffp-contract=fast AVX2_OPTIONS -mfma AVX512_OPTIONS -mfma)

# For bench/gpu.d/tlr.
add_executable(bench_tlr_gpu EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/bench/tlr_gpu.c)
target_link_libraries(bench_tlr_gpu PRIVATE tw_tlr)
set_target_properties(bench_tlr_gpu PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
