/* What each pass does to a small program. The program is also verified after every pass. */
#include <stdio.h>
#include <string.h>

#include "compilation.h"
#include "unit.h"

#define GRID "axis x from 0 by 1 points 20\nfield u = x\nset dt = 0.1\n"

static void expect_text(const char *text, const char *part, bool is_there) {
    if ((strstr(text, part) != NULL) != is_there)
        fail_msg("'%s' should %sbe in:\n%s", part, is_there ? "" : "not ", text);
}

/* The pass is the one that puts the text into the step, or the one that takes it out. */
static void expect_change(compilation *c, tw_compiler_pass_id pass, const char *part, bool is_there_after) {
    run_through(c, (tw_compiler_pass_id)(pass - 1));
    expect_text(dump_of_step(c), part, !is_there_after);
    run_through(c, pass);
    expect_text(dump_of_step(c), part, is_there_after);
}

static void examine_plain(compilation *c) {
    const char *formula = "  u'1 = exp(-u) + u*t\n";
    assert_string_equal(plain_step(c), formula);
    run_through(c, TW_IR_LINK);
    assert_string_equal(plain_step(c), formula);
}

static void the_plain_program_reads_as_it_was_written(void **state) {
    (void)state;
    compile_and(GRID "next u = exp(-u) + u*t\n", examine_plain);
}

static void examine_peel(compilation *c) {
    expect_change(c, TW_IR_PEEL, "region(x 7:8)", false);
    expect_text(dump_of_step(c), "peeled x 7:8", true);
    run_through(c, TW_IR_LINK);
}

static void a_point_source_is_peeled_off(void **state) {
    (void)state;
    compile_and(GRID "next u = u + delta(x=7)\n", examine_peel);
}

static void examine_hoist(compilation *c) {
    expect_change(c, TW_IR_HOIST, "sin(", false);
    expect_text(dump_of_step(c), "*table.", true);
    assert_int_equal(c->lowering->scheme->prepare[0]->tasks.count, 1);
    run_through(c, TW_IR_LINK);
}

static void a_steady_formula_becomes_a_table(void **state) {
    (void)state;
    compile_and(GRID "next u = u*sin(x)\n", examine_hoist);
}

static void examine_redundancy(compilation *c) {
    expect_change(c, TW_IR_REDUNDANCY, "(shared terms) over x -1:21", true);
    expect_text(dump_of_step(c), "tanh(u.0[", false);
    run_through(c, TW_IR_LINK);
    expect_text(plain_step(c), "tanh(u[x+1]) - tanh(u[x-1])", true);
}

static void a_flux_is_computed_once_a_point(void **state) {
    (void)state;
    compile_and(GRID "at x: dn(u) = 0\nlet f = tanh(u)\nnext u = f[x+1] - f[x-1]\n", examine_redundancy);
}

static void examine_arithmetic(compilation *c) {
    expect_change(c, TW_IR_ARITHMETIC, "fma(6, exp(u.0), u.0)", true);
    expect_change(c, TW_IR_FUNCTIONS, "exp(", false);
}

static void factors_merge_before_functions_are_expanded(void **state) {
    (void)state;
    compile_and(GRID "next u = 2*(3*exp(u)) + u\n", examine_arithmetic);
}

static void examine_ghosts(compilation *c) {
    expect_change(c, TW_IR_GHOSTS, "u.0[x+2] in buffer 0 = u.0[x-2]", true);
    expect_text(dump_of_step(c), "u.0[x+3]", false);
    assert_int_equal(c->step->tasks.count, 2); /* The other wall's ghosts are not read, so they are not filled. */
}

static void just_the_ghosts_that_are_read_are_filled(void **state) {
    (void)state;
    compile_and(GRID "at x: dn(u) = 0\nnext u = u[x+2]\n", examine_ghosts);
}

/* The measure takes the same point value as the boundary condition, but only after it has read the ghosts. */
static void examine_order(compilation *c) {
    run_through(c, TW_IR_LINK);
    const tw_routine *measure = c->lowering->scheme->measures[0];
    int position = 0;
    while (measure->tasks.items[position]->kind != TW_TASK_SAMPLE) position++;
    assert_string_equal(measure->tasks.items[position + 1]->label, "ghosts");
}

