#include "io/load.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/host.h"
#include "base/text.h"
#include "io/ending.h"
#include "io/reader.h"

static const struct {
    const char *ending;
    tw_reader *read;
} formats[] = {
    {".npy", tw_read_npy},   {".nc", tw_read_netcdf}, {".png", tw_read_png},   {".jpg", tw_read_jpeg},
    {".jpeg", tw_read_jpeg}, {".sgy", tw_read_segy},  {".segy", tw_read_segy}, {".csv", tw_read_table},
    {".tsv", tw_read_table}, {".txt", tw_read_table}, {".dat", tw_read_table},
};

tw_status tw_source_allocate(const tw_source *source, tw_type type, int rank, const int64_t *shape, tw_array *array) {
    int64_t kept[TW_AXES] = {1, 1, 1};
    int kept_rank = 0;
    double bytes = (double)tw_type_size(type);
    for (int axis = 0; axis < rank; axis++) {
        if (shape[axis] < 1) return tw_refuse(source, "it holds no values");
        if (shape[axis] == 1 && rank > TW_AXES) continue;
        if (kept_rank == TW_AXES) return tw_refuse(source, "it has %d dimensions, and a field has at most 3", rank);
        kept[kept_rank++] = shape[axis];
        bytes *= (double)shape[axis];
    }
    if (bytes > (double)tw_host_memory_bytes())
        return tw_refuse(source, "its values would take %.0f GB, which is more than there is memory", bytes * 1e-9);
    *array = tw_array_packed(malloc((size_t)bytes), type, kept_rank ? kept_rank : 1, kept);
    return array->data ? TW_OK : tw_fail(source->error, TW_SYSTEM, "%s: out of memory", source->path);
}

static tw_status choose_reader(const tw_source *source, tw_reader **read) {
    tw_text known = {0};
    for (int i = 0; i < TW_COUNT(formats); i++) {
        if (tw_has_ending(source->path, formats[i].ending)) *read = formats[i].read;
        tw_text_add(&known, " %s", formats[i].ending);
    }
    tw_status status = *read ? TW_OK : tw_refuse(source, "load reads only%s", known.data ? known.data : "");
    free(known.data);
    return status;
}

static tw_status open_source(tw_source *source) {
    struct stat facts;
    if (stat(source->path, &facts) == 0) {
        if (!S_ISREG(facts.st_mode)) return tw_refuse(source, "it is not a file");
        if (facts.st_size == 0) return tw_refuse(source, "it is empty");
        source->size = facts.st_size;
        source->file = fopen(source->path, "rbe");
    }
    if (!source->file) return tw_fail(source->error, TW_INPUT, "cannot read %s: %s", source->path, strerror(errno));
    return TW_OK;
}

tw_status tw_load(const char *path, const char *variable, const tw_notes *notes, tw_array *array, tw_error *error) {
    tw_source source = {.path = path, .variable = variable, .notes = notes, .error = error};
    tw_reader *read = NULL;
    *array = (tw_array){0};
    TW_TRY(choose_reader(&source, &read));
    if (variable && read != tw_read_netcdf)
        return tw_refuse(&source, "only a .nc file has named variables: leave out \"%s\"", variable);
    TW_TRY(open_source(&source));
    tw_status status = read(&source, array);
    fclose(source.file);
    if (status != TW_OK) {
        free(array->data);
        *array = (tw_array){0};
    }
    return status;
}
