include(OptionalLibrary)

add_library(tw_gp STATIC fit.c matern.c predictions.c process.c sites.c table.c)
target_link_libraries(tw_gp PUBLIC tw_cholesky)
set_source_files_properties(matern.c PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)

tilewave_optional_library(tw_gp GSL HEADER gsl/gsl_sf_bessel.h LIBRARY gsl)
tilewave_optional_library(tw_gp NLOPT HEADER nlopt.h LIBRARY nlopt)
