/* Runs exchange plans. All receives are posted first, then each box is packed and sent, and the local boxes are copied
 * while the messages travel. Every copy goes row by row, through one loop. */
#include "ranks/exchange.h"

#include <string.h>

#include "base/host.h"

/* A place in the rows of a box, which lie in an array or one after another. Steps are in bytes. */
typedef struct row_cursor {
    char *data;
    int64_t at, row_step;
    int64_t plane_gap; /* the further step after the last row of a plane */
    int64_t rows_in_plane, rows_left;
} row_cursor;

static int64_t row_bytes(const tw_array *array, const tw_box *box) {
    int last = array->rank - 1;
    return (box->hi[last] - box->lo[last]) * (int64_t)tw_type_size(array->type);
}

static row_cursor cursor_in_array(const tw_array *array, const tw_box *box, int64_t row) {
    int across = array->rank > 1 ? array->rank - 2 : 1; /* a spare axis has one point */
    int64_t size = (int64_t)tw_type_size(array->type), rows = box->hi[across] - box->lo[across];
    int64_t index[TW_AXES];
    tw_box_row_start(box, array->rank, row, index);
    return (row_cursor){.data = tw_array_at(array, index),
                        .row_step = array->stride[across] * size,
                        .plane_gap = (array->stride[0] - rows * array->stride[across]) * size,
                        .rows_in_plane = rows,
                        .rows_left = box->hi[across] - index[across]};
}

static row_cursor cursor_in_packed(const void *packed, int64_t bytes) {
    return (row_cursor){.data = (char *)packed, .row_step = bytes, .rows_left = INT64_MAX};
}

static inline void *take_row(row_cursor *cursor) {
    void *row = cursor->data + cursor->at;
    cursor->at += cursor->row_step;
    cursor->rows_left--;
    if (cursor->rows_left == 0) {
        cursor->at += cursor->plane_gap;
        cursor->rows_left = cursor->rows_in_plane;
    }
    return row;
}

static void copy_rows(row_cursor from, row_cursor to, int64_t count, int64_t bytes) {
    for (int64_t row = 0; row < count; row++) memcpy(take_row(&to), take_row(&from), (size_t)bytes);
}

static void add_doubles(const double *from, double *to, int64_t length) {
#pragma omp simd
    for (int64_t i = 0; i < length; i++) to[i] += from[i];
}

static void add_floats(const float *from, float *to, int64_t length) {
#pragma omp simd
    for (int64_t i = 0; i < length; i++) to[i] += from[i];
}

static void add_row(tw_type type, const void *from, void *to, int64_t length) {
    if (type == TW_F64)
        add_doubles(from, to, length);
    else
        add_floats(from, to, length);
}

/* Denormals are flushed to zero, as in all arithmetic on fields. */
static void add_rows(row_cursor from, row_cursor to, int64_t count, int64_t length, tw_type type) {
    uint64_t mode = tw_denormals_flush();
    for (int64_t row = 0; row < count; row++) add_row(type, take_row(&from), take_row(&to), length);
    tw_denormals_restore(mode);
}

void tw_pack_rows(const tw_array *array, const tw_box *box, int64_t first, int64_t count, void *packed) {
    int64_t bytes = row_bytes(array, box);
    copy_rows(cursor_in_array(array, box, first), cursor_in_packed(packed, bytes), count, bytes);
}

void tw_unpack_rows(const tw_array *array, const tw_box *box, int64_t first, int64_t count, const void *packed) {
    int64_t bytes = row_bytes(array, box);
    copy_rows(cursor_in_packed(packed, bytes), cursor_in_array(array, box, first), count, bytes);
}

/* The distinct elements of a box, as an array of their own: one layer, along each axis that has a stride of 0. */
static tw_array view_of(const tw_array *array, const tw_box *box) {
    tw_array view = *array;
    view.data = tw_array_at(array, box->lo);
    for (int axis = 0; axis < TW_AXES; axis++)
        view.shape[axis] = array->stride[axis] ? box->hi[axis] - box->lo[axis] : 1;
    return view;
}

static tw_array packed_like(const tw_array *view, void *packed) {
    return tw_array_packed(packed, view->type, TW_AXES, view->shape);
}

/* Copies or adds one of `parts` shares of the rows, between two views of one shape. */
static void copy_share(const tw_array *from, const tw_array *to, bool add, int part, int parts) {
    tw_box box = tw_array_box(to);
    int64_t rows = tw_box_rows(&box, TW_AXES);
    int64_t first = rows * part / parts, count = rows * (part + 1) / parts - first;
    row_cursor source = cursor_in_array(from, &box, first), target = cursor_in_array(to, &box, first);
    if (add)
        add_rows(source, target, count, to->shape[2], to->type);
    else
        copy_rows(source, target, count, row_bytes(to, &box));
}

static void copy_view(const tw_array *from, const tw_array *to, bool add, int threads) {
    enum { FEWEST_FOR_THREADS = 16384 };
    if (threads <= 1 || tw_array_count(to) < FEWEST_FOR_THREADS) {
        copy_share(from, to, add, 0, 1);
        return;
    }
#pragma omp parallel for num_threads(threads)
    for (int part = 0; part < threads; part++) copy_share(from, to, add, part, threads);
}

