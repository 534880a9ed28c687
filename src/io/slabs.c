#include "io/slabs.h"

#include <string.h>

static int64_t divide_up(int64_t a, int64_t b) {
    return (a + b - 1) / b;
}

tw_slab tw_slabs_of(const tw_dataset_field *field) {
    tw_slab slab = {.field = field, .whole = {1, 1, 1}, .shape = {1, 1, 1}};
    int64_t room = TW_SLAB_BYTES / (int64_t)tw_type_size(tw_stored_type(field->type));
    for (int axis = field->rank - 1; axis >= 0; axis--) {
        /* Pieces are NetCDF's chunks too, and a short last one takes the space of a whole one: so even them out. */
        int64_t count = field->dimensions[axis].count;
        slab.whole[axis] = divide_up(count, divide_up(count, room));
        room = tw_max(room / count, 1);
    }
    return slab;
}

static bool advance(tw_slab *slab) {
    for (int axis = slab->field->rank - 1; axis >= 0; axis--) {
        slab->lo[axis] += slab->whole[axis];
        if (slab->lo[axis] < slab->field->dimensions[axis].count) return true;
        slab->lo[axis] = 0;
    }
    return false;
}

bool tw_slab_next(tw_slab *slab) {
    if (slab->bytes && !advance(slab)) return false;
    slab->bytes = tw_type_size(tw_stored_type(slab->field->type));
    for (int axis = 0; axis < slab->field->rank; axis++) {
        slab->shape[axis] = tw_min(slab->whole[axis], slab->field->dimensions[axis].count - slab->lo[axis]);
        slab->bytes *= (size_t)slab->shape[axis];
    }
    return true;
}

void tw_slab_gather(const tw_slab *slab, const tw_array *array, void *buffer) {
    tw_array from = *array, to = tw_array_packed(buffer, tw_stored_type(slab->field->type), array->rank, slab->shape);
    from.data = tw_array_at(array, slab->lo);
    memcpy(from.shape, slab->shape, sizeof from.shape);
    tw_array_copy(&from, &to);
}

int64_t tw_stored_bytes(const tw_dataset_field *field) {
    int64_t bytes = (int64_t)tw_type_size(tw_stored_type(field->type));
    for (int axis = 0; axis < field->rank; axis++) bytes *= field->dimensions[axis].count;
    return bytes;
}
