include(Embed)

add_library(tw_backend STATIC
  reduce.c worker.c
  gpu/convoy.c gpu/emit.c gpu/emit_pass.c gpu/gpu.c gpu/launch.c gpu/matrix.c gpu/pass.c gpu/passes.c gpu/print.c gpu/table.c
  gpu/together.c
  shared/depth.c shared/passes.c shared/reductions.c
  reference/interpreter.c reference/reference.c
  cpu/body.c cpu/compile.c cpu/cost.c cpu/cpu.c cpu/emit.c cpu/loops.c cpu/plan.c
  cpu/sweep.c cpu/tiles.c cpu/tuner.c cpu/unroll.c)
target_link_libraries(tw_backend PUBLIC tw_grid tw_device)
tilewave_embed(tw_backend tw_kernel_prelude ../base/half.h cpu/prelude.h)
tilewave_embed(tw_backend tw_gpu_prelude ../base/philox.h gpu/prelude.cu)
tilewave_embed(tw_backend tw_gpu_matrix_kernel gpu/matrix.cu)