void tw_exchange_add(const tw_exchange_plan *plan, tw_message_list *list, tw_message message) {
    if (tw_box_is_empty(&message.box)) return;
    message.offset = list->points;
    if (plan->is_allgather || !tw_message_is_local(plan, &message)) list->points += tw_box_count(&message.box);
    list->items[list->count++] = message;
}

tw_box tw_message_partner_box(const tw_message *message) {
    tw_box box;
    for (int axis = 0; axis < TW_AXES; axis++) {
        box.lo[axis] = message->partner[axis];
        box.hi[axis] = message->partner[axis] + message->box.hi[axis] - message->box.lo[axis];
    }
    return box;
}

tw_exchange_plan tw_exchange_reversed(const tw_exchange_plan *plan) {
    tw_exchange_plan reversed = *plan;
    reversed.receives = plan->sends;
    reversed.sends = plan->receives;
    return reversed;
}

static void *buffer_at(const tw_exchange_plan *plan, int64_t offset, size_t point_bytes) {
    return (char *)plan->buffer + (size_t)offset * point_bytes;
}

/* Each rank packs its own boxes into a buffer of zeros, so the sum of all the buffers holds every box. */
static void allgather(const tw_exchange_plan *plan, const tw_packer *packer) {
    size_t bytes = (size_t)plan->receives.points * packer->point_bytes;
    memset(plan->buffer, 0, bytes);
    for (int i = 0; i < plan->receives.count; i++) {
        const tw_message *message = &plan->receives.items[i];
        if (!tw_message_is_local(plan, message)) continue;
        tw_box own = tw_message_partner_box(message);
        packer->pack(packer->source, &own, buffer_at(plan, message->offset, packer->point_bytes));
    }
    tw_ranks_allreduce(plan->ranks, TW_ALLREDUCE_SUM, plan->buffer, (int64_t)(bytes / sizeof(double)));
}

void tw_exchange_start(const tw_exchange_plan *plan, const tw_packer *packer) {
    if (plan->is_allgather) {
        allgather(plan, packer);
        return;
    }
    for (int i = 0; i < plan->receives.count; i++) {
        tw_message *message = &plan->receives.items[i];
        if (tw_message_is_local(plan, message)) continue;
        void *packed = buffer_at(plan, message->offset, packer->point_bytes);
        size_t most_bytes = (size_t)tw_box_count(&message->box) * packer->point_bytes;
        message->request = tw_ranks_receive(plan->ranks, message->rank, message->tag, packed, most_bytes);
    }
    for (int i = 0; i < plan->sends.count; i++) {
        tw_message *message = &plan->sends.items[i];
        if (tw_message_is_local(plan, message)) continue;
        void *packed = buffer_at(plan, plan->receives.points + message->offset, packer->point_bytes);
        size_t bytes = packer->pack(packer->source, &message->box, packed);
        message->request = tw_ranks_send(plan->ranks, message->rank, message->tag, packed, bytes);
    }
}

void tw_exchange_wait(const tw_exchange_plan *plan) {
    for (int i = 0; i < plan->receives.count; i++) tw_requests_wait(plan->ranks, &plan->receives.items[i].request, 1);
    for (int i = 0; i < plan->sends.count; i++) tw_requests_wait(plan->ranks, &plan->sends.items[i].request, 1);
}

typedef struct array_source {
    const tw_array *array;
    int threads;
} array_source;

static size_t pack_array(const void *context, const tw_box *box, void *packed) {
    const array_source *source = context;
    tw_array from = view_of(source->array, box), to = packed_like(&from, packed);
    copy_view(&from, &to, false, source->threads);
    return (size_t)tw_array_count(&to) * tw_type_size(to.type);
}

void tw_exchange_run(const tw_exchange_plan *plan, const tw_array *from, const tw_array *to, bool add) {
    array_source source = {.array = from, .threads = plan->threads};
    tw_packer packer = {.point_bytes = tw_type_size(from->type), .pack = pack_array, .source = &source};
    tw_exchange_start(plan, &packer);
    for (int i = 0; i < plan->receives.count && from->data != to->data; i++) {
        const tw_message *message = &plan->receives.items[i];
        if (!tw_message_is_local(plan, message)) continue;
        tw_box partner = tw_message_partner_box(message);
        tw_array own = view_of(from, &partner), target = view_of(to, &message->box);
        copy_view(&own, &target, add, plan->threads);
    }
    tw_exchange_wait(plan);
    for (int i = 0; i < plan->receives.count; i++) {
        const tw_message *message = &plan->receives.items[i];
        if (tw_message_is_local(plan, message)) continue;
        tw_array target = view_of(to, &message->box);
        tw_array arrived = packed_like(&target, buffer_at(plan, message->offset, packer.point_bytes));
        copy_view(&arrived, &target, add, plan->threads);
    }
}
