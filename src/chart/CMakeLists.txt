include(OptionalLibrary)

add_library(tw_chart STATIC chart.c)
target_link_libraries(tw_chart PUBLIC tw_io)

tilewave_optional_library(tw_chart PNG HEADER png.h LIBRARY png)
tilewave_optional_library(tw_chart CAIRO HEADER cairo.h LIBRARY cairo PATH_SUFFIXES cairo)
if(TW_CAIRO_FOUND AND TW_PNG_FOUND)
  target_sources(tw_chart PRIVATE axes.c legend.c plot.c series.c)
endif()
