file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(tw_exec STATIC ${sources})
target_link_libraries(tw_exec PUBLIC tw_compile tw_solve)
