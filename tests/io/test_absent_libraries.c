#include "example_run.h"

static void names_the_package(void **state) {
    (void)state;
    const char *inputs[][2] = {
        {"a.nc", "libnetcdf-dev"}, {"a.png", "libpng-dev"}, {"a.jpg", "libjpeg-dev"}, {"a.npz", "libzip-dev"}};
    for (int i = 0; i < TW_COUNT(inputs); i++) {
        tw_array array;
        tw_error error;
        write_text(inputs[i][0], "data");
        assert_int_equal(tw_load(inputs[i][0], NULL, NULL, &array, &error), TW_SYSTEM);
        assert_mentions(&error, inputs[i][1]);
    }
    example_run *run = example_create(TW_F32, 4, 0, 0);
    assert_open_fails(run, "b.nc", TW_SYSTEM, "libnetcdf-dev");
    assert_open_fails(run, "b.png", TW_SYSTEM, "libcairo2-dev");
    assert_open_fails(run, "b.gif", TW_SYSTEM, "libcairo2-dev");
    example_destroy(run);
}

int main(void) {
    const struct CMUnitTest tests[] = {scratch_test(names_the_package)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
