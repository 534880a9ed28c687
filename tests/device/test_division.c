/* The kernels' own division and square root against the device's, on random bits and on the ends of the range.
 * A number on the command line multiplies the samples. */
#include <stdlib.h>

#include "device/chosen_device.h"
#include "unit.h"

extern const char tw_gpu_prelude[], test_division_kernel[];

static int rounds = 16;

static void compare(int bits) {
    enum { THREADS = 256, BLOCKS_A_PROCESSOR = 8 };
    tw_device *device = open_chosen_device();
    tw_module *module = NULL;
    tw_device_kernel *kernel = NULL;
    tw_address address = 0;
    tw_text source = {0};
    tw_error error;
    uint64_t counts[3] = {0}; /* of wrong quotients, of wrong roots, and of all that were compared */
    tw_text_add(&source, "#define REAL_BITS %d\n%s%s", bits, tw_gpu_prelude, test_division_kernel);
    if (tw_device_compile_flushing(device, source.data, &module, &error) ||
        tw_module_kernel(module, "compare", &kernel, &error) ||
        tw_device_allocate(device, sizeof counts, &address, &error))
        fail_msg("%s", error.message);
    tw_device_zero(device, address, sizeof counts);
    tw_launch launch = {.blocks = {BLOCKS_A_PROCESSOR * (unsigned)tw_device_about(device)->processors},
                        .threads = {THREADS}};
    TW_LAUNCH(kernel, &launch, TW_ADDRESS(address), TW_VALUE(rounds));
    if (tw_device_read(device, counts, address, sizeof counts, &error)) fail_msg("%s", error.message);
    print_message("%.2g pairs in f%d\n", (double)counts[2], bits);
    assert_int_equal(counts[0], 0);
    assert_int_equal(counts[1], 0);
    assert_true(counts[2] > (uint64_t)rounds * launch.blocks[0] * THREADS / 2);
    free(source.data);
    tw_device_close(device);
}

static void floats_round_correctly(void **state) {
    (void)state;
    compare(32);
}

static void doubles_round_correctly(void **state) {
    (void)state;
    compare(64);
}

int main(int count, char **words) {
    if (count > 1) rounds *= (int)strtol(words[1], NULL, 10);
    const struct CMUnitTest tests[] = {cmocka_unit_test(floats_round_correctly),
                                       cmocka_unit_test(doubles_round_correctly)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
