add_library(tw_ir STATIC
  angles.c arithmetic.c buffers.c builder.c calculus.c exponentials.c formula.c functions.c graph.c hoist.c
  interval.c logarithms.c merge.c ops.c patches.c program.c stage.c)
target_link_libraries(tw_ir PUBLIC tw_base)
