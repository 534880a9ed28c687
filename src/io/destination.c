/* Decides whether a path may be written, and reserves it. */
#include "io/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/provenance.h"

typedef struct tw_protected {
    struct tw_protected *next;
    tw_inode inode;
    char path[];
} tw_protected;

static tw_inode inode_of(const char *path) {
    struct stat found;
    return stat(path, &found) == 0 ? (tw_inode){found.st_dev, found.st_ino} : (tw_inode){0};
}

static bool is_same_inode(tw_inode a, tw_inode b) {
    return a.number && a.number == b.number && a.device == b.device;
}

static bool is_same_destination(const tw_destination *a, const tw_destination *b) {
    return is_same_inode(a->inode, b->inode) ||
           (is_same_inode(a->folder, b->folder) && strcmp(tw_path_name(a->file), tw_path_name(b->file)) == 0);
}

tw_status tw_destinations_create(const tw_notes *notes, tw_destinations **destinations, tw_error *error) {
    tw_destinations *set = *destinations = calloc(1, sizeof *set);
    if (!set) return tw_fail_memory(error);
    if (notes) set->notes = *notes;
    set->last = &set->first;
    return TW_OK;
}

static tw_status spare_input(const tw_destination *d, const tw_protected *input, tw_error *error) {
    if (!is_same_inode(d->inode, input->inode)) return TW_OK;
    return tw_fail(error, TW_INPUT, "writing %s would overwrite an input, %s: choose another name", d->path,
                   input->path);
}

tw_status tw_destinations_protect(tw_destinations *destinations, const char *input, tw_error *error) {
    size_t size = strlen(input) + 1;
    tw_protected *added = malloc(sizeof *added + size);
    if (!added) return tw_fail_memory(error);
    added->next = destinations->inputs;
    added->inode = inode_of(input);
    memcpy(added->path, input, size);
    destinations->inputs = added;
    for (const tw_destination *d = destinations->first; d; d = d->next) TW_TRY(spare_input(d, added, error));
    return TW_OK;
}

tw_path tw_destination_lock_path(const tw_destination *destination) {
    const char *name = tw_path_name(destination->file);
    return tw_path_beside(destination->file, tw_path_format("%s%s.tw.lock", *name ? "." : "", name).text);
}

static tw_status refuse_shared(const tw_destination *d, tw_error *error) {
    return tw_fail(error, TW_SYSTEM,
                   "%s is in use: another run is writing it. Wait for that run to end, or choose another name",
                   d->path);
}

/* Locks a separate lock file, because the result itself gets replaced and HDF5 locks it too. The lock ends with the
 * process, however that ends. If the file system has no locks, or the lock file cannot be made, the work goes on
 * without one. */
