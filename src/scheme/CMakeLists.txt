file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(tw_scheme STATIC ${sources})
target_link_libraries(tw_scheme PUBLIC tw_lang)
