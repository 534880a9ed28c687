/* Preloaded, it kills the process just before its KILL_AT'th change to a .nc file or to the name of any file. With
 * KILL_AFTER_RENAME, the count starts at the first rename, which is when a result takes its name. */
#include <dlfcn.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ORIGINAL(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

static bool has_renamed;

static void count(void) {
    static long changes;
    const char *fatal = getenv("KILL_AT");
    if (!has_renamed && getenv("KILL_AFTER_RENAME")) return;
    if (fatal && ++changes == strtol(fatal, NULL, 10)) raise(SIGKILL);
}

static void count_if_result(int file) {
    char link[32], path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    if (readlink(link, path, sizeof path - 1) > 0 && strstr(path, ".nc")) count();
}

ssize_t pwrite(int file, const void *data, size_t size, off_t offset) {
    count_if_result(file);
    return ORIGINAL(pwrite)(file, data, size, offset);
}

ssize_t pwrite64(int file, const void *data, size_t size, off64_t offset) {
    return pwrite(file, data, size, offset);
}

int fsync(int file) {
    count_if_result(file);
    return ORIGINAL(fsync)(file);
}

int rename(const char *from, const char *to) {
    count();
    has_renamed = true;
    return ORIGINAL(rename)(from, to);
}
