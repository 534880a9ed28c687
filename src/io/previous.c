/* Keeps an earlier result, as NAME.previous.ENDING, until the work that replaces it has finished.
 *
 * Work that does not finish says so in the lock file. The next run then replaces the unfinished file and goes on
 * keeping the finished one, so a series of failures leaves two files and no more. Without that record every file is
 * taken to be finished, so losing the record can only keep too much. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "io/destination.h"

/* A file's identity stays the same while it grows or is renamed. Its time of creation tells it from a later file that
 * reuses the inode. */
static uint64_t identity_of(const char *path) {
    struct statx found = {0};
    if (statx(AT_FDCWD, path, 0, STATX_INO | STATX_BTIME, &found) != 0) return 0;
    const int64_t facts[] = {(int64_t)found.stx_ino, found.stx_btime.tv_sec, found.stx_btime.tv_nsec};
    return tw_hash(0, facts, sizeof facts);
}

/* A file's stamp changes whenever the file is modified. */
static uint64_t stamp_of(const char *path) {
    struct stat found;
    if (lstat(path, &found) != 0) return 0;
    const int64_t facts[] = {(int64_t)found.st_ino, found.st_size, found.st_mtim.tv_sec, found.st_mtim.tv_nsec};
    return tw_hash(0, facts, sizeof facts);
}

tw_path tw_destination_version(const tw_destination *destination, uint64_t number) {
    const char *file = destination->file;
    const char *ending = tw_path_ending(file);
    int stem = (int)(ending - file);
    if (number == 0) return tw_path_format("%s", file);
    if (number == 1) return tw_path_format("%.*s.previous%s", stem, file, ending);
    return tw_path_format("%.*s.previous%llu%s", stem, file, (unsigned long long)number, ending);
}

static tw_path kept_path(const tw_destination *d) {
    return tw_destination_version(d, d->previous.number);
}

static tw_path companion_of(const tw_destination *d, const char *file) {
    return tw_path_format("%s%s", file, d->companion);
}

static const char *why_kept(const tw_destination *d) {
    return d->why_kept ? d->why_kept : d->set->why_kept;
}

