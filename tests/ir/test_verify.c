/* The verifier, on programs that are broken on purpose. */
#include <string.h>

#include "compilation.h"
#include "ir/verify.h"
#include "unit.h"

/* Its step is a reduction, two updates, and after the ghost pass a wrap between them. */
static const char model[] = "axis x from 0 by 1 cells 20 periodic\nfield u = x\nset dt = 0.1\n"
                            "next u = exp(u)*x + mean(u) + delta(x=3.5)\nnext u = u[x+1] + u[x-1]\n";

static void expect_fault(compilation *c, tw_compiler_pass_id last, const char *wanted) {
    const char *fault = tw_verify_program(&c->graph, c->program, last);
    if (!fault || !strstr(fault, wanted)) fail_msg("wanted '%s', and got '%s'", wanted, fault ? fault : "no fault");
}

static void swap_with_next(compilation *c, int position) {
    tw_task **tasks = c->step->tasks.items + position;
    tw_task *first = tasks[0];
    tasks[0] = tasks[1];
    tasks[1] = first;
}

static void examine_order(compilation *c) {
    run_through(c, TW_IR_PLAIN);
    swap_with_next(c, 0);
    expect_fault(c, TW_IR_PLAIN, "reads a slot before it is defined");
    swap_with_next(c, 0);
    swap_with_next(c, 1);
    expect_fault(c, TW_IR_PLAIN, "reads a value before it is defined");
}

static void a_use_before_the_definition_is_caught(void **state) {
    (void)state;
    compile_and(model, examine_order);
}

static void examine_twice(compilation *c) {
    run_through(c, TW_IR_PLAIN);
    c->step->tasks.items[2] = first_task(c, TW_TASK_UPDATE);
    expect_fault(c, TW_IR_PLAIN, "defines a value for the second time");
    c->step->tasks.items[1] = first_task(c, TW_TASK_REDUCE);
    expect_fault(c, TW_IR_PLAIN, "defines a slot for the second time");
}

static void a_second_definition_is_caught(void **state) {
    (void)state;
    compile_and(model, examine_twice);
}

/* The verifier is told that the pass has run, just before it does. */
static void expect_missed(compilation *c, tw_compiler_pass_id pass, const char *wanted) {
    run_through(c, (tw_compiler_pass_id)(pass - 1));
    expect_fault(c, pass, wanted);
}

static void examine_skipped(compilation *c) {
    expect_missed(c, TW_IR_PEEL, "still holds a region");
    expect_missed(c, TW_IR_HOIST, "still reads a loop index");
    expect_missed(c, TW_IR_FUNCTIONS, "still holds a function");
    expect_missed(c, TW_IR_GHOSTS, "no wrap has filled");
    expect_missed(c, TW_IR_BUFFERS, "has no buffer");
    expect_missed(c, TW_IR_LINK, "has no instructions");
}

static void a_pass_that_did_nothing_is_caught(void **state) {
    (void)state;
    compile_and(model, examine_skipped);
}

static void examine_clobber(compilation *c) {
    run_through(c, TW_IR_BUFFERS);
    tw_value *values = c->program->values.items;
    int u = c->lowering->scheme->variables[0].value;
    values[first_task(c, TW_TASK_UPDATE)->stores.items[0].value].buffer = values[u].buffer;
    expect_fault(c, TW_IR_BUFFERS, "whose buffer has been overwritten");
}

static void two_live_values_in_one_buffer_are_caught(void **state) {
    (void)state;
    compile_and("axis x from 0 by 1 cells 20\nfield u = x\nfield v\nnext v = 1\nnext u = u + 1\nset dt = 0.1\n",
                examine_clobber);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_use_before_the_definition_is_caught),
        cmocka_unit_test(a_second_definition_is_caught),
        cmocka_unit_test(a_pass_that_did_nothing_is_caught),
        cmocka_unit_test(two_live_values_in_one_buffer_are_caught),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
