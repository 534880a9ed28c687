/* Work that kernels share: between updates that are merged, and between neighbours along a row. Each model must get
 * the sharing that it is meant to show, and keep the bits of the reference, which has none. */
#include <stdlib.h>
#include <string.h>

#include "exec/random_model.h"
#include "unit.h"

/* Fields u and v are on the faces, and p and q in the cells. */
static char *model_with(const char *statements, const int shape[3], bool periodic, const char *precision) {
    tw_text text = {0};
    for (int axis = 0; axis < 3 && shape[axis]; axis++)
        tw_text_add(&text, "axis %c from 0 by 1 cells %d%s\n", (shape[2] ? "zxy" : "xy")[axis], shape[axis],
                    periodic ? " periodic" : "");
    tw_text_add(&text,
                "field p = 1 + uniform()\nfield q = 1 + uniform()\nfield u staggered x = uniform()\n"
                "field v staggered y = uniform()\n%s%s\nmeasure line = p(%sx = 0.5, y = linspace(0, 1, %d)) every dt\n"
                "set dt = 0.01\nset precision = %s\n",
                periodic ? "" : "at walls: u = 0.1, v = 0.2, dn(p) = 0\n", statements, shape[2] ? "z = 1, " : "",
                PROBE_POINTS, precision);
    return text.data;
}

static int count_updates(const tw_compiled *compiled) {
    int count = 0;
    TW_EACH (task, compiled->scheme->step->tasks) count += (*task)->kind == TW_TASK_UPDATE && !(*task)->on_wall;
    return count;
}

static void compare_with_reference(trial *run, const char *text) {
    trial expected;
    assert_true(trial_compile(&expected, text, "reference", 1, TW_OPTIMISED));
    trial_run(&expected, 5);
    trial_run(run, 5);
    trial_compare(run, &expected, 0, text);
    trial_release(&expected);
    trial_release(run);
}

#define PRESSURE "\nnext p = p - dt*(d(u,x) + d(v,y))"
#define VELOCITIES "next u = u - dt*d(p,x)\nnext v = v - dt*d(p,y)\n"

static void updates_merge_just_where_that_is_safe(void **state) {
    static const struct {
        const char *statements;
        int updates;
    } cases[] = {
        {VELOCITIES PRESSURE, 2},
        /* On the faces that are dropped, these are 0/0. */
        {"next u = u + dt*d(p,x)/abs(d(p,x))\nnext v = v + dt*d(p,y)/abs(d(p,y))" PRESSURE, 2},
        {"next q = q/2 + p\nnext p = p + dt*q", 1},
        {"next q = q/2 + p + delta(x=1, y=1)\nnext p = p + dt*q", 1},
        {"next q = q/2 + p + delta(x=1, y=1)\nnext p = p + dt*q + delta(x=2, y=0)", 2},
        {"at walls: dn(q) = 0\nnext q = q/2 + p\nnext p = p + dt*q[x+1]", 2},
        {"next q = 3\nnext p = p + dt*q", 2},
        {"next q = p[x+1] + q/2\nnext p = p/2 + 1", 2}, /* p could no longer be updated in place */
        {"next u = u - dt*d(p,x)\nnext q = q + dt*d(u,x)\nnext v = v - dt*d(p,y)" PRESSURE, 2},
        {"next u = u - dt*d(p,x)\nnext q = q + dt*mean(u)\nnext v = v - dt*d(p,y)" PRESSURE, 4},
        /* The second reads the same ghosts, after they have changed. */
        {"scalar s\nat walls: dn(q) = s\nnext u = u + dt*d(q,x,x)\nnext s = s + 1\nnext v = v + dt*q[x+1]\nnext q = "
         "q/2 + d(v,y)",
         3},
    };
    static const int shapes[][3] = {{3, 3}, {7, 37}, {3, 5, 18}};
    (void)state;
    for (int i = 0; i < TW_COUNT(cases) * TW_COUNT(shapes); i++) {
        char *text = model_with(cases[i / 3].statements, shapes[i % 3], false, i % 2 ? "f32" : "f64");
        trial run;
        setenv("TILEWAVE_TILE", "3,2,21", 1);
        assert_true(trial_compile(&run, text, i % 3 == i / 3 % 3 && i < 12 ? "cpu" : "reference", 2, TW_FUSED));
        if (count_updates(run.compiled) != cases[i / 3].updates)
            fail_msg("%d updates in:\n%s", count_updates(run.compiled), text);
        compare_with_reference(&run, text);
        free(text);
    }
}

static void fluxes_are_carried_along_rows(void **state) {
    static const struct {
        const char *statements, *precision, *tiling;
        int shape[3];
        bool periodic;
    } cases[] = {
        {"next p = p + dt*d(d(p,y)/(1 + d(p,y)^2), y)", "f32", "off", {5, 1031}, false},
        {"let s = (p + q)/2\nlet F = s*s[y+1] + q\nnext p = p + dt*(F*F[y-1] + F[y-2])",
         "f64",
         "3,4,5",
         {6, 203},
         true},
        {"next p = p + dt*(d(p*p*v,y) + d(p*p*u,x))\n" VELOCITIES, "bf16", "2,2,3,45", {3, 5, 301}, false},
    };
    (void)state;
    for (int i = 0; i < TW_COUNT(cases); i++) {
        char *text = model_with(cases[i].statements, cases[i].shape, cases[i].periodic, cases[i].precision);
        trial run;
        tw_text source = {0};
        setenv("TILEWAVE_TILE", cases[i].tiling, 1);
        assert_true(trial_compile(&run, text, "cpu", 2, TW_FUSED));
        assert_int_equal(tw_emit_c(&run.compiled->layout, &source, NULL, NULL), TW_OK);
        if (!strstr(source.data, "SPLICE(before")) fail_msg("nothing is carried in:\n%s", text);
        compare_with_reference(&run, text);
        free(source.data);
        free(text);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(updates_merge_just_where_that_is_safe),
                                       cmocka_unit_test(fluxes_are_carried_along_rows)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
