/* The NetCDF library, opened on first use, and the marks by which Tilewave knows its own files. */
#ifndef TW_IO_NETCDF_API_H
#define TW_IO_NETCDF_API_H

#include <netcdf.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/library.h"

#define TW_NETCDF_FORMAT "tilewave_format" /* global: the version of the layout */
#define TW_NETCDF_ROLE "tilewave_role"     /* of a variable: "field", "measure", "time", "sweep" or "position" */
#define TW_NETCDF_FINGERPRINT "tilewave_fingerprint" /* global, except in a sweep: as in a checkpoint */
#define TW_NETCDF_HISTORY "Computed by Tilewave from the attributes model, settings and params"
enum { TW_NETCDF_VERSION = 2 };

// clang-format off
#define TW_NETCDF_FUNCTIONS(F) \
    F(nc_open) F(nc_create) F(nc_close) F(nc_sync) F(nc_enddef) F(nc_strerror) F(nc_inq) F(nc_inq_format) \
    F(nc_inq_type) F(nc_inq_var) F(nc_inq_varid) F(nc_inq_dim) F(nc_inq_dimid) F(nc_inq_att) F(nc_inq_attname) \
    F(nc_get_att_text) F(nc_get_att_double) F(nc_get_vara) F(nc_get_vara_float) F(nc_get_vara_double) F(nc_def_dim) \
    F(nc_def_var) F(nc_def_var_chunking) F(nc_def_var_fill) F(nc_set_var_chunk_cache) F(nc_put_att_text) \
    F(nc_put_att_int) F(nc_put_vara) F(nc_put_vara_double) F(nc_get_att_string) F(nc_free_string)
// clang-format on

/* Passes up a status of the library's. */
#define TW_NETCDF_TRY(call)                                                                                            \
    do {                                                                                                               \
        int tried_code = (call);                                                                                       \
        if (tried_code != NC_NOERR) return tried_code;                                                                 \
    } while (0)

typedef struct tw_netcdf {
    TW_NETCDF_FUNCTIONS(TW_FUNCTION_POINTER)
    struct { /* null if the library was built without HDF5 */
        int (*get_printer)(int64_t stack, void **function, void **context);
        int (*set_printer)(int64_t stack, void *function, void *context);
    } hdf5;
    int *has_silenced; /* the library's own record of having silenced HDF5; null if it cannot be found */
} tw_netcdf;

tw_status tw_netcdf_load(tw_netcdf *nc, tw_error *error);

/* HDF5 prints its errors unless each thread tells it not to, and NetCDF tells it so for good, which would silence the
 * host program too. So every block that calls the library begins with TW_NETCDF_QUIETLY, which holds until its end.
 * If the host uses NetCDF later, that silences HDF5 for it as it would have. */
typedef struct tw_netcdf_printer {
    const tw_netcdf *nc; /* null if there is nothing to put back */
    void *function, *context;
    int has_silenced;
} tw_netcdf_printer;
tw_netcdf_printer tw_netcdf_silence(const tw_netcdf *nc);
void tw_netcdf_restore(const tw_netcdf_printer *printer);
#define TW_NETCDF_QUIETLY(nc)                                                                                          \
    __attribute__((cleanup(tw_netcdf_restore), unused)) const tw_netcdf_printer host_printer = tw_netcdf_silence(nc)

/* nc_open for reading, and nc_create, on a file that is open already, even where the file system has no locks. */
int tw_netcdf_open(const tw_netcdf *nc, FILE *stream, int *file);
int tw_netcdf_create(const tw_netcdf *nc, FILE *stream, int *file);

/* The library takes some paths for URLs and rewrites others. So it never sees a user's path, only this name for a
 * file that is open already. */
typedef struct tw_netcdf_alias {
    char path[32];
} tw_netcdf_alias;
tw_netcdf_alias tw_netcdf_alias_of(FILE *file);

/* An attribute of characters or of one string, which the caller frees, or null. */
char *tw_netcdf_text(const tw_netcdf *nc, int file, int variable, const char *name);
bool tw_netcdf_text_is(const tw_netcdf *nc, int file, int variable, const char *name, const char *text);

/* Reads a numeric attribute, and returns its length: 0 if it is absent, or longer than `capacity`. */
size_t tw_netcdf_numbers(const tw_netcdf *nc, int file, int variable, const char *name, double *values,
                         size_t capacity);

typedef struct tw_netcdf_variable {
    char name[NC_MAX_NAME + 1];
    nc_type type;
    int id, rank, attribute_count, dimensions[NC_MAX_VAR_DIMS];
    size_t shape[NC_MAX_VAR_DIMS];
} tw_netcdf_variable;

int tw_netcdf_describe(const tw_netcdf *nc, int file, int id, tw_netcdf_variable *variable);

/* The first variable that has a role, or -1. */
int tw_netcdf_find_role(const tw_netcdf *nc, int file, const char *role);

#endif
