/* Views of arrays of up to three axes, and copies between them that convert the type. */
#include "base/array.h"

#include <string.h>

#include "base/half.h"
#include "base/host.h"

const char *tw_type_name(tw_type type) {
    static const char *const names[] = {"f64", "f32", "bf16", "f16"};
    return names[type];
}

TW_SIMD_CLONES void tw_decode(tw_type type, const void *from, double *to, int64_t count) {
    const float *singles = from;
    const unsigned short *halves = from;
    switch (type) {
    case TW_F64: memcpy(to, from, (size_t)count * sizeof *to); break;
    case TW_F32:
        for (int64_t i = 0; i < count; i++) to[i] = singles[i];
        break;
    case TW_BF16:
        for (int64_t i = 0; i < count; i++) to[i] = tw_bf16_decode(halves[i]);
        break;
    case TW_F16:
        for (int64_t i = 0; i < count; i++) to[i] = tw_f16_decode(halves[i]);
        break;
    }
}

TW_SIMD_CLONES void tw_encode(tw_type type, const double *from, void *to, int64_t count) {
    float *singles = to;
    unsigned short *halves = to;
    switch (type) {
    case TW_F64: memcpy(to, from, (size_t)count * sizeof *from); break;
    case TW_F32:
        for (int64_t i = 0; i < count; i++) singles[i] = (float)from[i];
        break;
    case TW_BF16:
        for (int64_t i = 0; i < count; i++) halves[i] = tw_bf16_encode((float)from[i]);
        break;
    case TW_F16:
        for (int64_t i = 0; i < count; i++) halves[i] = tw_f16_encode((float)from[i]);
        break;
    }
}

tw_array tw_array_packed(void *data, tw_type type, int rank, const int64_t *shape) {
    tw_array array = {.data = data, .type = type, .rank = rank, .shape = {1, 1, 1}};
    int64_t stride = 1;
    for (int axis = rank - 1; axis >= 0; axis--) {
        array.shape[axis] = shape[axis];
        array.stride[axis] = stride;
        stride *= shape[axis];
    }
    return array;
}

int64_t tw_array_count(const tw_array *array) {
    return array->shape[0] * array->shape[1] * array->shape[2];
}

double tw_array_get(const tw_array *array, const int64_t index[TW_AXES]) {
    double value = 0;
    tw_decode(array->type, tw_array_at(array, index), &value, 1);
    return value;
}

void tw_array_copy(const tw_array *from, const tw_array *to) {
    enum { CHUNK = 512 };
    int rank = from->rank ? from->rank : 1, last = rank - 1;
    tw_box box = tw_array_box(from);
    for (int64_t row = 0, rows = tw_box_rows(&box, rank); row < rows; row++) {
        int64_t index[TW_AXES];
        tw_box_row_start(&box, rank, row, index);
        for (; index[last] < box.hi[last]; index[last] += CHUNK) {
            int64_t count = tw_min(CHUNK, box.hi[last] - index[last]);
            double values[CHUNK];
            if (from->type == to->type) {
                memcpy(tw_array_at(to, index), tw_array_at(from, index), (size_t)count * tw_type_size(to->type));
            } else {
                tw_decode(from->type, tw_array_at(from, index), values, count);
                tw_encode(to->type, values, tw_array_at(to, index), count);
            }
        }
    }
}

tw_box tw_box_hull(const tw_box *a, const tw_box *b) {
    if (tw_box_is_empty(a)) return *b;
    if (tw_box_is_empty(b)) return *a;
    tw_box hull;
    for (int axis = 0; axis < TW_AXES; axis++) {
        hull.lo[axis] = tw_min(a->lo[axis], b->lo[axis]);
        hull.hi[axis] = tw_max(a->hi[axis], b->hi[axis]);
    }
    return hull;
}

tw_box tw_box_share(const tw_box *box, int axis, int part, int parts) {
    tw_box share = *box;
    int64_t length = box->hi[axis] - box->lo[axis];
    share.lo[axis] = box->lo[axis] + length * part / parts;
    share.hi[axis] = box->lo[axis] + length * (part + 1) / parts;
    return share;
}

int64_t tw_box_count(const tw_box *box) {
    if (tw_box_is_empty(box)) return 0;
    return (box->hi[0] - box->lo[0]) * (box->hi[1] - box->lo[1]) * (box->hi[2] - box->lo[2]);
}

tw_box tw_array_box(const tw_array *array) {
    return (tw_box){.hi = {array->shape[0], array->shape[1], array->shape[2]}};
}

int64_t tw_box_rows(const tw_box *box, int rank) {
    return tw_box_is_empty(box) ? 0 : tw_box_count(box) / (box->hi[rank - 1] - box->lo[rank - 1]);
}

void tw_box_row_start(const tw_box *box, int rank, int64_t row, int64_t index[TW_AXES]) {
    memcpy(index, box->lo, sizeof box->lo);
    for (int axis = rank - 2; axis >= 0; axis--) {
        int64_t length = box->hi[axis] - box->lo[axis];
        index[axis] += row % length;
        row /= length;
    }
}
