#include "targets.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "io/load.h"

static const struct {
    const char *name;
    target *read;
} targets[] = {
    {"model", read_model},   {"checkpoint", read_checkpoint}, {"npy", read_npy},
    {"table", read_table},   {"sites", read_sites},           {"segy", read_segy},
    {"fits", read_fits},     {"picture", read_picture},       {"tlr", read_tlr},
    {"kaust", read_kaust},   {"arrays", use_arrays},          {"npz", read_npz},
#ifdef HAS_NETCDF
    {"netcdf", read_netcdf}, {"resume", resume_netcdf},       {"journal", read_journal},
#endif
};

target *target_named(const char *name) {
    for (int i = 0; i < TW_COUNT(targets); i++)
        if (!strcmp(targets[i].name, name)) return targets[i].read;
    return NULL;
}

void broken_promise(const char *condition, const char *file, int line) {
    fprintf(stderr, "%s:%d: it is not true that %s\n", file, line, condition);
    abort();
}

int take(input *in) {
    return in->size ? (in->size--, *in->bytes++) : 0;
}

double take_number(input *in) {
    static const double extremes[] = {NAN, INFINITY, -INFINITY, 1e300, -1e300, 3e38, 1e-42, 1e-310, 0x1p31, 0x1p63};
    int byte = take(in);
    return byte > UINT8_MAX - TW_COUNT(extremes) ? extremes[UINT8_MAX - byte] : (int8_t)byte / 4.0;
}

uint8_t *fitted(input in, size_t size) {
    uint8_t *bytes = calloc(size + 1, 1);
    require(bytes);
    return memcpy(bytes, in.bytes, in.size < size ? in.size : size);
}

void save(const char *path, const void *bytes, size_t size) {
    remove(path); /* some file systems flush a file that is rewritten in place */
    FILE *file = fopen(path, "wb");
    require(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0);
}

tw_status load(const char *path, const char *variable, tw_error *error) {
    tw_array array;
    tw_status status = tw_load(path, variable, NULL, &array, error);
    if (status != TW_OK) {
        require(!array.data && strstr(error->message, path));
        return status;
    }
    require(array.rank >= 1 && array.rank <= TW_AXES && tw_array_count(&array) > 0);
    size_t size = (size_t)tw_array_count(&array) * tw_type_size(array.type);
    volatile char last = ((const char *)array.data)[size - 1];
    (void)last;
    free(array.data);
    return TW_OK;
}
