add_library(tw_mimo STATIC constellation.c detect.c factor.c rates.c receiver.c search.c simulate.c team.c)
target_link_libraries(tw_mimo PUBLIC tw_chart tw_matrix)

# mimo_kernels(NAME FLAGS...) builds the kernels for one instruction set, as the table tw_mimo_kernels_NAME. They use
# FMA where there is one: the results are symbols, which rounding changes only in a tie.
function(mimo_kernels name)
  add_library(tw_mimo_${name} OBJECT kernels.c)
  target_link_libraries(tw_mimo_${name} PRIVATE tw_base)
  target_compile_definitions(tw_mimo_${name} PRIVATE TW_MIMO_KERNELS=tw_mimo_kernels_${name})
  target_compile_options(tw_mimo_${name} PRIVATE -ffp-contract=fast ${ARGN})
  target_sources(tw_mimo PRIVATE $<TARGET_OBJECTS:tw_mimo_${name}>)
endfunction()

mimo_kernels(baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  mimo_kernels(avx2 -mavx2 -mfma)
  mimo_kernels(avx512 -mavx512f -mprefer-vector-width=512)
endif()
