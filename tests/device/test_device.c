/* Tests the device interface on the chosen device: memory, kernels, recordings and failures. */
#include <string.h>

#include "base/library.h"
#include "device/chosen_device.h"
#include "unit.h"

extern const char test_device_kernels[];

typedef struct affine {
    double factor;
    float offset;
    int count;
} affine;

static tw_device *device;
static tw_module *module;
static tw_error error;

static void succeed(tw_status status) {
    if (status != TW_OK) fail_msg("%s", error.message);
}

static tw_device_kernel *kernel(const char *name) {
    tw_device_kernel *found = NULL;
    succeed(tw_module_kernel(module, name, &found, &error));
    return found;
}

static tw_address upload(const void *values, size_t bytes) {
    tw_address address = 0;
    succeed(tw_device_allocate(device, bytes, &address, &error));
    tw_device_write(device, address, values, bytes);
    return address;
}

static void copies_reach_inside_allocations(void **state) {
    (void)state;
    char text[] = "0123456789";
    tw_address first = upload(text, sizeof text), second = upload("abcdefghij", sizeof text);
    tw_device_copy(device, first + 1, second + 5, 3);
    tw_device_zero(device, first + 7, 1);
    tw_device_free(device, second);
    succeed(tw_device_read(device, text, first + 1, 9, &error));
    assert_string_equal(text, "fgh456");
}

static void products_are_not_fused(void **state) {
    (void)state;
    double x = 1 + 0x1p-30;
    affine map = {1 - 0x1p-30, -1, 1};
    tw_address address = upload(&x, sizeof x);
    TW_LAUNCH(kernel("apply"), &(tw_launch){.threads = {64}}, TW_ADDRESS(address), TW_VALUE(map));
    succeed(tw_device_read(device, &x, address, sizeof x, &error));
    assert_true(x == 0);
}

/* The mock takes any address for a context, so this runs on it alone. */
static void the_hosts_cuda_context_stays_current(void **state) {
    static const char *const names[] = {"cuCtxGetCurrent", "cuCtxSetCurrent", NULL};
    struct {
        unsigned (*get)(void **), (*set)(void *);
    } context;
    if (strcmp(tw_device_about(device)->name, "Host fibres") != 0) skip();
    succeed(tw_library_open("libcuda.so.1", "", names, &context, &error));
    void *hosts[] = {&context, NULL};
    for (int i = 0; i < TW_COUNT(hosts); i++) {
        tw_device *second = NULL;
        void *current = NULL;
        context.set(hosts[i]);
        succeed(tw_device_open(TW_CUDA, 0, &second, &error));
        copies_reach_inside_allocations(state);
        products_are_not_fused(state);
        tw_device_close(second);
        context.get(&current);
        assert_ptr_equal(current, hosts[i]);
    }
}

static void recordings_run_only_when_replayed(void **state) {
    (void)state;
    double x[101];
    for (int i = 0; i < TW_COUNT(x); i++) x[i] = i;
    tw_address address = upload(x, sizeof x);
    tw_device_kernel *apply = kernel("apply");
    tw_launch launch = {.blocks = {2}, .threads = {64}};
    tw_recording *recording = NULL;
    tw_device_record(device);
    for (affine map = {2, 1, 100}; map.factor < 4; map.factor++)
        TW_LAUNCH(apply, &launch, TW_ADDRESS(address), TW_VALUE(map));
    succeed(tw_device_end_recording(device, &recording, &error));
    tw_recording_replay(recording);
    tw_recording_replay(recording);
    succeed(tw_device_read(device, x, address, sizeof x, &error));
    tw_recording_free(recording);
    for (int i = 0; i < TW_COUNT(x); i++) assert_true(x[i] == (i < 100 ? 36 * i + 28 : i));
}

