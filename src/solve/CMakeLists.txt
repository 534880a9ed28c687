include(Embed)
include(OptionalLibrary)

# Without the first, a choice between two floating-point values keeps a loop from using SIMD. The second is because
# clang warns of each `omp simd` loop that it leaves scalar, as it does under the sanitizers.
add_compile_options(-fno-trapping-math $<$<C_COMPILER_ID:Clang>:-Wno-pass-failed>)

file(GLOB sources CONFIGURE_DEPENDS core/*.c direct/*.c iterative/*.c krylov/*.c lines/*.c multigrid/*.c relax/*.c)
add_library(tw_solve STATIC kernels.c solve.c ${sources})
target_link_libraries(tw_solve PUBLIC tw_ranks tw_device)

# The device's kernels are one text, in which each file may use those before it.
tilewave_embed(tw_solve tw_solver_text core/sums.h core/records.h core/arrays.cu lines/factor.cu lines/hybrid.cu
               direct/transform.cu iterative/operation_kinds.h iterative/pointwise.h iterative/operations.cu
               iterative/setup.cu)
tilewave_embed(tw_solve tw_substitution_text lines/substitute.cu)

# `direct` needs both. LAPACK's prototypes come from liblapacke-dev, and its code from OpenBLAS.
find_path(TW_LAPACK_INCLUDE_DIR lapack.h PATH_SUFFIXES openblas)
if(TW_LAPACK_INCLUDE_DIR)
  target_include_directories(tw_solve SYSTEM PRIVATE ${TW_LAPACK_INCLUDE_DIR})
  tilewave_optional_library(tw_solve OPENBLAS HEADER openblas_config.h LIBRARY openblas PATH_SUFFIXES openblas)
endif()
tilewave_optional_library(tw_solve FFTW_THREADS HEADER fftw3.h LIBRARY fftw3_threads)

# solve_kernels(NAME FLAGS...) builds the kernels for one instruction set, as the table tw_kernels_NAME.
function(solve_kernels name)
  add_library(tw_solve_${name}_f32 OBJECT kernels_lanes.c)
  target_compile_definitions(tw_solve_${name}_f32 PRIVATE TW_REAL=float TW_REAL_BYTES=4 TW_LANES=tw_lanes_${name}_f32)
  add_library(tw_solve_${name}_f64 OBJECT kernels_lanes.c kernels_double.c kernels_passes.c)
  target_compile_definitions(tw_solve_${name}_f64 PRIVATE TW_REAL=double TW_REAL_BYTES=8 TW_LANES=tw_lanes_${name}_f64
                             TW_SINGLE_LANES=tw_lanes_${name}_f32 TW_KERNELS=tw_kernels_${name}
                             TW_PASSES=tw_passes_${name})
  foreach(part tw_solve_${name}_f32 tw_solve_${name}_f64)
    target_link_libraries(${part} PRIVATE tw_base)
    target_compile_options(${part} PRIVATE ${ARGN})
    target_sources(tw_solve PRIVATE $<TARGET_OBJECTS:${part}>)
  endforeach()
endfunction()

solve_kernels(baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  solve_kernels(avx2 -mavx2)
  solve_kernels(avx512 -mavx512f -mavx512dq -mprefer-vector-width=512)
endif()
