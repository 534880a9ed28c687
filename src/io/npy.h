/* The header and the values of a .npy file, for its readers. */
#ifndef TW_IO_NPY_H
#define TW_IO_NPY_H

#include "io/reader.h"

enum { TW_NPY_MAX_RANK = 64 };

typedef struct tw_npy_header {
    char kind; /* f, c, i, u or b */
    int size, rank;
    bool swapped, fortran;
    int64_t shape[TW_NPY_MAX_RANK];
} tw_npy_header;

/* Leaves the file at its first value, having checked that its length fits the shape. */
tw_status tw_npy_read_header(const tw_source *source, bool complex_allowed, tw_npy_header *header);

/* A real value, or one part of a complex one. */
double tw_npy_decode(const unsigned char *bytes, const tw_npy_header *header);

#endif
