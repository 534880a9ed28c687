#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/hash.h"

tw_status tw_file_read(const char *path, size_t limit, char **bytes, size_t *size, tw_error *error) {
    FILE *file = fopen(path, "rbe");
    if (!file) return tw_fail(error, TW_INPUT, "cannot read %s: %s", path, strerror(errno));
    char *data = NULL;
    size_t length = 0;
    tw_status status = TW_OK;
    for (size_t capacity = 1 << 16; status == TW_OK; capacity *= 2) { /* a pipe has no size to ask for */
        char *grown = realloc(data, capacity + 1);
        if (!grown) {
            status = tw_fail_memory(error);
            break;
        }
        data = grown;
        length += fread(data + length, 1, capacity - length, file);
        data[length] = 0;
        if (ferror(file)) status = tw_fail(error, TW_INPUT, "cannot read %s: %s", path, strerror(errno));
        if (length > limit) status = tw_fail(error, TW_INPUT, "%s is over the limit of %zu MB", path, limit >> 20);
        if (length < capacity) break;
    }
    fclose(file);
    if (status != TW_OK) free(data), data = NULL;
    *bytes = data, *size = length;
    return status;
}

tw_status tw_folder_create(const char *path, unsigned mode, tw_error *error) {
    char *prefix = strdup(path);
    if (!prefix) return tw_fail_memory(error);
    int above = ENOENT; /* why a parent is missing */
    for (char *slash = strchr(prefix, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = 0;
        if (mkdir(prefix, mode) != 0 && errno != EEXIST && errno != ENOENT) above = errno;
        *slash = '/';
    }
    free(prefix);
    struct stat found;
    if (mkdir(path, mode) == 0 || (errno == EEXIST && stat(path, &found) == 0 && S_ISDIR(found.st_mode))) return TW_OK;
    return tw_fail(error, TW_SYSTEM, "cannot make the folder %s: %s", path, strerror(errno == ENOENT ? above : errno));
}

static void release(tw_replacement *replacement) {
    if (replacement->folder >= 0) close(replacement->folder);
    free(replacement->path);
    free(replacement->temporary);
    *replacement = (tw_replacement){0};
}

typedef enum claim { ALONE, SHARED, UNKNOWN } claim;

/* A name is claimed by a lock on one byte of its folder, which ends with the process however that ends. A lock on the
 * file itself would collide with HDF5's on NFS. A folder takes only shared locks, so each claimant looks for others. */
static claim claim_name(int folder, const char *path) {
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    struct flock lock = {.l_type = F_RDLCK, .l_start = (off_t)(tw_hash_text(0, name) >> 33), .l_len = 1}, rival = lock;
    rival.l_type = F_WRLCK;
    if (fcntl(folder, F_OFD_SETLK, &lock) != 0 || fcntl(folder, F_OFD_GETLK, &rival) != 0) return UNKNOWN;
    if (rival.l_type == F_UNLCK) return ALONE;
    lock.l_type = F_UNLCK;
    fcntl(folder, F_OFD_SETLK, &lock);
    return SHARED;
}

/* Takes the first name that no living process has, so what a killed one left behind is replaced, and never piles up. */
static FILE *open_temporary(int folder, const char *path, char *temporary, size_t size) {
    for (int number = 0;; number++) {
        snprintf(temporary, size, "%s.tw%d.part", path, number);
        claim claimed = claim_name(folder, temporary);
        if (claimed == SHARED) continue;
        if (claimed == ALONE) unlink(temporary);
        FILE *file = fopen(temporary, "wbxe");
        if (file || errno != EEXIST) return file;
    }
}

tw_status tw_replacement_open(const char *path, tw_replacement *replacement, tw_error *error) {
    size_t size = strlen(path) + 32;
    *replacement = (tw_replacement){.path = strdup(path), .temporary = malloc(size), .folder = -1};
    if (replacement->path && replacement->temporary) {
        memcpy(replacement->temporary, path, strlen(path) + 1);
        replacement->folder = open(dirname(replacement->temporary), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        replacement->file = open_temporary(replacement->folder, path, replacement->temporary, size);
        if (replacement->file) return tw_replacement_reserve(replacement, 1, error);
    }
    tw_error_set(error, "cannot write %s: %s", path, strerror(errno));
    release(replacement);
    return TW_SYSTEM;
}

/* Returns an errno value. Only an allocation sees quotas, and only some file systems can make one. */
static int find_room(int file, int64_t bytes) {
    struct statvfs disk;
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && (uint64_t)bytes > limit.rlim_cur) return EFBIG;
    if (fstatvfs(file, &disk) == 0 && disk.f_blocks && disk.f_bfree * disk.f_frsize < (uint64_t)bytes) return ENOSPC;
    if (fallocate(file, FALLOC_FL_KEEP_SIZE, 0, bytes) == 0) return 0;
    return errno == ENOSPC || errno == EDQUOT || errno == EFBIG ? errno : 0;
}

tw_status tw_replacement_reserve(tw_replacement *replacement, int64_t bytes, tw_error *error) {
    int code = find_room(fileno(replacement->file), bytes);
    if (!code) return TW_OK;
    if (bytes > 1)
        tw_error_set(error, "cannot write %s, which needs %.3g MB: %s", replacement->path, 1e-6 * (double)bytes,
                     strerror(code));
    else
        tw_error_set(error, "cannot write %s: %s", replacement->path, strerror(code));
    tw_replacement_abandon(replacement);
    return TW_SYSTEM;
}

/* A network file system may not show our claim to another computer, which can then take the name. */
static bool still_has_name(const tw_replacement *replacement) {
    struct stat opened, named;
    return fstat(fileno(replacement->file), &opened) == 0 && stat(replacement->temporary, &named) == 0 &&
           opened.st_ino == named.st_ino;
}

tw_status tw_replacement_commit(tw_replacement *replacement, bool durable, tw_error *error) {
    FILE *file = replacement->file;
    bool written = fflush(file) == 0 && !ferror(file) && (!durable || fsync(fileno(file)) == 0);
    bool is_ours = still_has_name(replacement);
    written = fclose(file) == 0 && written && is_ours && rename(replacement->temporary, replacement->path) == 0;
    if (written && durable) fsync(replacement->folder); /* the new name, on a file system that can */
    if (!written)
        tw_error_set(error, "cannot write %s: %s", replacement->path,
                     is_ours ? strerror(errno) : "another program removed it before it was complete");
    if (!written && is_ours) unlink(replacement->temporary);
    release(replacement);
    return written ? TW_OK : TW_SYSTEM;
}

void tw_replacement_abandon(tw_replacement *replacement) {
    if (!replacement->file) return;
    bool is_ours = still_has_name(replacement);
    fclose(replacement->file);
    if (is_ours) unlink(replacement->temporary);
    release(replacement);
}
