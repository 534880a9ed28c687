/* The first image of a FITS file. CFITSIO applies BSCALE and BZERO. NAXIS1 varies fastest, so it is the last axis. */
#include <fitsio.h>
#include <math.h>

#include "array/ndarray.h"
#include "base/library.h"
#include "io/read/formats.h"

#define FITS_FUNCTIONS(F) F(ffomem) F(ffclos) F(ffgiprll) F(ffghadll) F(ffmrhd) F(ffgpv) F(ffgerr) F(ffcmsg)

typedef struct reader {
    struct {
        FITS_FUNCTIONS(TW_FUNCTION_POINTER)
    } call;
    const char *path;
    tw_mapping mapping;
    fitsfile *file;
    int fault; /* while it is set, CFITSIO's calls do nothing */
    int bits, rank;
    LONGLONG lengths[TW_NDARRAY_MAX_RANK];
} reader;

static tw_status refuse(const reader *r, tw_error *error) {
    char reason[FLEN_STATUS];
    r->call.ffgerr(r->fault, reason);
    r->call.ffcmsg();
    return tw_fail(error, TW_INPUT, "%s: it holds no FITS image, or is cut short (%s)", r->path, reason);
}

static void find_image(reader *r) {
    for (int type = IMAGE_HDU; !r->fault; r->call.ffmrhd(r->file, 1, &type, &r->fault)) {
        if (type == IMAGE_HDU)
            r->call.ffgiprll(r->file, TW_NDARRAY_MAX_RANK, &r->bits, &r->rank, r->lengths, &r->fault);
        if (r->rank) return;
    }
}

static tw_status read_image(reader *r, tw_ndarray *array, tw_error *error) {
    find_image(r);
    LONGLONG header = 0, data = 0, end = 0;
    r->call.ffghadll(r->file, &header, &data, &end, &r->fault);
    if (r->fault) return refuse(r, error);
    if (end > r->mapping.size)
        return tw_fail(error, TW_INPUT, "%s: it is cut short: its header promises %lld bytes, and it has %ld", r->path,
                       end, (long)r->mapping.size);
    int64_t shape[TW_NDARRAY_MAX_RANK] = {0};
    for (int axis = 0; r->rank <= TW_NDARRAY_MAX_RANK && axis < r->rank; axis++)
        shape[axis] = r->lengths[r->rank - 1 - axis];
    bool single = r->bits == FLOAT_IMG;
    TW_TRY(tw_ndarray_create_named(r->path, single ? TW_FLOAT32 : TW_FLOAT64, r->rank, shape, array, error));
    void *blank = single ? (void *)&(float){NAN} : (void *)&(double){NAN};
    int any_blank = 0;
    r->call.ffgpv(r->file, single ? TFLOAT : TDOUBLE, 1, tw_ndarray_count(array), blank, array->data, &any_blank,
                  &r->fault);
    if (!r->fault) return TW_OK;
    tw_ndarray_release(array);
    return refuse(r, error);
}

/* Opened from memory, because CFITSIO reads URLs, filters and other files' names into a path. */
tw_status tw_read_fits(const char *path, tw_ndarray *array, tw_error *error) {
    static const char *const names[] = {FITS_FUNCTIONS(TW_FUNCTION_NAME) NULL};
    enum { BLOCK_BYTES = 2880 };
    reader r = {.path = path};
    TW_TRY(tw_library_open(TW_CFITSIO_SONAME, "libcfitsio-dev", names, &r.call, error));
    TW_TRY(tw_mapping_open(path, &r.mapping, error));
    void *bytes = r.mapping.bytes;
    size_t size = (size_t)r.mapping.size / BLOCK_BYTES * BLOCK_BYTES;
    if (!size) r.fault = END_OF_FILE;
    r.call.ffomem(&r.file, "image", READONLY, &bytes, &size, 0, NULL, &r.fault);
    tw_status status = read_image(&r, array, error);
    if (r.file) r.call.ffclos(r.file, &(int){0});
    tw_mapping_close(&r.mapping);
    return status;
}
