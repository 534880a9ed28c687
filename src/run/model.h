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
    tw_refinement refinement;
};

/* Of all that the model was given. */
uint64_t tw_model_hash(const tw_model *model);

/* The files that have been read, so that a sweep's members read each once. Starts as {0}, or as tw_shelf_for gives it.
 * With `parts`, it keeps only the shapes of those that can be read by parts, and never holds more than that fraction of
 * one. Their values are then checked only if it `inspects`. */
typedef struct tw_shelf {
    struct tw_shelved *first;
    int parts;
    bool inspects;
} tw_shelf;

typedef struct tw_shelved {
    struct tw_shelved *next;
    char *path, *variable; /* the variable may be null */
    tw_file file;
} tw_shelved;

/* An empty one, for simulations on these ranks. */
tw_shelf tw_shelf_for(const tw_ranks *ranks);
/* Safe to call from several threads. */
tw_status tw_shelf_load(tw_shelf *shelf, const char *path, const char *variable, const tw_notes *notes,
                        const tw_file **file, tw_error *error);
/* Of the files that it holds whole. Safe to call from several threads. */
int64_t tw_shelf_bytes(const tw_shelf *shelf);
/* Chains tw_hash over the values of each file. */
tw_status tw_shelf_hash(const tw_shelf *shelf, uint64_t *hash, tw_error *error);
void tw_shelf_release(tw_shelf *shelf);

/* Stretches `from` linearly over `to`, first and last points aligned. */
void tw_resample(const tw_array *from, const tw_array *to);

/* A box of a file that is stretched over `shape`, as an array for the indices of that. The caller frees *block. */
tw_status tw_file_fit(const tw_file *file, const int64_t shape[TW_AXES], const tw_box *box, tw_array *array,
                      void **block, tw_error *error);

#endif
