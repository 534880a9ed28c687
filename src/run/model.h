/* A model before it is compiled, and the files that it loads. */
#ifndef TW_RUN_MODEL_H
#define TW_RUN_MODEL_H

#include "lang/model.h"
#include "tilewave_mpi.h"

struct tw_model {
    char *name, *folder, *text;
    size_t length;
    bool is_file;
    tw_override *overrides; /* it owns their strings */
    int override_count;
    struct tw_stand_in *stand_ins;
    int stand_in_count;
    tw_ranks *ranks;
};

/* The files that have been read, so that a sweep's members read each once. Starts as {0}. */
typedef struct tw_shelf {
    struct tw_shelved *first;
} tw_shelf;

typedef struct tw_shelved {
    struct tw_shelved *next;
    char *path, *variable;
    tw_file file;
} tw_shelved;

/* Safe to call from several threads. */
tw_status tw_shelf_load(tw_shelf *shelf, const char *path, const char *variable, const tw_notes *notes,
                        const tw_file **file, tw_error *error);
void tw_shelf_release(tw_shelf *shelf);

/* Stretches `from` linearly over `to`, first and last points aligned. */
void tw_resample(const tw_array *from, const tw_array *to);

#endif
