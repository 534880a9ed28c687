/* The accelerators that this computer has. */
#ifndef TILEWAVE_DEVICE_H
#define TILEWAVE_DEVICE_H

#include <stdint.h>

#include "tilewave_status.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tw_device_info {
    char name[256];
    int64_t memory_bytes;
    int processors; /* multiprocessors, or compute units */
} tw_device_info;

/* The devices of the back end "cuda" or "opencl" count from 0. Past the last, this fails with TW_SYSTEM; for device 0
 * the message then says what is missing. */
tw_status tw_backend_device(const char *backend, int index, tw_device_info *info, tw_error *error);

#ifdef __cplusplus
}
#endif

#endif
