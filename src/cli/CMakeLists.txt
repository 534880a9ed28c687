add_executable(tilewave bench.c flags.c inspect.c main.c progress.c run.c)
target_link_libraries(tilewave PRIVATE tw_run tw_machine)
set_target_properties(tilewave PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
