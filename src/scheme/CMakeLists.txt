add_library(tw_scheme STATIC
  choices.c differences.c facts.c ghosts.c horner.c implicit.c lower.c methods.c moment.c points.c probe.c scheme.c systems.c
  update.c)
target_link_libraries(tw_scheme PUBLIC tw_lang)
