file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(tw_job STATIC ${sources})
target_link_libraries(tw_job PUBLIC tw_sim)
