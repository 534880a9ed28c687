/* Exchange plans, on the transpose of a small grid from slabs along its first axis to slabs along its last. */
#include <stdio.h>
#include <string.h>

#include "ranks/exchange.h"
#include "unit.h"

enum { RANKS = 3, PLANES = 2, ROWS = 4, COLUMNS = 5 }; /* with fewer planes than ranks, one slab is empty */

static tw_ranks *world;
static const tw_box whole = {.hi = {PLANES, ROWS, COLUMNS}};

static tw_box slab(int axis, int rank) {
    return tw_box_share(&whole, axis, rank, RANKS);
}

/* Every rank's arrays have the indices of the whole grid. */
typedef struct transpose {
    tw_exchange_plan plan;
    tw_message sends[RANKS], receives[RANKS];
    float buffer[2 * PLANES * ROWS * COLUMNS], near[PLANES][ROWS][COLUMNS], far[PLANES][ROWS][COLUMNS];
} transpose;

static void add_overlap(tw_exchange_plan *plan, tw_message_list *list, int rank, tw_box planes, tw_box columns) {
    tw_message message = {.rank = rank, .box = tw_box_intersect(&planes, &columns)};
    memcpy(message.partner, message.box.lo, sizeof message.partner);
    tw_exchange_add(plan, list, message);
}

static float value_at(int i, int j, int k) {
    return (float)(100 * i + 10 * j + k + 1);
}

static bool is_own(int axis, int index) {
    tw_box own = slab(axis, tw_ranks_own(world));
    return index >= own.lo[axis] && index < own.hi[axis];
}

#define EACH_POINT(i, j, k)                                                                                            \
    for (int(i) = 0; (i) < PLANES; (i)++)                                                                              \
        for (int(j) = 0; (j) < ROWS; (j)++)                                                                            \
            for (int(k) = 0; (k) < COLUMNS; (k)++)

static void begin(transpose *t) {
    int own = tw_ranks_own(world);
    *t = (transpose){
        .plan = {
            .ranks = world, .receives = {.items = t->receives}, .sends = {.items = t->sends}, .buffer = t->buffer}};
    for (int rank = 0; rank < RANKS; rank++) {
        add_overlap(&t->plan, &t->plan.sends, rank, slab(0, own), slab(2, rank));
        add_overlap(&t->plan, &t->plan.receives, rank, slab(0, rank), slab(2, own));
    }
    EACH_POINT(i, j, k) t->near[i][j][k] = is_own(0, i) ? value_at(i, j, k) : 0;
}

/* All ranks pass or fail together, so that none is left waiting. */
static void assert_none_wrong(int64_t wrong) {
    tw_ranks_allreduce(world, TW_ALLREDUCE_INT_SUM, &wrong, 1);
    assert_int_equal(wrong, 0);
}

static void moves_boxes_and_adds_them_back(void **state) {
    (void)state;
    transpose t;
    begin(&t);
    tw_array near = tw_array_packed(t.near, TW_F32, TW_AXES, whole.hi);
    tw_array far = tw_array_packed(t.far, TW_F32, TW_AXES, whole.hi);
    tw_exchange_run(&t.plan, &near, &far, false);
    tw_exchange_plan back = tw_exchange_reversed(&t.plan);
    tw_exchange_run(&back, &far, &near, true);
    int64_t wrong = 0;
    EACH_POINT(i, j, k) {
        wrong += t.far[i][j][k] != (is_own(2, k) ? value_at(i, j, k) : 0);
        wrong += t.near[i][j][k] != (is_own(0, i) ? 2 * value_at(i, j, k) : 0);
    }
    assert_none_wrong(wrong);
}

static void moves_one_layer_of_an_axis_with_no_stride(void **state) {
    (void)state;
    transpose t;
    begin(&t);
    tw_array near = tw_array_packed(t.near, TW_F32, TW_AXES, whole.hi);
    tw_array far = tw_array_packed(t.far, TW_F32, TW_AXES, whole.hi);
    near.stride[1] = far.stride[1] = 0;
    tw_exchange_run(&t.plan, &near, &far, false);
    int64_t wrong = 0;
    EACH_POINT(i, j, k) wrong += t.far[i][j][k] != (j == 0 && is_own(2, k) ? value_at(i, j, k) : 0);
    assert_none_wrong(wrong);
}

int main(void) {
    tw_error error = {"this test needs 3 ranks"};
    if (tw_ranks_join(&world, &error) != TW_OK || tw_ranks_count(world) != RANKS) {
        puts(error.message);
        return 1;
    }
    const struct CMUnitTest tests[] = {cmocka_unit_test(moves_boxes_and_adds_them_back),
                                       cmocka_unit_test(moves_one_layer_of_an_axis_with_no_stride)};
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    tw_ranks_destroy(world);
    return failures;
}
