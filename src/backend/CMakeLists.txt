# The fixed part of every generated kernel lives in real files, and is embedded as one string.
set(embedded ${PROJECT_SOURCE_DIR}/src/base/half.h ${PROJECT_SOURCE_DIR}/src/ir/philox.h
  ${CMAKE_CURRENT_SOURCE_DIR}/cpu/prelude.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${embedded})
set(bytes "")
foreach(path ${embedded})
  file(READ ${path} digits HEX)
  string(REGEX REPLACE "(..)" "0x\\1," digits "${digits}")
  string(APPEND bytes "${digits}\n")
endforeach()
file(CONFIGURE OUTPUT prelude.c CONTENT "const char tw_kernel_prelude[] = {\n${bytes}0};\n")

add_library(tw_backend STATIC
  reduce.c worker.c
  reference/interpreter.c reference/reference.c
  cpu/cache.c cpu/compile.c cpu/cpu.c cpu/emit.c cpu/plan.c cpu/sweep.c cpu/tiles.c
  ${CMAKE_CURRENT_BINARY_DIR}/prelude.c)
target_link_libraries(tw_backend PUBLIC tw_grid)
