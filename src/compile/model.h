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
    tw_metadata metadata;
    tw_file file;
} tw_shelved;

/* An empty one, for simulations on these ranks. */
tw_shelf tw_shelf_for(const tw_ranks *ranks);
/* Safe to call from several threads. */
tw_status tw_shelf_load(tw_shelf *shelf, const tw_input_request *request, const tw_notes *notes, const tw_file **file,
                        tw_error *error);
/* Of the files that it holds whole. Safe to call from several threads. */
int64_t tw_shelf_bytes(const tw_shelf *shelf);
/* Chains tw_hash over the values of each file. */
tw_status tw_shelf_hash(const tw_shelf *shelf, uint64_t *hash, tw_error *error);
void tw_shelf_release(tw_shelf *shelf);

/* A box of a file that has been matched to a field, as an array for the field's indices. It refuses a gap that nothing
 * stands for. The caller frees *block, even after a failure. */
tw_status tw_file_fit(const tw_file *file, const tw_box *box, tw_array *array, void **block, tw_error *error);

/* The same for all of a program's external array, which is that of a file, copied into `to`. It may reject the model.
 */
void tw_file_copy(tw_unit *unit, const tw_array *external, const tw_array *to);

#endif
