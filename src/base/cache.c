/* The disk cache: finds its folder, checks each entry against a checksum, and removes the oldest entries. */
#include "base/cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash.h"

enum { LARGEST_ENTRY = 1 << 30, LONGEST_NAME = 64, MOST_ENTRIES = 4096, MOST_BYTES = 256 << 20, DAY = 24 * 3600 };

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

bool tw_cache_read(const char *path, char **bytes, size_t *size) {
    struct stat file;
    *bytes = NULL;
    if (lstat(path, &file) != 0 || !S_ISREG(file.st_mode) || file.st_uid != geteuid()) return false;
    if (tw_file_read(path, LARGEST_ENTRY, bytes, size, NULL) != TW_OK) return false;
    if (*size > sizeof(uint64_t)) {
        *size -= sizeof(uint64_t);
        uint64_t checksum = tw_hash(0, *bytes, *size);
        if (!memcmp(*bytes + *size, &checksum, sizeof checksum)) return true;
    }
    free(*bytes);
    *bytes = NULL;
    return false;
}

bool tw_cache_is_sound(const char *path) {
    char *bytes = NULL;
    size_t size = 0;
    bool is_sound = tw_cache_read(path, &bytes, &size);
    free(bytes);
    return is_sound;
}

uint64_t tw_cache_hash_processor(uint64_t hash) {
    static const char *const keys[] = {"model name", "flags", "Features", "CPU part"};
    FILE *file = fopen("/proc/cpuinfo", "re");
    char line[4096];
    while (file && fgets(line, sizeof line, file) && line[0] != '\n')
        for (int i = 0; i < TW_COUNT(keys); i++)
            if (!strncmp(line, keys[i], strlen(keys[i]))) hash = tw_hash_text(hash, line);
    if (file) fclose(file);
    return hash;
}

typedef struct entry {
    struct timespec written;
    off_t bytes;
    const char *name;
} entry;

static int newest_first(const void *a, const void *b) {
    const struct timespec *x = &((const entry *)a)->written, *y = &((const entry *)b)->written;
    return x->tv_sec != y->tv_sec ? (x->tv_sec < y->tv_sec) - (x->tv_sec > y->tv_sec)
                                  : (x->tv_nsec < y->tv_nsec) - (x->tv_nsec > y->tv_nsec);
}

void tw_cache_remove_build_directory(const char *path) {
    DIR *directory = opendir(path);
    if (!directory) return;
    for (const struct dirent *file = readdir(directory); file; file = readdir(directory))
        unlinkat(dirfd(directory), file->d_name, 0);
    closedir(directory);
    rmdir(path);
}

/* Removes a build directory that is over a day old. No compilation takes that long, so its process was killed. */
static void remove_if_deserted(const char *folder, const char *name, const struct stat *file) {
    char path[PATH_MAX + NAME_MAX + 1];
    if (strncmp(name, TW_BUILD_DIRECTORY_PREFIX, strlen(TW_BUILD_DIRECTORY_PREFIX)) != 0 ||
        time(NULL) - file->st_mtime < DAY)
        return;
    snprintf(path, sizeof path, "%s/%s", folder, name);
    tw_cache_remove_build_directory(path);
}

/* A process that has loaded an entry keeps its code when the file is removed. */
void tw_cache_trim(const char *folder) {
    struct dirent **names = NULL;
    int directory = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0) return;
    int count = scandirat(directory, ".", &names, NULL, NULL), files = 0;
    entry *entries = count > 0 ? calloc((size_t)count, sizeof *entries) : NULL;
    for (int i = 0; entries && i < count; i++) {
        struct stat file;
        if (fstatat(directory, names[i]->d_name, &file, AT_SYMLINK_NOFOLLOW) != 0) continue;
        if (S_ISDIR(file.st_mode)) remove_if_deserted(folder, names[i]->d_name, &file);
        if (S_ISREG(file.st_mode)) entries[files++] = (entry){file.st_mtim, file.st_size, names[i]->d_name};
    }
    if (entries) qsort(entries, (size_t)files, sizeof *entries, newest_first);
    for (off_t i = 0, bytes = 0; i < files; i++) {
        bytes += entries[i].bytes;
        if (i >= MOST_ENTRIES || bytes > MOST_BYTES) unlinkat(directory, entries[i].name, 0);
    }
    for (int i = 0; i < count; i++) free(names[i]);
    free(names);
    free(entries);
    close(directory);
}

enum { LONGEST_ENTRY_PATH = PATH_MAX + sizeof(tw_cache_key) + 1 };

tw_cache_key tw_cache_make_key(uint64_t context, const char *text, const char *ending) {
    tw_cache_key name;
    snprintf(name.text, sizeof name.text, "%016llx%016llx.%s", (unsigned long long)tw_hash_text(context, text),
             (unsigned long long)tw_hash_text(~context, text), ending);
    return name;
}

static bool locate(const tw_cache_key *name, char folder[PATH_MAX], char path[LONGEST_ENTRY_PATH]) {
    return tw_cache_folder(folder, NULL) && snprintf(path, LONGEST_ENTRY_PATH, "%s/%s", folder, name->text) > 0;
}

/* An entry is the bytes, and then their hash. */
bool tw_cache_load(const tw_cache_key *name, char **bytes, size_t *size) {
    char folder[PATH_MAX], path[LONGEST_ENTRY_PATH];
    *bytes = NULL;
    return locate(name, folder, path) && tw_cache_read(path, bytes, size);
}

bool tw_cache_load_value(const tw_cache_key *name, void *value, size_t size) {
    char *bytes = NULL;
    size_t stored = 0;
    bool is_known = tw_cache_load(name, &bytes, &stored) && stored == size;
    if (is_known) memcpy(value, bytes, size);
    free(bytes);
    return is_known;
}

void tw_cache_store(const tw_cache_key *name, const void *bytes, size_t size) {
    char folder[PATH_MAX], path[LONGEST_ENTRY_PATH];
    tw_replacement replacement;
    if (!locate(name, folder, path)) return;
    tw_cache_trim(folder);
    unlink(path); /* A faulty entry must not pass on its owner or its mode. */
    if (tw_replacement_open(path, &replacement, NULL) != TW_OK) return;
    uint64_t checksum = tw_hash(0, bytes, size);
    fwrite(bytes, 1, size, replacement.file);
    fwrite(&checksum, sizeof checksum, 1, replacement.file);
    tw_replacement_commit(&replacement, false, NULL);
}
