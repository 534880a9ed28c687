file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(tw_base STATIC ${sources})
target_include_directories(tw_base PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(tw_base PUBLIC OpenMP::OpenMP_C m ${CMAKE_DL_LIBS})
