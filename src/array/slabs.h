/* Cutting a field into pieces that follow one another in C order, so that writing it never needs a whole copy. */
#ifndef TW_ARRAY_SLABS_H
#define TW_ARRAY_SLABS_H

#include "array/dataset.h"

enum { TW_SLAB_BYTES = 1 << 20 };

/* for (tw_box box = {0}; tw_next_box(shape, most_points, &box);) */
bool tw_next_box(const int64_t shape[TW_AXES], int64_t most_points, tw_box *box);

/* The points of a box, as a view whose index 0 is the first of them. */
tw_array tw_array_within(const tw_array *array, const tw_box *box);
/* A packed array of a box's shape, with the type and rank of `like`. */
tw_array tw_array_for_box(void *data, const tw_array *like, const tw_box *box);

/* A box of one field, wherever it lies. The view lasts until the next is asked for. */
tw_array tw_snapshot_look(const tw_snapshot *snapshot, int field, const tw_box *box);

/* Files hold 16-bit fields as f32. */
static inline tw_type tw_stored_type(tw_type type) {
    return type == TW_F64 ? TW_F64 : TW_F32;
}

/* `box` and `shape` are the present piece; the last along an axis may be shorter than the first. */
typedef struct tw_slab {
    const tw_dataset_field *field;
    tw_box box;
    int64_t shape[TW_AXES];
    size_t bytes;
} tw_slab;

/* for (tw_slab slab = tw_slabs_of(field); tw_slab_next(&slab);) */
tw_slab tw_slabs_of(const tw_dataset_field *field);
bool tw_slab_next(tw_slab *slab);

/* Packs the piece of a snapshot's field into a buffer of TW_SLAB_BYTES, in the stored type. */
void tw_slab_gather(const tw_slab *slab, const tw_snapshot *snapshot, int field, void *buffer);

int64_t tw_stored_bytes(const tw_dataset_field *field);

#endif
