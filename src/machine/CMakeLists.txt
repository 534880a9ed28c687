add_library(tw_machine STATIC machine.c peak.c stream.c)
target_link_libraries(tw_machine PUBLIC tw_base)
# The loops being timed are optimised in every build type. Multiply-adds must fuse, and a copy must not become memcpy,
# whose streaming stores would make it incomparable with the other three kernels.
set_source_files_properties(peak.c PROPERTIES COMPILE_OPTIONS "-O2;-ffp-contract=fast")
set_source_files_properties(stream.c PROPERTIES COMPILE_OPTIONS "-O2;-fno-builtin")
