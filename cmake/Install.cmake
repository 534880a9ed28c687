# What `cmake --install` and `cpack` deliver.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

install(TARGETS tilewave)
install(TARGETS tilewave_shared EXPORT tilewave INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES ${public_headers} TYPE INCLUDE)
install(DIRECTORY docs/ TYPE DOC)
install(FILES LICENSE TYPE DOC RENAME copyright)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tilewave)
write_basic_package_version_file(tilewave-config-version.cmake COMPATIBILITY SameMinorVersion)
install(EXPORT tilewave NAMESPACE tilewave:: FILE tilewave-config.cmake DESTINATION ${package_folder})
install(FILES ${PROJECT_BINARY_DIR}/tilewave-config-version.cmake DESTINATION ${package_folder})

# Its paths are relative to the file itself, so that --prefix may differ from the one that was configured.
file(RELATIVE_PATH pkgconfig_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/install/tilewave.pc.in tilewave.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/tilewave.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

set(from_help ${PROJECT_SOURCE_DIR}/cmake/install/from-help.sh)
add_custom_command(OUTPUT tilewave.1 tilewave.bash DEPENDS tilewave ${from_help} VERBATIM
                   COMMAND sh ${from_help} $<TARGET_FILE:tilewave> tilewave.1 tilewave.bash)
add_custom_target(manual ALL DEPENDS tilewave.1 tilewave.bash)
install(FILES ${PROJECT_BINARY_DIR}/tilewave.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${PROJECT_BINARY_DIR}/tilewave.bash RENAME tilewave
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Tilewave project")
set(CPACK_PACKAGE_VENDOR "The Tilewave project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "partial differential equations from a short text file")
set(CPACK_PACKAGE_DESCRIPTION "The tilewave command, with its shared library and headers.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "gcc | c-compiler, libc6-dev") # kernels are compiled at run time
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "ffmpeg, fonts-dejavu-core")
set(CPACK_PROJECT_CONFIG_FILE ${PROJECT_SOURCE_DIR}/cmake/install/OpenedLibraries.cmake)
get_cmake_property(variables CACHE_VARIABLES)
foreach(variable ${variables})
  if(variable MATCHES "^TW_(.+)_LIBRARY$")
    if(${variable} AND TILEWAVE_WITH_${CMAKE_MATCH_1})
      list(APPEND CPACK_TILEWAVE_OPENED ${${variable}})
    endif()
  endif()
endforeach()
include(CPack)
