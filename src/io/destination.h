/* The rule for every file that Tilewave writes for a user; docs/outputs.md states it. destination.c decides whether a
 * path may be written, previous.c keeps the file that was there until the work has finished, and base/file.c writes. */
#ifndef TW_IO_DESTINATION_H
#define TW_IO_DESTINATION_H

#include <sys/types.h>

#include "base/file.h"
#include "base/path.h"
#include "tilewave_files.h"

/* Identifies a file, or its folder if the file does not exist yet. It is zero if neither exists. */
typedef struct tw_inode {
    dev_t device;
    ino_t number;
} tw_inode;

/* What an unfinished run leaves in the lock file for the next. Files are known by hashes of their inodes and times. */
typedef struct tw_previous {
    uint64_t number;        /* in the name of the earlier result; 0 if none is kept */
    uint64_t stamp;         /* of that file, which is removed only if it has not changed */
    uint64_t unfinished[2]; /* the files that have taken its name since: the last, and the one before */
} tw_previous;

typedef struct tw_destination {
    struct tw_destination *next;
    const tw_destinations *set;
    char *path; /* as the user gave it */
    char *file; /* with links followed */
    tw_inode inode, folder;
    int lock, hard_link_lock; /* descriptors, or -1 */
    tw_previous previous;
    bool has_name; /* the file there is this work's own, so it is simply replaced */

    /* Whoever writes the file may set these before the first commit. */
    bool is_streamed;      /* it takes its name long before the work ends, so a note says where the earlier file is */
    const char *why_kept;  /* if it is not null, the earlier file is kept even when the work finishes */
    const char *option;    /* the option that can take the earlier file, for messages */
    const char *companion; /* the suffix of a file that belongs with it */
    void (*discard)(const struct tw_destination *destination, FILE *removed); /* removes the files that it lists */
} tw_destination;

struct tw_destinations {
    tw_notes notes;
    tw_destination *first, **last;
    struct tw_protected *inputs;
    const char *why_kept; /* as for one destination, but for all */
};

/* As tw_destinations_add. The set owns the result. */
tw_status tw_destination_open(tw_destinations *set, const char *path, tw_naming naming, tw_destination **made,
                              tw_error *error);

/* Reserves a folder that exists, and then each file in it, which needs no lock of its own. */
tw_status tw_destination_open_folder(tw_destinations *set, const char *path, tw_error *error);
tw_status tw_destination_open_member(tw_destinations *set, const char *path, tw_destination **made, tw_error *error);

/* Whether there is a file with anything in it. */
bool tw_destination_is_taken(const tw_destination *destination);

/* The refusal to replace a file that Tilewave did not write. */
tw_status tw_refuse_foreign(const char *path, tw_error *error);

/* The hidden file beside a destination that is locked while it is reserved, and that holds its tw_previous. */
tw_path tw_destination_lock_path(const tw_destination *destination);

/* ---- previous.c ---- */

/* tw_replacement_commit, for a file that may not be the finished result. The earlier file is kept under another name.
 */
tw_status tw_destination_commit(tw_destination *destination, tw_replacement *replacement, bool durable,
                                tw_error *error);

/* Keeps the earlier file in the same way, for a writer that will then call tw_replacement_commit itself. */
tw_status tw_destination_vacate(tw_destination *destination, tw_error *error);

/* The file itself for 0, and then the names that earlier files are kept under: a.previous.nc, a.previous2.nc... */
tw_path tw_destination_version(const tw_destination *destination, uint64_t number);
enum { TW_VERSIONS_SEARCHED = 100 };

void tw_previous_recall(tw_destination *destination);
void tw_previous_conclude(tw_destination *destination, bool has_finished);

#endif
