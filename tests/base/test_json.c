/* The JSON writer's commas, escapes and numbers. */
#include <math.h>
#include <stdlib.h>

#include "base/json.h"
#include "unit.h"

static void nested_values_are_separated_and_escaped(void **state) {
    (void)state;
    tw_json json = {0};
    tw_json_begin_object(&json, NULL);
    tw_json_begin_array(&json, "none");
    tw_json_end_array(&json);
    tw_json_string(&json, "a\"b", "\\\né");
    tw_json_numbers(&json, "x", (double[]){0.1, 0.1 + 0.2, NAN, -INFINITY}, 4);
    tw_json_begin_object(&json, "inner");
    tw_json_integer(&json, "n", INT64_MAX);
    tw_json_end_object(&json);
    tw_json_boolean(&json, "ok", false);
    tw_json_end_object(&json);
    assert_string_equal(json.text.data, "{\"none\": [], \"a\\u0022b\": \"\\u005c\\u000aé\", "
                                        "\"x\": [0.1, 0.30000000000000004, null, null], "
                                        "\"inner\": {\"n\": 9223372036854775807}, \"ok\": false}");
    free(json.text.data);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(nested_values_are_separated_and_escaped)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