static void threads_share_memory_across_barriers(void **state) {
    (void)state;
    unsigned x[3 * 128];
    uint64_t total = 0;
    for (int i = 0; i < TW_COUNT(x); i++) x[i] = (unsigned)i;
    tw_address address = upload(x, sizeof x), sum = upload(&total, sizeof total);
    int last_word = tw_device_about(device)->shared_bytes > 65536 ? 15000 : 4000;
    tw_launch launch = {.blocks = {1, 3}, .threads = {32, 4}, .shared_bytes = 4 * ((size_t)last_word + 1)};
    TW_LAUNCH(kernel("reverse"), &launch, TW_ADDRESS(address), TW_ADDRESS(sum), TW_VALUE(last_word));
    succeed(tw_device_read(device, x, address, sizeof x, &error));
    succeed(tw_device_read(device, &total, sum, sizeof total, &error));
    for (int i = 0; i < TW_COUNT(x); i++) assert_int_equal(x[i], i ^ 127);
    assert_int_equal(total, 383 * 384 / 2);
}

static void lanes_exchange_values(void **state) {
    (void)state;
    if (chosen_device_kind() != TW_CUDA) skip();
    int out[64][4] = {0};
    tw_address address = upload(out, sizeof out);
    TW_LAUNCH(kernel("shuffle"), &(tw_launch){.threads = {64}}, TW_ADDRESS(address));
    succeed(tw_device_read(device, out, address, sizeof out, &error));
    for (int x = 0; x < 64; x++) {
        int expected[] = {496 + x / 32 * 1024, x % 32 ? x - 1 : x, x % 8 < 6 ? x + 2 : x, 7};
        assert_memory_equal(out[x], expected, sizeof expected);
    }
}

static void tensor_cores_multiply_matrices(void **state) {
    (void)state;
    if (chosen_device_kind() != TW_CUDA) skip();
    float a[256], b[128], product[128] = {0};
    for (int i = 0; i < 256; i++) a[i] = (float)(i * 7 % 23 - 11);
    for (int i = 0; i < 128; i++) b[i] = (float)(i * 5 % 19 - 9);
    tw_address result = upload(product, sizeof product);
    TW_LAUNCH(kernel("multiply"), &(tw_launch){.threads = {32}}, TW_ADDRESS(upload(a, sizeof a)),
              TW_ADDRESS(upload(b, sizeof b)), TW_ADDRESS(result));
    succeed(tw_device_read(device, product, result, sizeof product, &error));
    for (int i = 0; i < 128; i++) {
        float sum = 0;
        for (int k = 0; k < 16; k++) sum += a[i / 8 * 16 + k] * b[8 * k + i % 8];
        assert_true(product[i] == sum);
    }
}

static void expect_failure(tw_status status, const char *words) {
    assert_int_equal(status, TW_SYSTEM);
    if (!strstr(error.message, words)) fail_msg("no '%s' in: %s", words, error.message);
}

static void failures_say_what_went_wrong(void **state) {
    (void)state;
    tw_address address = 0;
    tw_module *broken = NULL;
    tw_device_kernel *missing = NULL;
    tw_device *absent = NULL;
    expect_failure(tw_device_allocate(device, (size_t)1 << 46, &address, &error), "too little device memory");
    expect_failure(tw_device_compile(device, "TW_KERNEL(1) f() { misspelt = 1; }", &broken, &error), "misspelt");
    expect_failure(tw_module_kernel(module, "absent", &missing, &error), "absent");
    expect_failure(tw_device_open(chosen_device_kind(), 99, &absent, &error), "device 99");
    succeed(tw_device_wait(device, &error));

    affine map = {0};
    TW_LAUNCH(kernel("apply"), &(tw_launch){.threads = {1 << 20}}, TW_ADDRESS(0), TW_VALUE(map));
    expect_failure(tw_device_wait(device, &error), "apply");
    expect_failure(tw_device_allocate(device, 1, &address, &error), "apply");
}

static int open_device(void **state) {
    (void)state;
    device = open_chosen_device();
    succeed(tw_device_compile(device, test_device_kernels, &module, &error));
    return 0;
}

static int close_device(void **state) {
    (void)state;
    tw_device_close(device);
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(copies_reach_inside_allocations),
        cmocka_unit_test(products_are_not_fused),
        cmocka_unit_test(the_hosts_cuda_context_stays_current),
        cmocka_unit_test(recordings_run_only_when_replayed),
        cmocka_unit_test(threads_share_memory_across_barriers),
        cmocka_unit_test(lanes_exchange_values),
        cmocka_unit_test(tensor_cores_multiply_matrices),
        cmocka_unit_test(failures_say_what_went_wrong), /* last, as it leaves the device failed */
    };
    return cmocka_run_group_tests(tests, open_device, close_device);
}
