# libtilewave.so: the parts that the command links, exporting only the functions that include/ declares.
file(GLOB public_headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/*.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${public_headers})

set(exports "")
foreach(header ${public_headers})
  file(READ ${header} text)
  string(REGEX REPLACE "/\\*[^*]*\\*+([^/*][^*]*\\*+)*/" "" text "${text}")
  string(REGEX MATCHALL "tw_[a-z0-9_]+\\(" names "${text}")
  list(APPEND exports ${names})
endforeach()
string(REPLACE "(" "" exports "${exports}")

# A CMake list, with its semicolons, is also the body of a version script.
file(CONFIGURE OUTPUT shared/exports.map CONTENT "{ global: ${exports}; local: *; };\n")
file(CONFIGURE OUTPUT shared/empty.c CONTENT "typedef int every_library_needs_a_source;\n")
list(TRANSFORM exports PREPEND LINKER:--undefined=)

add_library(tilewave_shared SHARED ${PROJECT_BINARY_DIR}/shared/empty.c)
add_library(tilewave::tilewave ALIAS tilewave_shared)
get_target_property(parts tilewave LINK_LIBRARIES)
target_link_libraries(tilewave_shared PRIVATE ${parts})
target_link_options(tilewave_shared PRIVATE ${exports} LINKER:--version-script=${PROJECT_BINARY_DIR}/shared/exports.map
                    $<$<NOT:$<BOOL:${TILEWAVE_SANITIZE}>>:LINKER:--no-undefined>)
target_include_directories(tilewave_shared INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
set_target_properties(tilewave_shared PROPERTIES OUTPUT_NAME tilewave EXPORT_NAME tilewave
                      LINK_DEPENDS ${PROJECT_BINARY_DIR}/shared/exports.map)

# Before 1.0, a minor version may add members to a struct. A wheel cannot hold the links that a version brings.
if(NOT SKBUILD)
  set_target_properties(tilewave_shared PROPERTIES VERSION ${PROJECT_VERSION}
                        SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
endif()
