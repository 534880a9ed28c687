/* A plan, made by each rank alone, against the simulation that the ranks then make together. */
#include <stdlib.h>

#include "sim/fields.h"
#include "sim/simulation.h"
#include "tilewave_plan.h"
#include "unit.h"

static void compare(tw_ranks *ranks, const char *text) {
    tw_model *model = NULL;
    tw_simulation *sim = NULL;
    tw_cluster_plan plan;
    assert_int_equal(tw_model_parse(text, "test.pde", &model, NULL), TW_OK);
    tw_model_set_ranks(model, ranks);
    assert_int_equal(tw_plan_cluster(model, NULL, &(tw_cluster){.ranks = tw_ranks_count(ranks)}, &plan, NULL), TW_OK);
    assert_int_equal(tw_simulation_create(model, &(tw_options){.threads = 1}, &sim, NULL), TW_OK);

    const tw_grid *grid = &sim->exec->grid;
    tw_array own = tw_variable_array(sim, 0);
    for (int axis = 0; axis < plan.split.rank; axis++) {
        assert_int_equal(grid->part.partition.parts[axis], plan.split.blocks[axis]);
        assert_in_range(own.shape[axis], plan.split.smallest_block[axis], plan.split.largest_block[axis]);
        if (plan.split.blocks[axis] > 1) assert_int_equal(grid->halo[axis], plan.split.halo[axis]);
    }
    assert_int_equal(grid->steps_a_pass, plan.steps_a_pass);
    double bytes = 0;
    for (int b = 0; b < grid->program->buffers.count; b++) bytes += (double)grid->storage[b].bytes;
    assert_in_range(bytes, plan.split.bytes, 1.03 * plan.split.bytes);
    tw_simulation_destroy(sim);
    tw_model_destroy(model);
}

static void a_run_has_the_planned_blocks_halos_and_memory(void **state) {
    compare(*state, "axis x from 0 by 1 points 401\naxis y from 0 by 1 points 353\nfield u = x*y\n"
                    "at walls: hold u\nd(u,t) = laplace(u)\nset dt = 0.1\nset steps = 1\n");
    compare(*state, "axis x from 0 by 1 points 30 periodic\naxis y from 0 by 1 points 91 periodic\n"
                    "axis z from 0 by 1 points 80 periodic\nfield u = x*y\nnext u = u[x-1] + u[y+2] + u[z+1]\n"
                    "set steps = 1\n");
}

int main(void) {
    tw_ranks *ranks = NULL;
    if (tw_ranks_join(&ranks, NULL) != TW_OK || !ranks) return 1;
    setenv("CMOCKA_TEST_ABORT", "1", 1); /* a rank that left early would keep the others waiting */
    const struct CMUnitTest tests[] = {cmocka_unit_test_prestate(a_run_has_the_planned_blocks_halos_and_memory, ranks)};
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    tw_ranks_destroy(ranks);
    return failures;
}