static void a_boundary_condition_gets_its_point_value_in_time(void **state) {
    (void)state;
    compile_and(GRID "field k = x\nat x: dn(u) = k(x=5 + t)\nmeasure m = max(u[x+1]) + k(x=5 + t) every dt\n",
                examine_order);
}

/* A table of exp(k) rounds differently from a kernel, so the step must not take the one that the measure made. */
static void examine_later(compilation *c) {
    expect_change(c, TW_IR_GHOSTS, "(ghosts)", true);
    expect_text(dump_of_step(c), "table", false);
    assert_int_equal(c->lowering->scheme->prepare[0]->tasks.count, 1);
}

static void a_later_statement_does_not_change_a_step(void **state) {
    (void)state;
    compile_and(
        "axis x from 0 by 1 points 9\naxis y from 0 by 1 points 9\nfield k = x*y\nfield u\nat walls: dn(u) = exp(k)\n"
        "next u = u[x+1]\nmeasure m = max(u*exp(k)) every dt\nset dt = 0.1\n",
        examine_later);
}

static void examine_fusion(compilation *c) {
    run_through(c, TW_IR_GHOSTS);
    assert_int_equal(c->step->tasks.count, 2);
    run_through(c, TW_IR_FUSION);
    assert_int_equal(c->step->tasks.count, 1);
    assert_int_equal(first_task(c, TW_TASK_UPDATE)->stores.count, 2);
}

static void updates_that_share_a_load_are_fused(void **state) {
    (void)state;
    compile_and(GRID "field v\nfield w\nnext v = 2*u\nnext w = u*u\n", examine_fusion);
}

static void examine_buffers(compilation *c) {
    expect_change(c, TW_IR_BUFFERS, "u.2 in buffer 0 = u.0*u.0", true);
    expect_text(dump_of_step(c), "u.3 in buffer 1 = u.2[x+1]", true);
}

static void only_a_pointwise_update_works_in_place(void **state) {
    (void)state;
    compile_and(GRID "at x: dn(u) = 0\nnext u = u*u\nnext u = u[x+1]\n", examine_buffers);
}

static void run_all_passes(compilation *c) {
    run_through(c, TW_IR_LINK);
}

static void every_integrator_gives_a_sound_program(void **state) {
    (void)state;
    for (int method = 0; method < TW_METHODS; method++) {
        const tw_integrator *integrator = &tw_integrators[method];
        char model[500];
        snprintf(model, sizeof model,
                 "axis x from 0 to 1 points 12\naxis y from 0 to 1 cells 8 periodic\nfield u = x\nfield p\n"
                 "at x: u + dn(u) = t, dn(p) = 0\nsolve p: laplace(p) = u - mean(u)\n"
                 "d(u,t%s) = div(exp(u)*grad(u)) + d(p,y) + delta(x=0.5, y=0.5)\nset method = %s\nset dt = 0.001\n",
                 integrator->kind == TW_INTEGRATOR_TWO_LEVEL ? ",t" : "", tw_integrator_name(integrator));
        compile_and(model, run_all_passes);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_plain_program_reads_as_it_was_written),
        cmocka_unit_test(a_point_source_is_peeled_off),
        cmocka_unit_test(a_steady_formula_becomes_a_table),
        cmocka_unit_test(a_flux_is_computed_once_a_point),
        cmocka_unit_test(factors_merge_before_functions_are_expanded),
        cmocka_unit_test(just_the_ghosts_that_are_read_are_filled),
        cmocka_unit_test(a_boundary_condition_gets_its_point_value_in_time),
        cmocka_unit_test(a_later_statement_does_not_change_a_step),
        cmocka_unit_test(updates_that_share_a_load_are_fused),
        cmocka_unit_test(only_a_pointwise_update_works_in_place),
        cmocka_unit_test(every_integrator_gives_a_sound_program),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
