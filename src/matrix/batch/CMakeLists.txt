include(Embed)

add_library(tw_batch STATIC cpu.c gemm.c gpu.c kernels.c pack.c)
target_link_libraries(tw_batch PUBLIC tw_matrix tw_device)
tilewave_embed(tw_batch tw_gemm_source gemm.cu)

# batch_kernels(NAME FLAGS...) builds the micro-kernels for one instruction set. They are unrolled by hand, so -O3 would
# only add compile time; and they want every multiplication fused with its addition.
function(batch_kernels name)
  foreach(type "f32;float;4" "f64;double;8")
    list(POP_FRONT type suffix real bytes)
    set(part tw_batch_${name}_${suffix})
    add_library(${part} OBJECT products.c)
    target_compile_definitions(${part} PRIVATE TW_REAL=${real} TW_REAL_BYTES=${bytes} TW_PRODUCTS=tw_products_${name}_${suffix})
    target_compile_options(${part} PRIVATE $<$<CONFIG:Release>:-O2> -ffp-contract=fast ${ARGN})
    target_link_libraries(${part} PRIVATE tw_base)
    target_sources(tw_batch PRIVATE $<TARGET_OBJECTS:${part}>)
  endforeach()
endfunction()

batch_kernels(baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  batch_kernels(avx2 -mavx2 -mfma)
  batch_kernels(avx512 -mavx512f -mavx512vl -mfma)
endif()

add_executable(bench_gemm_gpu EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/bench/gemm_gpu.c)
target_link_libraries(bench_gemm_gpu PRIVATE tw_batch)
set_target_properties(bench_gemm_gpu PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
