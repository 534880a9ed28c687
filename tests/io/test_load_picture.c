#include <stdlib.h>

#include "scratch.h"

static void reads_stored_values_as_grey(void **state) {
    (void)state;
    assert_loads_sample(SAMPLES "grey_with_gamma.png", NULL, 1 / 255.0, 1e-15);
    assert_loads_sample(SAMPLES "palette.png", NULL, 1 / 255.0, 1e-15);
    assert_loads_sample(SAMPLES "grey16.png", NULL, 300 / 65535.0, 1e-15);
    assert_loads_sample(SAMPLES "magenta_with_alpha.png", NULL, (0.299 + 0.114) / 255, 1e-15);
    assert_loads_sample(SAMPLES "colour.jpg", NULL, 1 / 255.0, 1.5 / 255);
}

static void reads_one_bit_as_0_or_1(void **state) {
    (void)state;
    tw_array mask = must_load(SAMPLES "mask.png", NULL);
    for (int k = 0; k < 48; k++) assert_true(element(&mask, k / 8, k % 8, 0) == (sample_value(k / 8, k % 8) % 3 == 0));
    free(mask.data);
}

static void refuses_damaged_pictures(void **state) {
    (void)state;
    assert_cuts_refused(SAMPLES "grey16.png", 110);
    assert_cuts_refused(SAMPLES "colour.jpg", 534);
    write_text("a.png", "<html>Not found</html>");
    write_text("a.jpeg", "<html>Not found</html>");
    assert_refused("a.png", NULL, "PNG");
    assert_refused("a.jpeg", NULL, "JPEG");
}

int main(void) {
    const struct CMUnitTest tests[] = {scratch_test(reads_stored_values_as_grey), scratch_test(reads_one_bit_as_0_or_1),
                                       scratch_test(refuses_damaged_pictures)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
