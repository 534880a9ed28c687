/* Cutting a field into pieces that follow one another in C order, so that writing it never needs a whole copy. */
#ifndef TW_IO_SLABS_H
#define TW_IO_SLABS_H

#include "io/output.h"

enum { TW_SLAB_BYTES = 1 << 20 };

/* Files hold 16-bit fields as f32. */
static inline tw_type tw_stored_type(tw_type type) {
    return type == TW_F64 ? TW_F64 : TW_F32;
}

/* `lo` and `shape` are the present piece; the last along an axis may be shorter than `whole`. */
typedef struct tw_slab {
    const tw_dataset_field *field;
    int64_t whole[TW_AXES], lo[TW_AXES], shape[TW_AXES];
    size_t bytes; /* 0 before the first piece */
} tw_slab;

/* for (tw_slab slab = tw_slabs_of(field); tw_slab_next(&slab);) */
tw_slab tw_slabs_of(const tw_dataset_field *field);
bool tw_slab_next(tw_slab *slab);

/* Packs the piece into a buffer of TW_SLAB_BYTES, in the stored type. */
void tw_slab_gather(const tw_slab *slab, const tw_array *array, void *buffer);

int64_t tw_stored_bytes(const tw_dataset_field *field);

#endif
