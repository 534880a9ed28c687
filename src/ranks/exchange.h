/* An exchange plan: the boxes of points that this rank sends to other ranks, and those that it receives from them.
 *
 * A plan is made once, from the geometry alone, and is then run on any number of arrays. Halo exchanges, transposes to
 * pencils and the gathering of coarse grids are all such plans. A plan allocates nothing: its owner supplies the lists,
 * and then a buffer of tw_exchange_points points. Plans are run within a collective section (see ranks.h). */
#ifndef TW_RANKS_EXCHANGE_H
#define TW_RANKS_EXCHANGE_H

#include "base/array.h"
#include "ranks/ranks.h"

/* One box, sent or received. Messages that have the same ranks and tag must be listed in the same order at both ends.
 * A *local* message is one from this rank to itself, which is copied without MPI. */
typedef struct tw_message {
    int rank, tag;
    tw_box box;               /* in the indices of this rank's array */
    int64_t partner[TW_AXES]; /* for a local message: the first corner of the box in the array at its other end */
    int64_t offset;           /* of the packed box among those of its list, in points; set by tw_exchange_add */
    tw_request request;
} tw_message;

typedef struct tw_message_list {
    tw_message *items;
    int count;
    int64_t points; /* that the list needs in a buffer */
} tw_message_list;

typedef struct tw_exchange_plan {
    tw_ranks *ranks;
    int threads; /* that may share the copying of a large box */
    /* Whether every rank receives every box. Then `sends` is empty, `receives` is the same on all ranks, the elements
     * are doubles, and one allreduce takes the place of the messages. */
    bool is_allgather;
    tw_message_list receives, sends; /* a local message need be among `sends` only if the plan is to be reversed */
    void *buffer;                    /* the packed receives, and then the packed sends */
} tw_exchange_plan;

/* Appends a message to one of the plan's lists, which must have room for it. An empty box is left out. */
void tw_exchange_add(const tw_exchange_plan *plan, tw_message_list *list, tw_message message);

static inline int64_t tw_exchange_points(const tw_exchange_plan *plan) {
    return plan->receives.points + plan->sends.points;
}

static inline bool tw_message_is_local(const tw_exchange_plan *plan, const tw_message *message) {
    return message->rank == tw_ranks_own(plan->ranks);
}

/* The box at the other end of a local message. */
tw_box tw_message_partner_box(const tw_message *message);

/* The plan that carries every box back to where it came from. It shares the lists and the buffer. */
tw_exchange_plan tw_exchange_reversed(const tw_exchange_plan *plan);

/* Sends boxes of `from`, and stores or adds those received in `to`. The arrays have three axes and one type, which must
 * be f32 or f64 for adding. Both may have a stride of 0 along the same axes, and then one layer is moved. If they are
 * the same array, as in a halo exchange, local messages are in place already and are skipped. */
void tw_exchange_run(const tw_exchange_plan *plan, const tw_array *from, const tw_array *to, bool add);

/* How to pack data that is not one array. `pack` returns the bytes that it wrote, at most `point_bytes` a point. */
typedef struct tw_packer {
    size_t point_bytes;
    size_t (*pack)(const void *source, const tw_box *box, void *packed);
    const void *source;
} tw_packer;

/* The two halves of an exchange for such data. After the wait, each message that is not local lies in the buffer at its
 * offset, for the caller to unpack. */
void tw_exchange_start(const tw_exchange_plan *plan, const tw_packer *packer);
void tw_exchange_wait(const tw_exchange_plan *plan);

/* Copy `count` rows of a box, from row `first` on, out of an array to consecutive memory, and back. The array may have
 * any rank, and its rows are counted as by tw_box_rows. */
void tw_pack_rows(const tw_array *array, const tw_box *box, int64_t first, int64_t count, void *packed);
void tw_unpack_rows(const tw_array *array, const tw_box *box, int64_t first, int64_t count, const void *packed);

#endif
