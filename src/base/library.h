/* Heavy libraries are opened when first used, so that they do not slow the start of other runs. */
#ifndef TW_BASE_LIBRARY_H
#define TW_BASE_LIBRARY_H

#include "base/error.h"

/* For a list macro such as  #define FUNCTIONS(F) F(nc_open) F(nc_close):
 *     struct { FUNCTIONS(TW_FUNCTION_POINTER) } table;
 *     static const char *const names[] = {FUNCTIONS(TW_FUNCTION_NAME) NULL};
 *     tw_library_open(soname, "libnetcdf-dev", names, &table, error); */
#define TW_FUNCTION_POINTER(name) __typeof__(name) *(name);
#define TW_FUNCTION_NAME(name) #name,

/* Fills `table`, a struct of one function pointer a name. A failure names the package. The library stays loaded. */
tw_status tw_library_open(const char *soname, const char *package, const char *const *names, void *table,
                          tw_error *error);

#endif
