file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(tw_compile STATIC ${sources})
target_compile_definitions(tw_compile PRIVATE TW_VERSION="${PROJECT_VERSION}")
target_link_libraries(tw_compile PUBLIC tw_scheme tw_backend tw_io)
