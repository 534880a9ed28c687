# Read by cpack. dpkg-shlibdeps sees only what is linked, so this adds the packages of what is opened at run time.
foreach(library ${CPACK_TILEWAVE_OPENED})
  get_filename_component(library ${library} REALPATH)
  string(REGEX REPLACE "^/usr" "*" pattern ${library}) # dpkg may know it under /lib or /usr/lib
  execute_process(COMMAND dpkg-query --search ${pattern} OUTPUT_VARIABLE owner)
  if(NOT owner MATCHES "^([^:]+):")
    message(FATAL_ERROR "No Debian package owns ${library}, so a .deb cannot depend on it")
  endif()
  string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", ${CMAKE_MATCH_1}")
endforeach()
