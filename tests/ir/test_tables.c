/* Each row of the tables of operations and integrators, against its own definition. A new row is tested as it comes. */
#include <math.h>
#include <string.h>

#include "ir/arithmetic.h"
#include "scheme/time/integrators.h"
#include "unit.h"

/* Puts arguments[i] in place of the load of array i, so that the formula folds to a constant. */
static const tw_node *substitute(tw_rewriter *rewriter, const tw_node *node) {
    const double *arguments = rewriter->context;
    return node->op == TW_LOAD ? tw_constant(rewriter->graph, arguments[node->id]) : NULL;
}

static double value_at(tw_graph *graph, const tw_node *formula, double x, double y) {
    double arguments[] = {x, y};
    tw_rewriter rewriter = {.graph = graph, .rule = substitute, .context = arguments, .literal = true};
    return tw_rewrite(&rewriter, formula)->value;
}

static void expect_near(const char *name, const char *what, double found, double wanted, double tolerance) {
    if (!(fabs(found - wanted) <= tolerance * fmax(1, fabs(wanted))))
        fail_msg("%s: its %s is %.17g, not %.17g", name, what, found, wanted);
}

static void check_function(tw_graph *graph, tw_op op, double x, double y) {
    const tw_op_info *info = &tw_ops[op];
    const tw_node *call = tw_literal(graph, op, tw_load_node(graph, 0, 1, NULL), tw_load_node(graph, 1, 1, NULL), NULL);
    double value = tw_op_apply(op, x, y, 0);
    if (isnan(value)) return; /* The point is outside the function's domain. */
    const tw_node *expanded = call;
    tw_expand_functions(graph, TW_F64, &(tw_nodes){&expanded, 1, 1});
    assert_false(tw_op_is_expanded(expanded->op));
    expect_near(info->name, "expansion", value_at(graph, expanded, x, y), value, 1e-14);
    for (int which = 0; which < info->arity; which++) {
        double dx = which ? 0 : 1e-6;
        double dy = which ? 1e-6 : 0;
        double slope = (tw_op_apply(op, x + dx, y + dy, 0) - tw_op_apply(op, x - dx, y - dy, 0)) / 2e-6;
        double derivative = info->derivative ? value_at(graph, info->derivative(graph, call, which), x, y) : 0;
        expect_near(info->name, "derivative", derivative, slope, 1e-7);
    }
}

static void check_functions(void *context) {
    tw_graph graph = {.unit = context};
    for (tw_op op = TW_ADD; op < TW_OPS; op++) {
        assert_non_null(tw_ops[op].name);
        if (op >= TW_MIN && op != TW_FMOD && !tw_op_is_expanded(op)) fail_msg("%s has no expansion", tw_ops[op].name);
        if (!tw_ops[op].is_builtin && op < TW_MIN) continue;
        if (tw_ops[op].arity > 2) continue;
        check_function(&graph, op, 0.37, 1.3);
        check_function(&graph, op, -0.62, 0.45);
        check_function(&graph, op, 2.3, -0.7);
    }
}

static void expansions_and_derivatives_agree_with_each_function(void **state) {
    (void)state;
    tw_unit unit = {0};
    tw_error error;
    assert_int_equal(tw_unit_try(&unit, check_functions, &unit, &error), TW_OK);
    tw_unit_release(&unit);
}

/* Two of Butcher's conditions for each order p: b c^(p-1) = 1/p, and b A^(p-1) 1 = 1/p!. */
static void check_order(const tw_integrator *method) {
    const tw_tableau *t = method->tableau;
    double power[TW_MOST_STAGES];
    for (int i = 0; i < t->stages; i++) power[i] = 1;
    double factorial = 1;
    for (int p = 1; p <= method->order; p++) {
        double quadrature = 0;
        double linear = 0;
        for (int i = t->stages - 1; i >= 0; i--) { /* Going backwards lets A act in place. */
            linear += t->weights[i] * power[i];
            power[i] = 0;
            double c = 0;
            for (int j = 0; j < i; j++) {
                c += t->a[i][j];
                power[i] += t->a[i][j] * power[j];
            }
            quadrature += t->weights[i] * pow(c, p - 1);
        }
        factorial *= p;
        expect_near(tw_integrator_name(method), "quadrature", quadrature, 1.0 / p, 1e-14);
        expect_near(tw_integrator_name(method), "Taylor coefficient", linear, 1 / factorial, 1e-14);
    }
}

static void each_integrator_has_a_word_a_step_and_its_order(void **state) {
    (void)state;
    for (const tw_integrator *method = tw_integrators; method < tw_integrators + TW_METHODS; method++) {
        assert_non_null(tw_integrator_name(method));
        assert_non_null(strstr(tw_setting_forms[TW_SET_METHOD].help, tw_integrator_name(method)));
        assert_true(method->lower_step != NULL);
        if (method->tableau) check_order(method);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(expansions_and_derivatives_agree_with_each_function),
        cmocka_unit_test(each_integrator_has_a_word_a_step_and_its_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
