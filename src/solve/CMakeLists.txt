include(Embed)

# Without the first, a choice between two floating-point values keeps a loop from using SIMD. The second is because
# clang warns of each `omp simd` loop that it leaves scalar, as it does under the sanitizers.
add_compile_options(-fno-trapping-math $<$<C_COMPILER_ID:Clang>:-Wno-pass-failed>)

add_library(tw_solve STATIC
  balance.c basis.c batch.c bottom.c coarsen.c direct.c fourier.c iterate.c kernels.c lines.c multigrid.c passes.c
  problem.c relax.c residual.c separate.c solve.c stencil.c system.c waves.c work.c
  chunks.c transfer.c shared_lines.c
  device/device_direct.c device/device_lines.c device/mirror.c device/product.c device/resident.c device/workshop.c)
target_sources(tw_solve PRIVATE async.c footprint.c route.c window.c)
target_link_libraries(tw_solve PUBLIC tw_ranks tw_device)
tilewave_embed(tw_solve tw_solver_text pass_kinds.h device/records.h device/arrays.cu device/factor.cu device/hybrid.cu
               device/transform.cu device/passes.cu device/setup.cu)
tilewave_embed(tw_solve tw_substitution_text device/substitute.cu)

set(avx512_options -mavx512dq -mprefer-vector-width=512)
tilewave_simd_kernels(tw_solve SUFFIX f32 SOURCES kernels_lanes.c AVX512_OPTIONS ${avx512_options}
  DEFINITIONS TW_REAL=float TW_REAL_BYTES=4 TW_LANES=tw_lanes_<set>_f32)
tilewave_simd_kernels(tw_solve SUFFIX f64 SOURCES kernels_lanes.c kernels_double.c kernels_passes.c
  AVX512_OPTIONS ${avx512_options}
  DEFINITIONS TW_REAL=double TW_REAL_BYTES=8 TW_LANES=tw_lanes_<set>_f64 TW_SINGLE_LANES=tw_lanes_<set>_f32
              TW_KERNELS=tw_kernels_<set> TW_PASSES=tw_passes_<set>)
