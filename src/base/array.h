/* Strided arrays of real numbers, and boxes of their indices. */
#ifndef TW_BASE_ARRAY_H
#define TW_BASE_ARRAY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { TW_AXES = 3 };

typedef enum tw_type { TW_F64, TW_F32, TW_BF16, TW_F16 } tw_type;

/* A borrowed view in C order. Axes from `rank` on have length 1. Strides count elements; an axis along which
 * nothing varies has stride 0, and otherwise axis `rank - 1` has stride 1. `data` is the element at index 0. */
typedef struct tw_array {
    void *data;
    tw_type type;
    int rank;
    int64_t shape[TW_AXES];
    int64_t stride[TW_AXES];
} tw_array;

/* The indices lo <= i < hi. */
typedef struct tw_box {
    int64_t lo[TW_AXES], hi[TW_AXES];
} tw_box;

static inline int64_t tw_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t tw_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

/* The index in [0, n) that `i` stands for on a periodic axis. */
static inline int64_t tw_wrap(int64_t i, int64_t n) {
    return (i % n + n) % n;
}

static inline size_t tw_type_size(tw_type type) {
    if (type == TW_F64) return 8;
    return type == TW_F32 ? 4 : 2;
}

const char *tw_type_name(tw_type type);

/* Convert `count` consecutive elements from or to doubles. */
void tw_decode(tw_type type, const void *from, double *to, int64_t count);
void tw_encode(tw_type type, const double *from, void *to, int64_t count);

/* A view of elements with no gaps between them. */
tw_array tw_array_packed(void *data, tw_type type, int rank, const int64_t *shape);
int64_t tw_array_count(const tw_array *array);
double tw_array_get(const tw_array *array, const int64_t index[TW_AXES]);
/* Copies between two views of one shape, converting the type. */
void tw_array_copy(const tw_array *from, const tw_array *to);

static inline void *tw_array_at(const tw_array *array, const int64_t index[TW_AXES]) {
    int64_t offset = index[0] * array->stride[0] + index[1] * array->stride[1] + index[2] * array->stride[2];
    return (char *)array->data + offset * (int64_t)tw_type_size(array->type);
}

static inline bool tw_box_is_empty(const tw_box *box) {
    return box->lo[0] >= box->hi[0] || box->lo[1] >= box->hi[1] || box->lo[2] >= box->hi[2];
}

static inline tw_box tw_box_intersect(const tw_box *a, const tw_box *b) {
    tw_box both;
    for (int axis = 0; axis < TW_AXES; axis++) {
        both.lo[axis] = tw_max(a->lo[axis], b->lo[axis]);
        both.hi[axis] = tw_min(a->hi[axis], b->hi[axis]);
    }
    return both;
}

/* The smallest box that holds both. */
tw_box tw_box_hull(const tw_box *a, const tw_box *b);
/* One of `parts` nearly equal parts, cut along an axis. */
tw_box tw_box_share(const tw_box *box, int axis, int part, int parts);
int64_t tw_box_count(const tw_box *box);
tw_box tw_array_box(const tw_array *array);

/* A box is a set of rows along axis `rank - 1`. These count them, and give the first index of one. */
int64_t tw_box_rows(const tw_box *box, int rank);
void tw_box_row_start(const tw_box *box, int rank, int64_t row, int64_t index[TW_AXES]);

#endif
