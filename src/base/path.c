/* Builds paths and takes them apart. */
#include "base/path.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

tw_path tw_path_format(const char *format, ...) {
    tw_path path;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path.text, sizeof path.text, format, arguments);
    va_end(arguments);
    return path;
}

const char *tw_path_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *tw_path_ending(const char *path) {
    const char *name = tw_path_name(path);
    const char *dot = strrchr(name, '.');
    return dot && dot != name ? dot : name + strlen(name);
}

tw_path tw_path_beside(const char *path, const char *name) {
    return tw_path_format("%.*s%s", (int)(tw_path_name(path) - path), path, name);
}

tw_path tw_path_follow(const char *path) {
    enum { MOST_LINKS = 40 };
    tw_path reached = tw_path_format("%s", path);
    for (int links = 0; links < MOST_LINKS; links++) {
        tw_path target = {""};
        if (readlink(reached.text, target.text, PATH_MAX) < 0) break;
        reached = target.text[0] == '/' ? target : tw_path_beside(reached.text, target.text);
    }
    return reached;
}

bool tw_is_same_file(const char *a, const char *b) {
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}
