/* A program that links MPI itself, and gives each half of its four ranks a model of its own. */
#include <mpi.h>
#include <string.h>

#include "tilewave_mpi.h"
#include "unit.h"

static void halves_run_their_own_models(void **state) {
    (void)state;
    int own = 0;
    MPI_Comm half;
    MPI_Comm_rank(MPI_COMM_WORLD, &own);
    MPI_Comm_split(MPI_COMM_WORLD, own % 2, 0, &half);
    tw_ranks *ranks = NULL;
    tw_model *model = NULL;
    tw_simulation *sim = NULL;
    tw_error error;
    assert_int_equal(tw_ranks_create(MPI_Comm_c2f(half), &ranks, &error), TW_OK);
    MPI_Comm_free(&half);
    assert_int_equal(tw_ranks_count(ranks), 2);
    assert_int_equal(tw_ranks_own(ranks), own / 2);

    const char *text = "param k = 1\naxis x from 0 by 1 points 40 periodic\nfield u = k*x\nnext u = u[x+1]\n";
    assert_int_equal(tw_model_parse(text, "ring.pde", &model, &error), TW_OK);
    assert_int_equal(tw_model_set_number(model, "k", 1 + own % 2, &error), TW_OK);
    tw_model_set_ranks(model, ranks);
    assert_int_equal(tw_simulation_create(model, &(tw_options){.backend = "reference"}, &sim, &error), TW_OK);
    assert_int_equal(tw_simulation_step(sim, 33, &error), TW_OK);
    double block[20];
    assert_int_equal(tw_simulation_read_block(sim, "u", block, 20, &error), TW_OK);
    for (int i = 0; i < 20; i++) assert_int_equal(block[i], (1 + own % 2) * ((own / 2 * 20 + i + 33) % 40));
    tw_simulation_destroy(sim);
    tw_model_destroy(model);
    tw_ranks_destroy(ranks);

    assert_int_equal(tw_ranks_create(MPI_Comm_c2f(MPI_COMM_NULL), &ranks, &error), TW_INPUT);
    assert_non_null(strstr(error.message, "is not a communicator"));
}

int main(void) {
    tw_ranks *ranks = NULL;
    int level = 0;
    if (tw_ranks_create(0, &ranks, NULL) != TW_INPUT) return 1; /* before MPI has started */
    MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &level);
    const struct CMUnitTest tests[] = {cmocka_unit_test(halves_run_their_own_models)};
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    MPI_Finalize();
    return failures;
}
