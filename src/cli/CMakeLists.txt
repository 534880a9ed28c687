add_executable(tilewave
  flags.c main.c outputs.c progress.c results.c signals.c tool.c words.c
  ao.c bench.c cholesky.c devices.c examples.c gemm.c gp.c inspect.c ising.c mdc.c mimo.c plan.c run.c tlr.c)
target_link_libraries(tilewave PRIVATE
  tw_export tw_planner tw_machine tw_ising tw_tlr tw_cholesky tw_ao tw_mdc tw_gp tw_mimo)
set_target_properties(tilewave PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
include(Gallery)
