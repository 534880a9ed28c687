add_library(tw_lang STATIC
  builtins.c declarations.c expression.c files.c lexer.c parser.c settings.c statements.c walls.c)
target_link_libraries(tw_lang PUBLIC tw_ir)
