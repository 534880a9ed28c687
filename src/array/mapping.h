/* A whole file as read-only memory, which the system pages in and out. */
#ifndef TW_ARRAY_MAPPING_H
#define TW_ARRAY_MAPPING_H

#include <stdint.h>

#include "base/error.h"

typedef struct tw_mapping {
    unsigned char *bytes; /* null if the file is empty */
    int64_t size;
} tw_mapping;

tw_status tw_mapping_open(const char *path, tw_mapping *mapping, tw_error *error);
/* Accepts {0}. */
void tw_mapping_close(tw_mapping *mapping);

#endif
