/* Opens the device that TILEWAVE_TEST_DEVICE names, so that one test program serves CUDA and OpenCL. */
#include "device/chosen_device.h"

#include <stdio.h>
#include <stdlib.h>

tw_device_kind chosen_device_kind(void) {
    const char *name = getenv("TILEWAVE_TEST_DEVICE");
    tw_device_kind kind = TW_CUDA;
    if (!name || tw_device_kind_named(name, &kind)) return kind;
    fprintf(stderr, "TILEWAVE_TEST_DEVICE must be cuda or opencl\n");
    exit(EXIT_FAILURE);
}

tw_device *open_chosen_device(void) {
    tw_device *device = NULL;
    tw_error error;
    if (tw_device_open(chosen_device_kind(), 0, &device, &error) == TW_OK) return device;
    fprintf(stderr, "%s\n", error.message);
    exit(EXIT_FAILURE);
}
