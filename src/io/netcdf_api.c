/* Opens the NetCDF library, and wraps the calls that the readers and writers share. */
#include "io/netcdf_api.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>

tw_status tw_netcdf_load(tw_netcdf *nc, tw_error *error) {
    static const char *const names[] = {TW_NETCDF_FUNCTIONS(TW_FUNCTION_NAME) NULL};
    static const char *const hdf5_names[] = {"H5Eget_auto2", "H5Eset_auto2", NULL};
    static const char *const flag_names[] = {"nc4_hdf5_initialized", NULL};
    TW_TRY(tw_library_open(TW_NETCDF_SONAME, "libnetcdf-dev", names, nc, error));
    if (tw_library_open(TW_NETCDF_SONAME, "", hdf5_names, &nc->hdf5, NULL) != TW_OK) nc->hdf5.set_printer = NULL;
    if (tw_library_open(TW_NETCDF_SONAME, "", flag_names, &nc->has_silenced, NULL) != TW_OK) nc->has_silenced = NULL;
    return TW_OK;
}

enum { DEFAULT_ERROR_STACK = 0 };

tw_netcdf_printer tw_netcdf_silence(const tw_netcdf *nc) {
    tw_netcdf_printer host = {0};
    if (!nc->hdf5.set_printer || nc->hdf5.get_printer(DEFAULT_ERROR_STACK, &host.function, &host.context) < 0)
        return host;
    host.nc = nc;
    host.has_silenced = nc->has_silenced && *nc->has_silenced;
    nc->hdf5.set_printer(DEFAULT_ERROR_STACK, NULL, NULL);
    return host;
}

void tw_netcdf_restore(const tw_netcdf_printer *printer) {
    const tw_netcdf *nc = printer->nc;
    if (!nc) return;
    nc->hdf5.set_printer(DEFAULT_ERROR_STACK, printer->function, printer->context);
    if (nc->has_silenced && !printer->has_silenced) *nc->has_silenced = 0;
}

/* HDF5 gives up on a file that it cannot lock, and only its environment can tell it not to try. */
static int open_with(__typeof__(nc_open) *call, int mode, FILE *stream, int *file) {
    static const char locking[] = "HDF5_USE_FILE_LOCKING";
    FILE *probe = fopen(tw_netcdf_alias_of(stream).path, "rbe");
    bool has_locks = !probe || flock(fileno(probe), LOCK_SH | LOCK_NB) == 0 || errno == EWOULDBLOCK;
    if (probe) {
        flock(fileno(probe), LOCK_UN);
        fclose(probe);
    }
    bool overrides = !has_locks && !getenv(locking);
    if (overrides) setenv(locking, "FALSE", 1);
    int code = call(tw_netcdf_alias_of(stream).path, mode, file);
    if (overrides) unsetenv(locking);
    return code;
}

int tw_netcdf_open(const tw_netcdf *nc, FILE *stream, int *file) {
    return open_with(nc->nc_open, NC_NOWRITE, stream, file);
}

int tw_netcdf_create(const tw_netcdf *nc, FILE *stream, int *file) {
    return open_with(nc->nc_create, NC_NETCDF4 | NC_CLOBBER, stream, file);
}

tw_netcdf_alias tw_netcdf_alias_of(FILE *file) {
    tw_netcdf_alias alias;
    snprintf(alias.path, sizeof alias.path, "/proc/self/fd/%d", fileno(file));
    return alias;
}

char *tw_netcdf_text(const tw_netcdf *nc, int file, int variable, const char *name) {
    nc_type type = NC_NAT;
    size_t length = 0;
    if (nc->nc_inq_att(file, variable, name, &type, &length) != NC_NOERR) return NULL;
    char *text = type == NC_CHAR ? calloc(length + 1, 1) : NULL, *string = NULL;
    if (text) nc->nc_get_att_text(file, variable, name, text);
    if (type == NC_STRING && length == 1 && nc->nc_get_att_string(file, variable, name, &string) == NC_NOERR) {
        text = string ? strdup(string) : NULL;
        nc->nc_free_string(1, &string);
    }
    return text;
}

bool tw_netcdf_text_is(const tw_netcdf *nc, int file, int variable, const char *name, const char *text) {
    char *found = tw_netcdf_text(nc, file, variable, name);
    bool same = found && strcmp(found, text) == 0;
    free(found);
    return same;
}

size_t tw_netcdf_numbers(const tw_netcdf *nc, int file, int variable, const char *name, double *values,
                         size_t capacity) {
    size_t length = 0;
    if (nc->nc_inq_att(file, variable, name, NULL, &length) != NC_NOERR || length > capacity) return 0;
    return nc->nc_get_att_double(file, variable, name, values) == NC_NOERR ? length : 0;
}

int tw_netcdf_describe(const tw_netcdf *nc, int file, int id, tw_netcdf_variable *variable) {
    *variable = (tw_netcdf_variable){.id = id};
    TW_NETCDF_TRY(nc->nc_inq_var(file, id, variable->name, &variable->type, &variable->rank, variable->dimensions,
                                 &variable->attribute_count));
    for (int axis = 0; axis < variable->rank; axis++)
        TW_NETCDF_TRY(nc->nc_inq_dim(file, variable->dimensions[axis], NULL, &variable->shape[axis]));
    return NC_NOERR;
}

int tw_netcdf_find_role(const tw_netcdf *nc, int file, const char *role) {
    int count = 0;
    nc->nc_inq(file, NULL, &count, NULL, NULL);
    for (int id = 0; id < count; id++)
        if (tw_netcdf_text_is(nc, file, id, TW_NETCDF_ROLE, role)) return id;
    return -1;
}
