#include "backend/cpu/cache.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash.h"

enum { LARGEST_ENTRY = 1 << 30, LONGEST_NAME = 64 };

bool tw_cache_folder(char path[PATH_MAX], tw_error *why_not) {
    const char *root = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    bool has_root = root && root[0] == '/'; /* the XDG specification says to ignore a relative one */
    if (!has_root && !home) return tw_fail(why_not, false, "neither XDG_CACHE_HOME nor HOME is set");
    if (snprintf(path, PATH_MAX, "%s%s/tilewave", has_root ? root : home, has_root ? "" : "/.cache") >=
        PATH_MAX - LONGEST_NAME)
        return tw_fail(why_not, false, "the cache's path is too long");
    if (tw_folder_create(path, 0700, why_not) != TW_OK) return false;
    struct stat folder;
    struct statvfs volume;
    if (stat(path, &folder) != 0 || statvfs(path, &volume) != 0 || access(path, W_OK) != 0)
        return tw_fail(why_not, false, "cannot write to %s: %s", path, strerror(errno));
    if (folder.st_uid != geteuid() || folder.st_mode & (S_IWGRP | S_IWOTH))
        return tw_fail(why_not, false, "another user can write to %s", path);
    return volume.f_flag & ST_NOEXEC ? tw_fail(why_not, false, "programs cannot run from %s", path) : true;
}

tw_status tw_cache_seal(const char *path, tw_error *error) {
    char *bytes = NULL;
    size_t size = 0;
    if (tw_file_read(path, LARGEST_ENTRY, &bytes, &size, error) != TW_OK) return TW_SYSTEM;
    uint64_t checksum = tw_hash(0, bytes, size);
    free(bytes);
    FILE *file = fopen(path, "abe");
    bool written = file && fwrite(&checksum, sizeof checksum, 1, file) == 1;
    if ((file && fclose(file) != 0) || !written)
        return tw_fail(error, TW_SYSTEM, "cannot write %s: %s", path, strerror(errno));
    return TW_OK;
}

bool tw_cache_is_sound(const char *path) {
    char *bytes = NULL;
    size_t size = 0;
    uint64_t checksum = 0;
    if (tw_file_read(path, LARGEST_ENTRY, &bytes, &size, NULL) != TW_OK) return false;
    if (size >= sizeof checksum) checksum = tw_hash(0, bytes, size - sizeof checksum);
    bool sound = size > sizeof checksum && !memcmp(bytes + size - sizeof checksum, &checksum, sizeof checksum);
    free(bytes);
    return sound;
}
