include_guard(GLOBAL)

# tilewave_embed(TARGET NAME FILES...)
#
# Gives TARGET the string `const char NAME[]`: the files, one after another. Kernels that are compiled at run time
# live in real files, and are embedded this way.
function(tilewave_embed target name)
  set(bytes "")
  foreach(file ${ARGN})
    get_filename_component(path ${file} ABSOLUTE)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
    file(READ ${path} digits HEX)
    string(REGEX REPLACE "(..)" "'\\\\x\\1'," digits "${digits}")
    string(APPEND bytes "${digits}\n")
  endforeach()
  file(CONFIGURE OUTPUT ${name}.c CONTENT "const char ${name}[] = {\n${bytes}0};\n")
  target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${name}.c)
endfunction()
