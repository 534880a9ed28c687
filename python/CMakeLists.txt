# The package is its sources, the shared library, and the headers from which it reads the library's types.
if(SKBUILD)
  install(TARGETS tilewave_shared LIBRARY DESTINATION tilewave)
  install(FILES ${public_headers} DESTINATION tilewave/include)
  install(TARGETS tilewave RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR})
  return()
endif()

# The same from links, so that PYTHONPATH=build/python imports it with no install.
set(package ${CMAKE_CURRENT_BINARY_DIR}/tilewave)
file(GLOB sources CONFIGURE_DEPENDS tilewave/*.py tilewave/py.typed)
file(REMOVE_RECURSE ${package})
file(MAKE_DIRECTORY ${package})
foreach(path ${sources} ${PROJECT_SOURCE_DIR}/include ${PROJECT_BINARY_DIR}/libtilewave.so)
  get_filename_component(name ${path} NAME)
  file(CREATE_LINK ${path} ${package}/${name} SYMBOLIC)
endforeach()
