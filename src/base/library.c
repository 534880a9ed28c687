/* Opens a shared library with dlopen, and looks up its functions by name. */
#include "base/library.h"

#include <dlfcn.h>
#include <string.h>

tw_status tw_library_open(const char *soname, const char *package, const char *const *names, void *table,
                          tw_error *error) {
    void *library = dlopen(soname, RTLD_LAZY | RTLD_LOCAL);
    if (!library) return tw_fail(error, TW_SYSTEM, "this needs the package %s: %s", package, dlerror());
    for (size_t i = 0; names[i]; i++) {
        void *function = dlsym(library, names[i]);
        if (!function) return tw_fail(error, TW_SYSTEM, "%s lacks %s: update %s", soname, names[i], package);
        memcpy((char *)table + i * sizeof function, &function, sizeof function);
    }
    return TW_OK;
}
