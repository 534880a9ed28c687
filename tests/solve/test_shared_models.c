/* Models with solves, on 2, 3, 4 and 6 ranks against one. It runs on 6. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "ranks/ranks.h"
#include "unit.h"

enum { GROUPS = 3 };
static tw_ranks *groups[GROUPS]; /* of 2 or 4 ranks, of 3, and of 6 */

static void require(tw_status status, const tw_error *error) {
    if (status != TW_OK) fail_msg("%s", error->message);
}

static tw_simulation *run(tw_model *model, tw_ranks *ranks) {
    tw_simulation *sim = NULL;
    tw_error error;
    tw_model_set_ranks(model, ranks);
    require(tw_simulation_create(model, &(tw_options){.backend = "reference", .threads = 1}, &sim, &error), &error);
    require(tw_simulation_step(sim, 3, &error), &error);
    return sim;
}

static double *read_field(const tw_simulation *sim, const char *name, int64_t *count) {
    int rank = 0;
    int64_t shape[TW_AXES];
    tw_error error;
    require(tw_simulation_shape(sim, name, &rank, shape, &error), &error);
    for (*count = 1; rank > 0;) *count *= shape[--rank];
    double *values = malloc((size_t)*count * sizeof *values);
    require(tw_simulation_read(sim, name, values, *count, &error), &error);
    return values;
}

/* The largest difference in any field, over that field's largest value. */
static double difference(const tw_simulation *sim, const tw_simulation *alone) {
    double worst = 0;
    for (int field = 0; tw_simulation_field_name(sim, field); field++) {
        int64_t count = 0;
        const char *name = tw_simulation_field_name(sim, field);
        double *found = read_field(sim, name, &count), *expected = read_field(alone, name, &count);
        double miss = 0, size = 1e-300;
        for (int64_t i = 0; i < count; i++) {
            assert_true(isfinite(found[i]));
            miss = fmax(miss, fabs(found[i] - expected[i]));
            size = fmax(size, fabs(expected[i]));
        }
        worst = fmax(worst, miss / size);
        free(found);
        free(expected);
    }
    return worst;
}

static void compare(tw_model *model, const char *name, double limit) {
    tw_simulation *alone = run(model, NULL);
    for (int group = 0; group < GROUPS; group++) {
        tw_simulation *sim = run(model, groups[group]);
        double miss = difference(sim, alone);
        if (!(miss <= limit)) fail_msg("%s\nis %g out on %d ranks", name, miss, tw_ranks_count(groups[group]));
        tw_simulation_destroy(sim);
    }
    tw_simulation_destroy(alone);
    tw_model_destroy(model);
}

#define BOX                                                                                                            \
    "axis x from 0 to 1 cells 13\naxis y from 0 to 1 cells 12 periodic\naxis z from 0 to 1 points 14\n"                \
    "field u = sin(3*x)*z + y*(1 - y)\nat x: dn(u) = 0\nat z: u = 1 + t\nset dt = 0.01\n"
#define PLATE "axis x from 0 to 1 points 23\naxis y from 0 to 1 cells 26\nset dt = 0.01\nset precision = f64\n"

static void models_agree_with_one_rank(void **state) {
    (void)state;
    static const struct {
        const char *text;
        double limit;
    } models[] = {
        {BOX "d(u,t) = laplace(u)\nset method = adi\nset precision = f32\n", 2e-6},
        {BOX "d(u,t) = laplace(u)\nset method = adi\nset precision = f16\n", 2e-3},
        {BOX "d(u,t) = div((1 + u^2)*grad(u))\nset method = adi\nset precision = f64\n", 1e-13},
        {BOX "d(u,t) = laplace(u)\nset method = implicit\nset precision = f64\nset tolerance = 1e-13\n", 1e-11},
        {PLATE "field u = x*y\nat walls: u = x\nd(u,t) = laplace(u)\nset method = adi\nset order = 4\n", 1e-13},
        /* Tables along one axis, and a singular system. */
        {PLATE "field k over x = 1 + x\nfield u = x\nat walls: dn(u) = 0\n"
               "solve u: k*d(u,x,x) + d(u,y,y) = previous(u)/20 + cos(pi*y)\nset tolerance = 1e-13\n",
         1e-11},
        {"axis x from 0 to 1 points 41\nfield u\nat x: u = t\nset dt = 0.1\nset precision = f64\n"
         "solve u: d(u,x,x) = previous(u) + sin(5*x)\n",
         1e-13}};
    for (int i = 0; i < TW_COUNT(models); i++) {
        tw_model *model = NULL;
        tw_error error;
        require(tw_model_parse(models[i].text, "shared.pde", &model, &error), &error);
        compare(model, models[i].text, models[i].limit);
    }
}

int main(void) {
    setenv("CMOCKA_TEST_ABORT", "1", 1); /* or the other ranks would wait */
    tw_ranks *all = NULL;
    if (tw_ranks_join(&all, NULL) != TW_OK || tw_ranks_count(all) != 6) return 1;
    const int colours[] = {tw_ranks_own(all) < 2, tw_ranks_own(all) % 2, 0};
    for (int i = 0; i < GROUPS; i++)
        if (tw_ranks_split(all, colours[i], &groups[i], NULL) != TW_OK) return 1;
    const struct CMUnitTest tests[] = {cmocka_unit_test(models_agree_with_one_rank)};
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    for (int i = 0; i < GROUPS; i++) tw_ranks_destroy(groups[i]);
    tw_ranks_destroy(all);
    return failures;
}
