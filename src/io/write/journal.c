/* Writes and reads the journal, which says where each frame of a result file lies. */
#include "io/write/journal.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"

enum { FORMAT_VERSION = 2, FOLLOWS = 0 };

typedef struct header {
    char magic[8];
    uint64_t version, identity;
} header;

typedef struct entry {
    int64_t offset; /* in the result, or FOLLOWS if the values come next in the journal */
    uint64_t checksum;
} entry;

static header header_for(uint64_t identity) {
    return (header){{'T', 'W', 'F', 'R', 'A', 'M', 'E', '\n'}, FORMAT_VERSION, identity};
}

static char *path_beside(const char *result_path) {
    char *path = NULL;
    return asprintf(&path, "%s" TW_JOURNAL_SUFFIX, result_path) < 0 ? NULL : path;
}

tw_status tw_journal_create(tw_journal *journal, const char *result_path, int result, uint64_t identity,
                            tw_error *error) {
    *journal = (tw_journal){.path = path_beside(result_path), .result = result};
    if (!journal->path) return tw_fail_memory(error);
    if (result < 0) return TW_OK;
    journal->found = malloc(TW_SLAB_BYTES);
    if (!journal->found) return tw_fail_memory(error);
    TW_TRY(tw_replacement_open(journal->path, &journal->replacement, error));
    tw_file_copy_mode(result, fileno(journal->replacement.file)); /* It may hold some of the result's values. */
    journal->file = tw_replacement_second_stream(&journal->replacement);
    if (!journal->file) return tw_fail(error, TW_SYSTEM, "cannot write %s: %s", journal->path, strerror(errno));
    fwrite((header[]){header_for(identity)}, sizeof(header), 1, journal->file);
    return TW_OK;
}

void tw_journal_add_frame(tw_journal *journal, double time) {
    if (journal->file) fwrite(&time, sizeof time, 1, journal->file);
}

static int64_t size_of(int file) {
    struct stat found;
    return fstat(file, &found) == 0 ? found.st_size : 0;
}

static bool read_at(int file, int64_t offset, const tw_slab *slab, void *values) {
    return pread(file, values, slab->bytes, offset) == (ssize_t)slab->bytes;
}

void tw_journal_begin_slab(tw_journal *journal) {
    if (journal->file) journal->result_size = size_of(journal->result);
}

/* A slab is the start of a chunk, which has the size of the field's first slab. HDF5 puts a new chunk at the end of the
 * file, unless it is small enough for a gap. So look there, and keep a copy of what is not found. */
void tw_journal_end_slab(tw_journal *journal, const tw_slab *slab, const void *values) {
    if (!journal->file) return;
    tw_slab chunk = tw_slabs_of(slab->field);
    tw_slab_next(&chunk);
    int64_t offset = size_of(journal->result) - (int64_t)chunk.bytes;
    bool is_there = offset >= journal->result_size && read_at(journal->result, offset, slab, journal->found) &&
                    memcmp(journal->found, values, slab->bytes) == 0;
    entry place = {is_there ? offset : FOLLOWS, tw_hash(0, values, slab->bytes)};
    fwrite(&place, sizeof place, 1, journal->file);
    if (place.offset == FOLLOWS) fwrite(values, slab->bytes, 1, journal->file);
}

int tw_journal_flush(tw_journal *journal, bool durable) {
    if (!journal->file) return 0;
    if (fflush(journal->file) != 0) return errno;
    if (ferror(journal->file)) return EIO;
    return !durable || (fsync(journal->result) == 0 && fsync(fileno(journal->file)) == 0) ? 0 : errno;
}

tw_status tw_journal_publish(tw_journal *journal, tw_error *error) {
    if (journal->file) return tw_replacement_commit(&journal->replacement, true, error);
    unlink(journal->path);
    return TW_OK;
}

/* Another run may have taken the name since. */
void tw_journal_remove(const tw_journal *journal) {
    if (journal->file && tw_file_has_name(fileno(journal->file), journal->path)) unlink(journal->path);
}

void tw_journal_release(tw_journal *journal) {
    if (journal->file) fclose(journal->file);
    tw_replacement_abandon(&journal->replacement);
    free(journal->path);
    free(journal->found);
    *journal = (tw_journal){0};
}

FILE *tw_journal_open(const char *result_path, uint64_t *identity) {
    char *path = path_beside(result_path);
    FILE *journal = path ? fopen(path, "rbe") : NULL;
    free(path);
    if (!journal) return NULL;
    header found = {0};
    bool is_read = fread(&found, sizeof found, 1, journal) == 1;
    *identity = found.identity;
    if (is_read && memcmp(found.magic, header_for(0).magic, sizeof found.magic) == 0 && found.version <= FORMAT_VERSION)
        return journal;
    fclose(journal);
    return NULL;
}

void tw_journal_rewind(FILE *journal) {
    fseeko(journal, sizeof(header), SEEK_SET);
}

bool tw_journal_get_frame(FILE *journal, double *time) {
    return fread(time, sizeof *time, 1, journal) == 1;
}

bool tw_journal_get_slab(FILE *journal, int result, const tw_slab *slab, void *values) {
    entry place;
    if (fread(&place, sizeof place, 1, journal) != 1) return false;
    bool is_read = place.offset == FOLLOWS ? fread(values, slab->bytes, 1, journal) == 1
                                           : read_at(result, place.offset, slab, values);
    return is_read && tw_hash(0, values, slab->bytes) == place.checksum;
}
