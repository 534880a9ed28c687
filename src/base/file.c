#include "base/file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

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
    for (char *slash = strchr(prefix, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = 0;
        mkdir(prefix, mode); /* a failure shows at the last level */
        *slash = '/';
    }
    free(prefix);
    struct stat found;
    if (mkdir(path, mode) == 0 || (errno == EEXIST && stat(path, &found) == 0 && S_ISDIR(found.st_mode))) return TW_OK;
    return tw_fail(error, TW_SYSTEM, "cannot make the folder %s: %s", path, strerror(errno));
}

static void release(tw_replacement *replacement) {
    free(replacement->path);
    free(replacement->temporary);
    *replacement = (tw_replacement){0};
}

tw_status tw_replacement_open(const char *path, tw_replacement *replacement, tw_error *error) {
    unsigned tag = (unsigned)getpid();
    (void)!getrandom(&tag, sizeof tag, 0);
    *replacement = (tw_replacement){.path = strdup(path)};
    if (asprintf(&replacement->temporary, "%s.%08x.part", path, tag) < 0) replacement->temporary = NULL;
    if (replacement->path && replacement->temporary) replacement->file = fopen(replacement->temporary, "wbxe");
    if (replacement->file) return TW_OK;
    tw_error_set(error, "cannot write %s: %s", path, strerror(errno));
    release(replacement);
    return TW_SYSTEM;
}

tw_status tw_replacement_commit(tw_replacement *replacement, bool durable, tw_error *error) {
    FILE *file = replacement->file;
    bool written = fflush(file) == 0 && !ferror(file) && (!durable || fsync(fileno(file)) == 0);
    written = fclose(file) == 0 && written && rename(replacement->temporary, replacement->path) == 0;
    if (!written) {
        tw_error_set(error, "cannot write %s: %s", replacement->path, strerror(errno));
        unlink(replacement->temporary);
    }
    release(replacement);
    return written ? TW_OK : TW_SYSTEM;
}

void tw_replacement_abandon(tw_replacement *replacement) {
    if (!replacement->file) return;
    fclose(replacement->file);
    unlink(replacement->temporary);
    release(replacement);
}
