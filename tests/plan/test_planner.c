/* The planners, as a user's program calls them. */
#include <math.h>
#include <string.h>

#include "tilewave_plan.h"
#include "unit.h"

static int parse_plate(void **state) {
    return (int)tw_model_parse("axis x from 0 by 1 points 63\n"
                               "axis y from 0 by 1 points 43\n"
                               "field u = 1\n"
                               "at walls: hold u\n"
                               "d(u,t) = laplace(u)\n"
                               "set steps = 1\n",
                               "plate.pde", (tw_model **)state, NULL);
}

static int destroy_plate(void **state) {
    tw_model_destroy(*state);
    return 0;
}

static void null_means_the_default_cluster(void **state) {
    tw_cluster_plan plan;
    assert_int_equal(tw_plan_cluster(*state, NULL, NULL, &plan, NULL), TW_OK);
    assert_true(plan.cluster.ranks == 1 && plan.cluster.threads == 1 && plan.cluster.memory_bytes == 4e9);
    assert_memory_equal(plan.split.largest_block, ((int64_t[]){63, 43, 1}), sizeof plan.split.largest_block);
    assert_true(plan.split.fits && plan.split.step_seconds > 0);
}

static void a_chip_of_ones_own_is_cut_in_the_same_way(void **state) {
    tw_ipu_device device = *tw_ipu_device_named("ipu-mk2");
    device.tiles = 3, device.tile_bytes = 1000;
    tw_ipu_plan plan;
    assert_int_equal(tw_plan_ipu(*state, NULL, &device, 2, &plan, NULL), TW_OK);
    assert_true(plan.thinnest_slab == 20 && plan.thickest_slab == 21 && !plan.split.fits);
    assert_memory_equal(plan.split.smallest_block, ((int64_t[]){20, 20, 1}), sizeof plan.split.smallest_block);
    assert_memory_equal(plan.split.largest_block, ((int64_t[]){21, 21, 1}), sizeof plan.split.largest_block);
}

static void bad_figures_are_refused(void **state) {
    const tw_cluster clusters[] = {{.ranks = -1}, {.threads = -1}, {.core_flops = NAN}, {.latency_seconds = -1}};
    for (size_t i = 0; i < sizeof clusters / sizeof *clusters; i++)
        assert_int_equal(tw_plan_cluster(*state, NULL, &clusters[i], &(tw_cluster_plan){0}, NULL), TW_INPUT);
    tw_ipu_plan plan;
    tw_error error;
    assert_int_equal(tw_plan_ipu(*state, NULL, tw_ipu_device_named("ipu-mk9"), 1, &plan, NULL), TW_INPUT);
    assert_int_equal(tw_plan_ipu(*state, NULL, &(tw_ipu_device){.tiles = 4}, 1, &plan, NULL), TW_INPUT);
    assert_int_equal(tw_plan_ipu(*state, NULL, tw_ipu_device_named("ipu-mk2"), 0, &plan, &error), TW_INPUT);
    assert_non_null(strstr(error.message, "at least one chip"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(null_means_the_default_cluster),
        cmocka_unit_test(a_chip_of_ones_own_is_cut_in_the_same_way),
        cmocka_unit_test(bad_figures_are_refused),
    };
    return cmocka_run_group_tests(tests, parse_plate, destroy_plate);
}
