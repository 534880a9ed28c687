/* Where each frame of a result file lies, kept beside it while a run that may be resumed is writing it. HDF5 rewrites
 * its index in place, so a kill can cut frames off from it, but it never moves or rewrites their values. The journal
 * only grows, and finds them without the index. docs/checkpoints.md gives the format. */
#ifndef TW_IO_WRITE_JOURNAL_H
#define TW_IO_WRITE_JOURNAL_H

#include "array/slabs.h"
#include "base/file.h"

#define TW_JOURNAL_SUFFIX ".tw.journal"

/* Starts as {0}. A frame is its time, and then each slab of each field that is not fixed. */
typedef struct tw_journal {
    char *path;
    FILE *file; /* null if none is kept, and then nothing below does anything */
    tw_replacement replacement;
    int result;          /* the result file's descriptor */
    int64_t result_size; /* before the present slab */
    void *found;
} tw_journal;

/* `identity` tells this model's frames from another's. With a `result` of -1 no journal is kept, and publishing only
 * removes an earlier one. */
tw_status tw_journal_create(tw_journal *journal, const char *result_path, int result, uint64_t identity,
                            tw_error *error);

void tw_journal_add_frame(tw_journal *journal, double time);

/* Call these before and after writing a slab to the result. A failure shows in the next flush. */
void tw_journal_begin_slab(tw_journal *journal);
void tw_journal_end_slab(tw_journal *journal, const tw_slab *slab, const void *values);

/* Gives an errno value. If `durable`, it waits until the result and the journal are on the disk. */
int tw_journal_flush(tw_journal *journal, bool durable);

/* Takes the place of an earlier journal. Call it once the result has its name, and before that is written again. */
tw_status tw_journal_publish(tw_journal *journal, tw_error *error);

/* For when the result is closed, whole and on the disk. */
void tw_journal_remove(const tw_journal *journal);
void tw_journal_release(tw_journal *journal);

/* Null unless the result has a journal, whose identity it gives. The caller closes it. */
FILE *tw_journal_open(const char *result_path, uint64_t *identity);
void tw_journal_rewind(FILE *journal);

/* These read on, and give false if the journal has ended, or the values are not those that were written. */
bool tw_journal_get_frame(FILE *journal, double *time);
bool tw_journal_get_slab(FILE *journal, int result, const tw_slab *slab, void *values);

#endif