/* A file that is kept for good is left out of the record, so that no later run removes it. */
static void write_record(const tw_destination *d) {
    tw_path path = tw_destination_lock_path(d);
    if (!d->previous.number || why_kept(d)) {
        (void)!(d->lock < 0 ? unlink(path.text) : ftruncate(d->lock, 0));
        return;
    }
    int file = open(path.text, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (file < 0) return;
    (void)!write(file, &d->previous, sizeof d->previous);
    close(file);
}

static void forget(tw_destination *d) {
    d->previous = (tw_previous){0};
    write_record(d);
}

/* Removes the NAME.previous name again, if the file was not replaced after all. */
static void undo_if_not_replaced(tw_destination *d) {
    if (!d->previous.number || !tw_is_same_file(d->file, kept_path(d).text)) return;
    unlink(kept_path(d).text);
    if (d->companion) unlink(companion_of(d, kept_path(d).text).text);
    forget(d);
}

void tw_previous_recall(tw_destination *destination) {
    tw_previous *previous = &destination->previous;
    int file = open(tw_destination_lock_path(destination).text, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (file < 0) return;
    bool is_read = read(file, previous, sizeof *previous) == sizeof *previous;
    close(file);
    if (!is_read || previous->stamp != stamp_of(kept_path(destination).text)) forget(destination);
    undo_if_not_replaced(destination);
}

/* Gives the earlier file its NAME.previous name. A hard link does so with no moment at which the original name is
 * missing, but some file systems have no hard links. */
static bool give_second_name(const char *file, const char *name) {
    return link(file, name) == 0 || (errno != EEXIST && rename(file, name) == 0);
}

static bool is_unfinished(const tw_destination *d) {
    uint64_t identity = identity_of(d->file);
    return identity && (identity == d->previous.unfinished[0] || identity == d->previous.unfinished[1]);
}

static void announce(const tw_destination *d) {
    tw_path kept = kept_path(d);
    if (d->option)
        tw_note(&d->set->notes,
                "warning: this run does not carry on from %s, which is kept as %s until the run has got as far. To "
                "carry on from it, use %s %s",
                d->path, kept.text, d->option, kept.text);
    else if (d->is_streamed)
        tw_note(&d->set->notes, "note: the earlier %s is kept as %s while this run goes on", d->path, kept.text);
}

static tw_status set_aside(tw_destination *d, uint64_t successor, tw_error *error) {
    d->previous = (tw_previous){.number = 1, .stamp = stamp_of(d->file), .unfinished = {successor}};
    while (stamp_of(kept_path(d).text)) d->previous.number++;
    write_record(d);
    tw_path kept = kept_path(d);
    if (!give_second_name(d->file, kept.text)) {
        tw_error_set(error, "cannot keep the earlier %s as %s: %s", d->path, kept.text, strerror(errno));
        forget(d);
        return TW_SYSTEM;
    }
    if (d->companion) give_second_name(companion_of(d, d->file).text, companion_of(d, kept.text).text);
    announce(d);
    return TW_OK;
}

static bool must_set_aside(const tw_destination *d) {
    struct stat found;
    if (d->has_name || stat(d->file, &found) != 0) return false;
    if (found.st_size == 0 && found.st_nlink == 1) return false;
    return why_kept(d) || !is_unfinished(d);
}

static tw_status make_way(tw_destination *d, uint64_t successor, tw_error *error) {
    if (must_set_aside(d)) return set_aside(d, successor, error);
    d->previous.unfinished[1] = identity_of(d->file);
    d->previous.unfinished[0] = successor;
    if (d->previous.number) write_record(d);
    return TW_OK;
}

tw_status tw_destination_commit(tw_destination *destination, tw_replacement *replacement, bool durable,
                                tw_error *error) {
    FILE *removed = destination->discard && !must_set_aside(destination) ? fopen(destination->file, "rbe") : NULL;
    tw_status status = tw_replacement_flush(replacement, durable, error);
    if (status == TW_OK) status = make_way(destination, identity_of(replacement->temporary), error);
    if (status == TW_OK) status = tw_replacement_rename(replacement, durable, error);
    tw_replacement_abandon(replacement);
    if (status == TW_OK) destination->has_name = true;
    if (status == TW_OK && removed) destination->discard(destination, removed);
    if (removed) fclose(removed);
    return status;
}

/* An empty file takes the name, and carries the earlier file's mode over to the next. */
tw_status tw_destination_vacate(tw_destination *destination, tw_error *error) {
    tw_replacement empty;
    if (!tw_destination_is_taken(destination)) return TW_OK;
    TW_TRY(tw_replacement_open(destination->path, &empty, error));
    return tw_destination_commit(destination, &empty, false, error);
}

/* If the earlier file has other hard links, the new contents are copied into it, and it gets its original name back. */
static void remove_previous(tw_destination *d) {
    tw_path kept = kept_path(d);
    struct stat found;
    tw_error why;
    if (stamp_of(kept.text) != d->previous.stamp || stat(kept.text, &found) != 0) return;
    FILE *removed = d->discard ? fopen(kept.text, "rbe") : NULL;
    if (removed) {
        d->discard(d, removed);
        fclose(removed);
    }
    if (d->companion) unlink(companion_of(d, kept.text).text);
    if (found.st_nlink > 1 && tw_file_overwrite(d->file, kept.text, &why) != TW_OK)
        tw_note(&d->set->notes, "warning: the other hard links to %s lack the new result: %s", d->path, why.message);
    else if (found.st_nlink > 1)
        rename(kept.text, d->file);
    unlink(kept.text);
}

void tw_previous_conclude(tw_destination *destination, bool has_finished) {
    tw_destination *d = destination;
    undo_if_not_replaced(d);
    if (!d->previous.number) return;
    bool is_replaced = d->has_name || (has_finished && !is_unfinished(d)); /* perhaps by tw_replacement_commit */
    if (!is_replaced) return;
    if (has_finished && !why_kept(d)) {
        remove_previous(d);
        forget(d);
        return;
    }
    d->previous.unfinished[0] = identity_of(d->file);
    write_record(d);
    if (!d->option)
        tw_note(&d->set->notes, "warning: %s, so the earlier %s is kept as %s",
                why_kept(d) ? why_kept(d) : "this run did not succeed", d->path, kept_path(d).text);
}
