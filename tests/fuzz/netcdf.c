/* A result as another program might rewrite it. The input steers a copy, and zeros keep it faithful. So the file is
 * always sound NetCDF, and what is tested is Tilewave's reading of it, not the library's. */
#include <netcdf.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "targets.h"

enum { MOST_DIMENSIONS = 32, MOST_RANK = 5, MOST_VALUES = 1 << 12 };

typedef struct copy {
    input in;
    int from, to, dimension_count;
    int dimensions[MOST_DIMENSIONS];
    size_t lengths[MOST_DIMENSIONS];
} copy;

static bool strays(copy *c) {
    return take(&c->in) >= 64;
}

static nc_type take_type(copy *c) {
    return NC_BYTE + take(&c->in) % NC_STRING;
}

static void invent_attribute(copy *c, int variable, const char *name) {
    static const char *const texts[] = {"", "true", "field", "time", "sweep", "measure", "u", " x  y "};
    const char *text = texts[take(&c->in) % TW_COUNT(texts)];
    double numbers[20];
    size_t count = (size_t)take(&c->in) % TW_COUNT(numbers);
    nc_type type = take_type(c);
    for (size_t i = 0; i < count; i++) numbers[i] = i < 2 ? take_number(&c->in) : 1;
    if (type == NC_CHAR)
        nc_put_att_text(c->to, variable, name, strlen(text), text);
    else if (type == NC_STRING)
        nc_put_att_string(c->to, variable, name, 1, &text);
    else
        nc_put_att_double(c->to, variable, name, type, count, numbers);
}

static void copy_attributes(copy *c, int from, int to) {
    static const char *const names[] = {"scale_factor", "add_offset",  "_FillValue", "missing_value",
                                        "_Unsigned",    "coordinates", "bounds",     "tilewave_role"};
    char name[NC_MAX_NAME + 1];
    for (int i = 0; nc_inq_attname(c->from, from, i, name) == NC_NOERR; i++)
        if (!strays(c))
            nc_copy_att(c->from, from, name, c->to, to);
        else if (take(&c->in) % 2)
            invent_attribute(c, to, name);
    while (strays(c)) invent_attribute(c, to, names[take(&c->in) % TW_COUNT(names)]);
}

static void copy_dimensions(copy *c) {
    char name[NC_MAX_NAME + 1];
    require(nc_inq_ndims(c->from, &c->dimension_count) == NC_NOERR && c->dimension_count <= MOST_DIMENSIONS);
    for (int i = 0; i < c->dimension_count; i++) {
        require(nc_inq_dim(c->from, i, name, &c->lengths[i]) == NC_NOERR);
        if (strays(c)) c->lengths[i] = (size_t)take(&c->in) % 9; /* 0 is unlimited, and empty */
        nc_def_dim(c->to, name, c->lengths[i], &c->dimensions[i]);
    }
}

static void copy_variable(copy *c, int from) {
    char name[NC_MAX_NAME + 1];
    nc_type type = NC_NAT;
    int rank = 0, dimensions[MOST_RANK] = {0}, to = 0;
    size_t count = 1;
    require(nc_inq_var(c->from, from, name, &type, &rank, dimensions, NULL) == NC_NOERR);
    if (strays(c)) type = take_type(c);
    if (strays(c)) rank = take(&c->in) % MOST_RANK;
    for (int axis = 0; axis < rank; axis++) {
        int which = strays(c) ? take(&c->in) % c->dimension_count : dimensions[axis];
        dimensions[axis] = c->dimensions[which], count *= c->lengths[which];
    }
    if (strays(c) || count > MOST_VALUES || nc_def_var(c->to, name, type, rank, dimensions, &to) != NC_NOERR) return;
    copy_attributes(c, from, to);
    double values[MOST_VALUES] = {0};
    require(nc_get_var_double(c->from, from, values) == NC_NOERR);
    while (count && strays(c)) {
        size_t place = (size_t)take(&c->in) % count;
        values[place] = take_number(&c->in);
    }
    nc_enddef(c->to);
    if (count && !strays(c)) nc_put_var_double(c->to, to, values);
    nc_redef(c->to);
}

static void rewrite(input in, const char *from, const char *to) {
    static const int formats[] = {NC_CLOBBER, NC_64BIT_OFFSET, NC_64BIT_DATA, NC_NETCDF4};
    copy c = {in};
    int variables = 0;
    unlink(to);
    require(nc_open(from, NC_NOWRITE, &c.from) == NC_NOERR && nc_inq_nvars(c.from, &variables) == NC_NOERR);
    require(nc_create(to, formats[take(&c.in) % TW_COUNT(formats)], &c.to) == NC_NOERR);
    copy_dimensions(&c);
    copy_attributes(&c, NC_GLOBAL, NC_GLOBAL);
    for (int i = 0; i < variables; i++) copy_variable(&c, i);
    nc_close(c.to);
    nc_close(c.from);
}

static void rewrite_first_result(input in, const char *path) {
    tw_job job = {.outputs = (const char *[]){"first.nc"}, .output_count = 1, .checkpoint = "first"};
    if (access("first.nc", F_OK) != 0) require(run_sample_model("8", &job, NULL) == TW_OK);
    rewrite(in, "first.nc", path);
}

tw_status read_netcdf(input in, tw_error *error) {
    rewrite_first_result(in, "a.nc");
    load("a.nc", NULL, error);
    return load("a.nc", "u", error);
}

/* A run that cannot carry the copy on must start it afresh. */
tw_status resume_netcdf(input in, tw_error *error) {
    tw_job job = {.outputs = (const char *[]){"a.nc"}, .output_count = 1, .resume = "first"};
    rewrite_first_result(in, "a.nc");
    unlink("a.previous.nc"); /* where the last input was kept */
    require(run_sample_model("9", &job, error) == TW_OK);
    return load("a.nc", "u", error);
}

/* The result beside the journal has no header, so its frames come by the journal or not at all. */
tw_status read_journal(input in, tw_error *error) {
    char *result = NULL;
    size_t size = 0;
    require(tw_file_read(TESTS "cli/samples/killed_v1.nc", 1 << 20, &result, &size, error) == TW_OK);
    save("a.nc", memset(result, 0, 512), size);
    free(result);
    save("a.nc.tw.journal", in.bytes, in.size);
    tw_job job = {.outputs = (const char *[]){"a.nc"}, .output_count = 1, .resume = TESTS "cli/samples/checkpoint_v1"};
    TW_TRY(run_sample_model("9", &job, error));
    require(load("a.nc", "u", error) == TW_OK);
    return TW_OK;
}
