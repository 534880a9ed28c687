file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(tw_ir STATIC ${sources})
target_link_libraries(tw_ir PUBLIC tw_base)
