file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(tw_run STATIC ${sources})
target_compile_definitions(tw_run PRIVATE TW_VERSION="${PROJECT_VERSION}")
target_link_libraries(tw_run PUBLIC tw_scheme tw_backend tw_solve tw_io)
