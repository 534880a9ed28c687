/* Fuzz targets. Each turns any bytes into files in the working directory, has the library read and use them, and gives
 * the reader's status. It aborts if the library breaks a promise. */
#ifndef TW_TESTS_FUZZ_TARGETS_H
#define TW_TESTS_FUZZ_TARGETS_H

#include <stddef.h>
#include <stdint.h>

#include "base/array.h"
#include "base/error.h"
#include "tilewave.h"

typedef struct input {
    const uint8_t *bytes;
    size_t size;
} input;

typedef tw_status target(input in, tw_error *error);

/* Null if there is no such target in this build. */
target *target_named(const char *name);

target read_model, read_checkpoint;                                                    /* models.c */
target read_npy, read_npz, read_table, read_sites, read_segy, read_fits, read_picture; /* arrays.c */
target read_tlr, read_kaust, use_arrays;                                               /* matrices.c */
target read_netcdf, resume_netcdf, read_journal;                                       /* netcdf.c */

#define require(condition) ((condition) ? (void)0 : broken_promise(#condition, __FILE__, __LINE__))
_Noreturn void broken_promise(const char *condition, const char *file, int line);

/* The next byte, and zeros after the last. */
int take(input *in);
/* Mostly a small number, and sometimes one at or beyond the limits of a type. */
double take_number(input *in);

/* The input, cut or padded with zeros to `size` bytes. The caller frees it. */
uint8_t *fitted(input in, size_t size);
void save(const char *path, const void *bytes, size_t size);

/* tw_load, with checks on what it gives. */
tw_status load(const char *path, const char *variable, tw_error *error);

/* Runs the model of the sample checkpoint up to a step. */
tw_status run_sample_model(const char *steps, const tw_job *job, tw_error *error);

#endif
