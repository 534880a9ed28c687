include(Embed)

add_library(tw_ising STATIC exact.c figures.c files.c ising.c job.c lattice.c statistics.c sweep_cpu.c sweep_device.c)
target_link_libraries(tw_ising PUBLIC tw_io tw_device)
tilewave_embed(tw_ising tw_ising_device_source layout.h words.cu rule.h sweep.cu)

tilewave_simd_kernels(tw_ising POPCOUNT SOURCES kernel.c DEFINITIONS TW_ISING_KERNEL=tw_ising_kernel_<set>)
