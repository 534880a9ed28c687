/* The device that a test runs on: the first of the kind that TILEWAVE_TEST_DEVICE names, or of CUDA's. */
#ifndef TW_TESTS_CHOSEN_DEVICE_H
#define TW_TESTS_CHOSEN_DEVICE_H

#include "device/device.h"

tw_device_kind chosen_device_kind(void);

/* Ends the test program if the device cannot be opened. The caller closes it. */
tw_device *open_chosen_device(void);

#endif
