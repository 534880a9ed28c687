include(OptionalLibrary)

add_library(tw_io STATIC absent.c load.c load_npy.c load_table.c table_cells.c
            names.c output.c output_csv.c output_folder.c records.c slabs.c)
target_link_libraries(tw_io PUBLIC tw_base)

tilewave_optional_library(tw_io NETCDF HEADER netcdf.h LIBRARY netcdf)
tilewave_optional_library(tw_io PNG HEADER png.h LIBRARY png)
tilewave_optional_library(tw_io JPEG HEADER jpeglib.h LIBRARY jpeg)
tilewave_optional_library(tw_io SEGYIO HEADER segyio/segy.h LIBRARY segyio)

if(TW_NETCDF_FOUND)
  target_sources(tw_io PRIVATE load_netcdf.c netcdf_api.c netcdf_layout.c netcdf_resume.c output_netcdf.c)
endif()
if(TW_PNG_FOUND)
  target_sources(tw_io PRIVATE load_png.c)
endif()
if(TW_JPEG_FOUND)
  target_sources(tw_io PRIVATE load_jpeg.c)
endif()
if(TW_SEGYIO_FOUND)
  target_sources(tw_io PRIVATE load_segy.c)
endif()
