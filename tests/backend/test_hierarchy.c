/* The measurement of the caches, and the sharing of strips among many threads. */
#include "backend/cpu/hierarchy.h"
#include "backend/cpu/schedule.h"
#include "unit.h"

static void speeds_are_ordered_and_remembered(void **state) {
    (void)state;
    tw_hierarchy measured = tw_find_hierarchy(1, 1e12);
    assert_true(measured.nanoseconds[TW_FIRST_CACHE] > 0);
    assert_true(measured.nanoseconds[TW_MEMORY] >= measured.nanoseconds[TW_FIRST_CACHE]);
    assert_true(measured.bytes[TW_THIRD_CACHE] >= measured.bytes[TW_SECOND_CACHE]);

    /* With no room to measure them again, they can only come from the cache folder. */
    tw_hierarchy recalled = tw_find_hierarchy(1, 0), typical = tw_find_hierarchy(1000, 0);
    assert_memory_equal(recalled.nanoseconds, measured.nanoseconds, sizeof measured.nanoseconds);
    assert_memory_not_equal(typical.nanoseconds, measured.nanoseconds, sizeof measured.nanoseconds);
}

static void the_last_round_of_strips_is_nearly_full(void **state) {
    (void)state;
    for (int threads = 2; threads <= 256; threads++)
        for (int64_t blocks = 1; blocks <= 16; blocks++)
            for (int64_t wanted = 2; wanted <= 64; wanted++) {
                int64_t strips = tw_count_strips(100 * wanted, 100, threads, blocks);
                int64_t idle = (threads - strips * blocks % threads) % threads;
                assert_true(strips >= wanted);
                assert_true(idle < blocks);
            }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(speeds_are_ordered_and_remembered),
                                       cmocka_unit_test(the_last_round_of_strips_is_nearly_full)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
