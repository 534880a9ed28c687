file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(tw_sim STATIC ${sources})
target_link_libraries(tw_sim PUBLIC tw_exec)
