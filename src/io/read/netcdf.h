/* What the parts of the NetCDF reader share. */
#ifndef TW_IO_READ_NETCDF_H
#define TW_IO_READ_NETCDF_H

#include "io/netcdf_api.h"
#include "io/npy.h"

#define TW_NETCDF_READER_FUNCTIONS(F) F(nc_inq_grps) F(nc_inq_grpname) F(nc_inq_grp_parent) F(nc_inq_var_fill)

typedef struct tw_netcdf_input {
    TW_NETCDF_READER_FUNCTIONS(TW_FUNCTION_POINTER)
    tw_netcdf nc;
    const tw_input_file *source;
    int file;
    bool is_result; /* written by Tilewave */
} tw_netcdf_input;

typedef struct tw_netcdf_place {
    int group, id;
} tw_netcdf_place;

/* Turns a status of the library's into a refusal. */
tw_status tw_netcdf_check(const tw_netcdf_input *in, int code);

static inline bool tw_netcdf_is_numeric(nc_type type) {
    return type >= NC_BYTE && type <= NC_UINT64 && type != NC_CHAR;
}

/* ---- netcdf_length.c ---- */

/* Refuses a classic file that is shorter than its header says. The library would read zeros beyond its end. */
tw_status tw_netcdf_check_length(const tw_input_file *source);

/* ---- netcdf_variables.c ---- */

/* The variable that the request names, or else the only one that holds data. */
tw_status tw_netcdf_choose(const tw_netcdf_input *in, tw_netcdf_place *place);

/* Describes one dimension of a variable. The caller frees its coordinates, even after a failure. */
tw_status tw_netcdf_label(const tw_netcdf_input *in, int group, const tw_netcdf_variable *variable, int axis,
                          tw_label *label);

/* ---- netcdf_values.c ---- */

/* How a variable's stored numbers become values, as the CF conventions say. */
typedef struct tw_netcdf_packing {
    tw_netcdf_place place;
    nc_type type;
    tw_npy_header stored;
    bool is_unfilled; /* the library leaves alone whatever was never written */
    double scale, offset;
    double missing[18]; /* as stored */
    size_t missing_count;
    double missing_unpacked; /* or NaN */
    double valid[2];         /* least and greatest, unpacked */
} tw_netcdf_packing;

tw_status tw_netcdf_read_packing(const tw_netcdf_input *in, int group, const tw_netcdf_variable *variable,
                                 tw_netcdf_packing *packing);

/* The first gap among some values. */
typedef struct tw_netcdf_gap {
    int64_t index; /* or -1 */
    bool is_invalid;
    double value;
} tw_netcdf_gap;

/* Fills a packed array with a hyperslab's values, and NaN for its gaps. It is f32 only if the variable is. */
tw_status tw_netcdf_read_values(const tw_netcdf_input *in, const tw_netcdf_packing *packing, const size_t *start,
                                const size_t *count, const tw_array *array, tw_netcdf_gap *gap);

#endif
