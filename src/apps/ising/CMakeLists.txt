include(Embed)

add_library(tw_ising STATIC exact.c figures.c files.c ising.c job.c lattice.c statistics.c sweep_cpu.c sweep_device.c)
target_link_libraries(tw_ising PUBLIC tw_chart tw_device)
tilewave_embed(tw_ising tw_ising_device_source layout.h words.cu rule.h sweep.cu)

# ising_kernel(NAME FLAGS...) builds the kernel for one instruction set, as tw_ising_kernel_NAME.
function(ising_kernel name)
  add_library(tw_ising_${name} OBJECT kernel.c)
  target_link_libraries(tw_ising_${name} PRIVATE tw_base)
  target_compile_definitions(tw_ising_${name} PRIVATE TW_ISING_KERNEL=tw_ising_kernel_${name})
  target_compile_options(tw_ising_${name} PRIVATE ${ARGN})
  target_sources(tw_ising PRIVATE $<TARGET_OBJECTS:tw_ising_${name}>)
endfunction()

ising_kernel(baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  ising_kernel(avx2 -mavx2)
  ising_kernel(avx512 -mavx512f)
  ising_kernel(popcount -mavx512f -mavx512vpopcntdq)
endif()
