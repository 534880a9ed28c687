add_library(io_fixtures STATIC example_run.c scratch.c)
target_link_libraries(io_fixtures PUBLIC tw_io ${CMOCKA})
target_include_directories(io_fixtures PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_compile_definitions(io_fixtures PUBLIC SAMPLES="${CMAKE_CURRENT_SOURCE_DIR}/samples/")

tilewave_test(load_npy io_fixtures)
tilewave_test(load_segy io_fixtures)
tilewave_test(load_table io_fixtures)
tilewave_test(output_plain io_fixtures)
tilewave_test(parts io_fixtures)
target_link_libraries(test_parts PRIVATE tw_run)

# Compiled here with no library defined, the stubs take the place of the real formats.
tilewave_test(absent_libraries io_fixtures ${PROJECT_SOURCE_DIR}/src/io/absent.c)

tilewave_test(load_picture io_fixtures NEEDS PNG JPEG)
tilewave_test(movie io_fixtures NEEDS CAIRO PNG FFMPEG)
tilewave_test(netcdf io_fixtures NEEDS NETCDF)
if(TARGET test_netcdf)
  target_include_directories(test_netcdf SYSTEM PRIVATE ${TW_NETCDF_INCLUDE_DIR})
  target_link_libraries(test_netcdf PRIVATE ${TW_NETCDF_LIBRARY})
endif()
