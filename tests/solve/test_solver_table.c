/* The table of solvers agrees with the language's setting `solver`, and every entry is complete. */
#include <string.h>

#include "lang/settings.h"
#include "solve/core/solver.h"
#include "unit.h"

static void each_word_names_its_own_solver(void **state) {
    (void)state;
    const tw_setting_form *form = &tw_setting_forms[TW_SET_SOLVER];
    bool is_named[TW_SOLVER_KINDS] = {false};
    for (const char *const *word = form->words; *word; word++) {
        tw_solver_kind kind = tw_solver_named(*word);
        assert_int_not_equal(kind, TW_SOLVER_KINDS);
        assert_false(is_named[kind]);
        assert_non_null(strstr(form->help, *word));
        is_named[kind] = true;
    }
    for (tw_solver_kind kind = 0; kind < TW_SOLVER_KINDS; kind++) assert_true(is_named[kind]);
    assert_int_equal(tw_solver_named(form->words[TW_SOLVE_TRIDIAGONAL]), TW_SOLVER_TRIDIAGONAL);
    assert_int_equal(tw_solver_named("nonsense"), TW_SOLVER_KINDS);
}

static void each_solver_has_the_required_entries(void **state) {
    (void)state;
    for (tw_solver_kind kind = 0; kind < TW_SOLVER_KINDS; kind++) {
        const tw_solver_type *type = tw_solver_types[kind];
        if (kind != TW_SOLVER_AUTO) assert_true(type && type->create && type->solve && type->bytes && type->destroy);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_word_names_its_own_solver),
                                       cmocka_unit_test(each_solver_has_the_required_entries)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
