#include "base/keep.h"

#include <unistd.h>

#include "base/cache.h"
#include "base/file.h"
#include "base/hash.h"

enum { LONGEST_PATH = PATH_MAX + sizeof(tw_kept_name) + 1 };

tw_kept_name tw_keep_name(uint64_t context, const char *text, const char *ending) {
    tw_kept_name name;
    snprintf(name.text, sizeof name.text, "%016llx%016llx.%s", (unsigned long long)tw_hash_text(context, text),
             (unsigned long long)tw_hash_text(~context, text), ending);
    return name;
}

static bool locate(const tw_kept_name *name, char folder[PATH_MAX], char path[LONGEST_PATH]) {
    return tw_cache_folder(folder, NULL) && snprintf(path, LONGEST_PATH, "%s/%s", folder, name->text) > 0;
}

/* An entry is the bytes, and then their hash. */
bool tw_keep_read(const tw_kept_name *name, char **bytes, size_t *size) {
    char folder[PATH_MAX], path[LONGEST_PATH];
    *bytes = NULL;
    return locate(name, folder, path) && tw_cache_read(path, bytes, size);
}

void tw_keep_write(const tw_kept_name *name, const void *bytes, size_t size) {
    char folder[PATH_MAX], path[LONGEST_PATH];
    tw_replacement entry;
    if (!locate(name, folder, path)) return;
    tw_cache_trim(folder);
    unlink(path); /* A faulty entry must not pass on its owner or its mode. */
    if (tw_replacement_open(path, &entry, NULL) != TW_OK) return;
    uint64_t checksum = tw_hash(0, bytes, size);
    fwrite(bytes, 1, size, entry.file);
    fwrite(&checksum, sizeof checksum, 1, entry.file);
    tw_replacement_commit(&entry, false, NULL);
}
