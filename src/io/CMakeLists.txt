include(OptionalLibrary)

add_library(tw_io STATIC absent.c destination.c names.c npy.c output.c output_csv.c output_folder.c output_pvd.c
            output_segy.c previous.c provenance.c records.c slabs.c vti.c)
target_link_libraries(tw_io PUBLIC tw_base)

tilewave_optional_library(tw_io NETCDF HEADER netcdf.h LIBRARY netcdf)
tilewave_optional_library(tw_io PNG HEADER png.h LIBRARY png)
tilewave_optional_library(tw_io CAIRO HEADER cairo.h LIBRARY cairo PATH_SUFFIXES cairo)

include(readers.cmake)

if(TW_NETCDF_FOUND)
  target_sources(tw_io PRIVATE journal.c netcdf_api.c netcdf_layout.c netcdf_resume.c output_netcdf.c)
endif()
if(TW_CAIRO_FOUND)
  target_sources(tw_io PRIVATE figure/canvas.c figure/colours.c figure/draw.c figure/figure.c figure/layout.c
                 figure/shrink.c figure/ticks.c encoder.c output_movie.c)
endif()
if(TW_CAIRO_FOUND AND TW_PNG_FOUND)
  target_sources(tw_io PRIVATE output_png.c)
endif()
