/* Reads whole files, and replaces a file by writing a temporary one and renaming it. */
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/path.h"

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
    if (status != TW_OK) {
        free(data);
        data = NULL;
    }
    *bytes = data;
    *size = length;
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
    free(replacement->target);
    free(replacement->temporary);
    *replacement = (tw_replacement){0};
}

/* A file that is open only for reading takes only shared locks, so each claimant looks for others. */
tw_claim tw_claim_byte(int file, int64_t byte) {
    struct flock lock = {.l_type = F_RDLCK, .l_start = byte, .l_len = 1};
    struct flock rival = {.l_type = F_WRLCK, .l_start = byte, .l_len = 1};
    if (fcntl(file, F_OFD_SETLK, &lock) != 0 || fcntl(file, F_OFD_GETLK, &rival) != 0) return TW_CLAIM_UNKNOWN;
    if (rival.l_type == F_UNLCK) return TW_CLAIM_ALONE;
    lock.l_type = F_UNLCK;
    fcntl(file, F_OFD_SETLK, &lock);
    return TW_CLAIM_SHARED;
}

bool tw_file_has_name(int file, const char *path) {
    struct stat opened, named;
    return fstat(file, &opened) == 0 && stat(path, &named) == 0 && opened.st_ino == named.st_ino;
}

/* Only root can keep the owner. If the group cannot be kept, its rights must not pass to another. */
void tw_file_copy_mode(int from, int to) {
    static const char access_list[] = "system.posix_acl_access";
    struct stat old;
    if (fstat(from, &old) != 0) return;
    bool has_group = fchown(to, old.st_uid, old.st_gid) == 0 || fchown(to, (uid_t)-1, old.st_gid) == 0;
    char list[4096];
    ssize_t size = fgetxattr(from, access_list, list, sizeof list);
    if (size > 0)
        fsetxattr(to, access_list, list, (size_t)size, 0);
    else
        fremovexattr(to, access_list);
    fchmod(to, old.st_mode & (has_group ? 0777 : 0707));
}

/* Takes the first name that no living process has, so what a killed one left behind is replaced, and never piles up.
 * A name is claimed by one byte of its folder, since a lock on the file itself would collide with HDF5's on NFS. */
static int create_temporary(tw_replacement *replacement, size_t size, unsigned mode) {
    char *temporary = replacement->temporary;
    for (int number = 0;; number++) {
        snprintf(temporary, size, "%s.tw%d.part", replacement->target, number);
        tw_claim claim = tw_claim_byte(replacement->folder, (int64_t)(tw_hash_text(0, tw_path_name(temporary)) >> 33));
        if (claim == TW_CLAIM_SHARED) continue;
        if (claim == TW_CLAIM_ALONE) unlink(temporary);
        int file = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        if (file >= 0 || errno != EEXIST) return file;
    }
}

/* The new file is never open to more users than the old one, even for a moment. */
static FILE *open_temporary(tw_replacement *replacement, size_t size) {
    struct stat found;
    bool exists = stat(replacement->target, &found) == 0 && S_ISREG(found.st_mode);
    int file = create_temporary(replacement, size, exists ? 0600 : 0666);
    if (file < 0) return NULL;
    int old = exists ? open(replacement->target, O_RDONLY | O_CLOEXEC) : -1;
    if (old >= 0) {
        tw_file_copy_mode(old, file);
        close(old);
    }
    FILE *stream = fdopen(file, "wb");
    if (!stream) close(file);
    return stream;
}

tw_status tw_replacement_open(const char *path, tw_replacement *replacement, tw_error *error) {
    tw_path target = tw_path_follow(path);
    size_t size = strlen(target.text) + 32;
    *replacement =
        (tw_replacement){.path = strdup(path), .target = strdup(target.text), .temporary = malloc(size), .folder = -1};
    if (replacement->path && replacement->target && replacement->temporary) {
        replacement->folder = open(tw_path_beside(target.text, ".").text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        replacement->file = open_temporary(replacement, size);
        if (replacement->file) return tw_replacement_reserve(replacement, 1, error);
    }
    tw_error_set(error, "cannot write %s: %s", path, strerror(errno));
    release(replacement);
    return TW_SYSTEM;
}

FILE *tw_replacement_second_stream(const tw_replacement *replacement) {
    int file = fcntl(fileno(replacement->file), F_DUPFD_CLOEXEC, 0);
    FILE *stream = file < 0 ? NULL : fdopen(file, "wb");
    if (!stream && file >= 0) close(file);
    return stream;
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

/* Returns an errno value. The room is found first, so a full disk leaves the old contents whole. */
static int copy_contents(int from, int to) {
    struct stat source, old;
    if (from < 0 || to < 0 || fstat(from, &source) != 0 || fstat(to, &old) != 0) return errno;
    int code = source.st_size > old.st_size ? find_room(to, source.st_size) : 0;
    if (code) return code;
    for (off_t done = 0; done < source.st_size;) {
        ssize_t sent = sendfile(to, from, &done, (size_t)(source.st_size - done));
        if (sent <= 0) return sent ? errno : EIO;
    }
    return ftruncate(to, source.st_size) == 0 && fsync(to) == 0 ? 0 : errno;
}

tw_status tw_file_overwrite(const char *from, const char *to, tw_error *error) {
    int source = open(from, O_RDONLY | O_CLOEXEC);
    int target = source < 0 ? -1 : open(to, O_WRONLY | O_CLOEXEC);
    int code = copy_contents(source, target);
    if (source >= 0) close(source);
    if (target >= 0) close(target);
    return code ? tw_fail(error, TW_SYSTEM, "cannot write %s: %s", to, strerror(code)) : TW_OK;
}

/* A network file system may not show our claim to another computer, which can then take the name. */
static bool still_has_name(const tw_replacement *replacement) {
    return tw_file_has_name(fileno(replacement->file), replacement->temporary);
}

tw_status tw_replacement_flush(tw_replacement *replacement, bool durable, tw_error *error) {
    FILE *file = replacement->file;
    bool written = fflush(file) == 0 && !ferror(file) && (!durable || fsync(fileno(file)) == 0);
    if (written && still_has_name(replacement)) return TW_OK;
    tw_error_set(error, "cannot write %s: %s", replacement->path,
                 written ? "another program removed it before it was complete" : strerror(errno));
    tw_replacement_abandon(replacement);
    return TW_SYSTEM;
}

tw_status tw_replacement_rename(tw_replacement *replacement, bool durable, tw_error *error) {
    bool written = fclose(replacement->file) == 0 && rename(replacement->temporary, replacement->target) == 0;
    if (written && durable) fsync(replacement->folder); /* the new name, on a file system that can */
    if (!written) {
        tw_error_set(error, "cannot write %s: %s", replacement->path, strerror(errno));
        unlink(replacement->temporary);
    }
    release(replacement);
    return written ? TW_OK : TW_SYSTEM;
}

tw_status tw_replacement_commit(tw_replacement *replacement, bool durable, tw_error *error) {
    struct stat old;
    TW_TRY(tw_replacement_flush(replacement, durable, error));
    if (durable || stat(replacement->target, &old) != 0 || old.st_nlink < 2 || !S_ISREG(old.st_mode))
        return tw_replacement_rename(replacement, durable, error);
    tw_status status = tw_file_overwrite(replacement->temporary, replacement->path, error);
    tw_replacement_abandon(replacement);
    return status;
}

void tw_replacement_abandon(tw_replacement *replacement) {
    if (!replacement->file) return;
    bool is_ours = still_has_name(replacement);
    fclose(replacement->file);
    if (is_ours) unlink(replacement->temporary);
    release(replacement);
}