static tw_status lock_name(tw_destination *d, tw_error *error) {
    tw_path path = tw_destination_lock_path(d);
    while (true) {
        int lock = open(path.text, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
        if (lock < 0 && errno == EACCES) lock = open(path.text, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
        if (lock < 0) return TW_OK;
        if (flock(lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
            close(lock);
            return refuse_shared(d, error);
        }
        if (tw_file_has_name(lock, path.text)) {
            d->lock = lock;
            return TW_OK;
        }
        close(lock); /* Its last holder removed it in the meantime. */
    }
}

/* Each hard link to a file has a lock file of its own, so the file itself is locked too. */
static tw_status lock_hard_links(tw_destination *d, const struct stat *found, tw_error *error) {
    if (found->st_nlink < 2) return TW_OK;
    d->hard_link_lock = open(d->file, O_RDONLY | O_CLOEXEC);
    return tw_claim_byte(d->hard_link_lock, 0) == TW_CLAIM_SHARED ? refuse_shared(d, error) : TW_OK;
}

static tw_status check_writable(tw_destination *d, tw_error *error) {
    struct stat found;
    if (stat(d->path, &found) == 0) {
        if (!S_ISREG(found.st_mode))
            return tw_fail(error, TW_INPUT, "cannot write %s: it is a folder or a device, and not a plain file",
                           d->path);
        if (access(d->path, W_OK) != 0)
            return tw_fail(error, TW_SYSTEM, "cannot write %s: %s", d->path, strerror(errno));
        TW_TRY(lock_hard_links(d, &found, error));
    } else if (errno != ENOENT) {
        return tw_fail(error, TW_SYSTEM, "cannot write %s: %s", d->path, strerror(errno));
    }
    tw_replacement trial;
    TW_TRY(tw_replacement_open(d->path, &trial, error));
    tw_replacement_abandon(&trial);
    return TW_OK;
}

static tw_status enter(tw_destinations *set, const char *path, tw_destination **made, tw_error *error) {
    tw_destination *d = *made = calloc(1, sizeof *d);
    if (!d) return tw_fail_memory(error);
    *set->last = d;
    set->last = &d->next;
    d->set = set;
    d->lock = d->hard_link_lock = -1;
    d->path = strdup(path);
    d->file = strdup(tw_path_follow(path).text);
    if (!d->path || !d->file) return tw_fail_memory(error);
    d->inode = inode_of(d->file);
    d->folder = inode_of(tw_path_beside(d->file, ".").text);
    for (const tw_protected *input = set->inputs; input; input = input->next) TW_TRY(spare_input(d, input, error));
    for (const tw_destination *other = set->first; other != d; other = other->next)
        if (is_same_destination(d, other))
            return tw_fail(error, TW_INPUT, "%s and %s are the same file, which cannot be written twice", other->path,
                           path);
    return TW_OK;
}

tw_status tw_destination_open(tw_destinations *set, const char *path, tw_naming naming, tw_destination **made,
                              tw_error *error) {
    TW_TRY(enter(set, path, made, error));
    TW_TRY(lock_name(*made, error));
    tw_previous_recall(*made);
    TW_TRY(check_writable(*made, error));
    if (naming == TW_NAMED_BY_USER || !tw_destination_is_taken(*made) || tw_is_own_file(path)) return TW_OK;
    return tw_refuse_foreign(path, error);
}

tw_status tw_destination_open_folder(tw_destinations *set, const char *path, tw_error *error) {
    tw_destination *folder = NULL;
    TW_TRY(enter(set, path, &folder, error));
    return lock_name(folder, error);
}

/* A file in the folder may be a symbolic link to one outside it, which another run may be writing. */
tw_status tw_destination_open_member(tw_destinations *set, const char *path, tw_destination **made, tw_error *error) {
    TW_TRY(enter(set, path, made, error));
    if (strcmp(path, (*made)->file) != 0) TW_TRY(lock_name(*made, error));
    tw_previous_recall(*made);
    return check_writable(*made, error);
}

bool tw_destination_is_taken(const tw_destination *destination) {
    struct stat found;
    return stat(destination->file, &found) == 0 && found.st_size > 0;
}

tw_status tw_refuse_foreign(const char *path, tw_error *error) {
    return tw_fail(error, TW_INPUT,
                   "%s is in the way, and Tilewave did not write it. Move it, or choose another name with --out", path);
}

tw_status tw_destinations_add(tw_destinations *destinations, const char *path, tw_naming naming, tw_error *error) {
    tw_status status = TW_OK;
    /* Looking into a result needs NetCDF's library, which serves one thread at a time. */
#pragma omp critical(tw_files)
    status = tw_destination_open(destinations, path, naming, &(tw_destination *){NULL}, error);
    return status;
}

/* Removes the lock file while it is still locked, unless it holds a record of unfinished work for the next run. */
static void release(tw_destination *d) {
    if (d->lock >= 0) {
        struct stat found;
        if (fstat(d->lock, &found) == 0 && found.st_size == 0) unlink(tw_destination_lock_path(d).text);
        flock(d->lock, LOCK_UN); /* A child that was forked meanwhile shares the lock. */
        close(d->lock);
    }
    if (d->hard_link_lock >= 0) close(d->hard_link_lock);
    free(d->path);
    free(d->file);
    free(d);
}

void tw_destinations_close(tw_destinations *destinations, bool has_finished) {
    if (!destinations) return;
    for (tw_destination *d = destinations->first; d; d = d->next) tw_previous_conclude(d, has_finished);
    for (tw_destination *d = destinations->first, *next; d; d = next) {
        next = d->next;
        release(d);
    }
    for (tw_protected *input = destinations->inputs, *next; input; input = next) {
        next = input->next;
        free(input);
    }
    free(destinations);
}
