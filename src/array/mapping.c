/* Maps a whole file into memory with mmap. */
#include "array/mapping.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static tw_status map(int file, const char *path, tw_mapping *mapping, tw_error *error) {
    struct stat facts;
    if (fstat(file, &facts) != 0 || !S_ISREG(facts.st_mode))
        return tw_fail(error, TW_INPUT, "%s: it is not a file", path);
    if (facts.st_size == 0) return TW_OK;
    void *bytes = mmap(NULL, (size_t)facts.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    if (bytes == MAP_FAILED) return tw_fail(error, TW_SYSTEM, "cannot map %s: %s", path, strerror(errno));
    *mapping = (tw_mapping){bytes, facts.st_size};
    return TW_OK;
}

tw_status tw_mapping_open(const char *path, tw_mapping *mapping, tw_error *error) {
    *mapping = (tw_mapping){0};
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* or a named pipe would wait for a writer */
    if (file < 0) return tw_fail(error, TW_INPUT, "cannot read %s: %s", path, strerror(errno));
    tw_status status = map(file, path, mapping, error);
    close(file);
    return status;
}

void tw_mapping_close(tw_mapping *mapping) {
    if (mapping->bytes) munmap(mapping->bytes, (size_t)mapping->size);
    *mapping = (tw_mapping){0};
}
