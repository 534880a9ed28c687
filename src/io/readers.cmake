# The readers of input files.
target_sources(tw_io PRIVATE load.c load_npy.c load_segy.c load_table.c
               table_cells.c table_columns.c table_layout.c table_lines.c table_rows.c)

tilewave_optional_library(tw_io JPEG HEADER jpeglib.h LIBRARY jpeg)
tilewave_optional_library(tw_io EXIF HEADER libexif/exif-data.h LIBRARY exif)
tilewave_optional_library(tw_io ZIP HEADER zip.h LIBRARY zip)

if(TW_NETCDF_FOUND)
  target_sources(tw_io PRIVATE load_netcdf.c load_netcdf_length.c load_netcdf_values.c load_netcdf_variables.c)
endif()
if(TW_PNG_FOUND)
  target_sources(tw_io PRIVATE load_png.c)
endif()
if(TW_JPEG_FOUND)
  target_sources(tw_io PRIVATE load_jpeg.c)
endif()
if(TW_ZIP_FOUND)
  target_sources(tw_io PRIVATE load_npz.c)
endif()
