# The readers of input files.
target_sources(tw_io PRIVATE load.c load_npy.c load_table.c table_cells.c table_columns.c)

tilewave_optional_library(tw_io JPEG HEADER jpeglib.h LIBRARY jpeg)

if(TW_NETCDF_FOUND)
  target_sources(tw_io PRIVATE load_netcdf.c)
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
