/* Steps through an array in boxes of a bounded size, and gathers each from a snapshot. */
#include "array/slabs.h"

_Static_assert(TW_SLAB_BYTES / sizeof(float) <= TW_MOST_FETCHED, "a slab comes in one fetch");

static int64_t divide_up(int64_t a, int64_t b) {
    return (a + b - 1) / b;
}

bool tw_next_box(const int64_t shape[TW_AXES], int64_t most_points, tw_box *box) {
    bool carries = box->hi[0] > 0;
    for (int axis = TW_AXES - 1; axis >= 0; axis--) {
        if (!shape[axis]) return false;
        if (carries) {
            carries = box->hi[axis] == shape[axis];
            box->lo[axis] = carries ? 0 : box->hi[axis];
        }
        /* Pieces are NetCDF's chunks too, and a short last one takes the space of a whole one: so even them out. */
        box->hi[axis] =
            tw_min(box->lo[axis] + divide_up(shape[axis], divide_up(shape[axis], most_points)), shape[axis]);
        most_points = tw_max(most_points / shape[axis], 1);
    }
    return !carries;
}

tw_array tw_array_within(const tw_array *array, const tw_box *box) {
    tw_array part = *array;
    part.data = tw_array_at(array, box->lo);
    for (int axis = 0; axis < TW_AXES; axis++) part.shape[axis] = box->hi[axis] - box->lo[axis];
    return part;
}

tw_array tw_array_for_box(void *data, const tw_array *like, const tw_box *box) {
    const int64_t shape[] = {box->hi[0] - box->lo[0], box->hi[1] - box->lo[1], box->hi[2] - box->lo[2]};
    return tw_array_packed(data, like->type, like->rank, shape);
}

tw_array tw_snapshot_look(const tw_snapshot *snapshot, int field, const tw_box *box) {
    return snapshot->fetch ? snapshot->fetch(snapshot->context, field, box)
                           : tw_array_within(&snapshot->fields[field], box);
}

tw_slab tw_slabs_of(const tw_dataset_field *field) {
    return (tw_slab){.field = field};
}

bool tw_slab_next(tw_slab *slab) {
    int64_t whole[TW_AXES] = {1, 1, 1}, size = (int64_t)tw_type_size(tw_stored_type(slab->field->type));
    for (int axis = 0; axis < slab->field->rank; axis++) whole[axis] = slab->field->dimensions[axis].count;
    if (!tw_next_box(whole, TW_SLAB_BYTES / size, &slab->box)) return false;
    for (int axis = 0; axis < TW_AXES; axis++) slab->shape[axis] = slab->box.hi[axis] - slab->box.lo[axis];
    slab->bytes = (size_t)(size * tw_box_count(&slab->box));
    return true;
}

void tw_slab_gather(const tw_slab *slab, const tw_snapshot *snapshot, int field, void *buffer) {
    tw_array from = tw_snapshot_look(snapshot, field, &slab->box),
             to = tw_array_packed(buffer, tw_stored_type(slab->field->type), from.rank, slab->shape);
    tw_array_copy(&from, &to);
}

int64_t tw_stored_bytes(const tw_dataset_field *field) {
    int64_t bytes = (int64_t)tw_type_size(tw_stored_type(field->type));
    for (int axis = 0; axis < field->rank; axis++) bytes *= field->dimensions[axis].count;
    return bytes;
}
