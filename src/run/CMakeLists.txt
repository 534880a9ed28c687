add_library(tw_run STATIC
  calendar.c check.c checkpoint.c dataset.c eigen.c execute.c fields.c job.c member.c memory.c model.c queries.c
  report.c sampler.c shelf.c simulation.c stability.c stencils.c step.c systems.c)
target_compile_definitions(tw_run PRIVATE TW_VERSION="${PROJECT_VERSION}")
target_link_libraries(tw_run PUBLIC tw_scheme tw_backend tw_solve tw_io)

# A job on many ranks.
target_sources(tw_run PRIVATE collect.c crews.c desk.c)

# For include/tilewave_session.h.
target_sources(tw_run PRIVATE legs.c mirrors.c stand_ins.c)
target_link_libraries(tw_run PUBLIC tw_matrix)
