file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(tw_inspect STATIC ${sources})
target_link_libraries(tw_inspect PUBLIC tw_sim)
