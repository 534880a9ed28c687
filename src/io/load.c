#include "io/load.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/host.h"
#include "base/text.h"
#include "io/ending.h"
#include "io/reader.h"
#include "io/slabs.h"

static const struct {
    const char *ending;
    tw_reader *read;
} formats[] = {
    {".npy", tw_read_npy},   {".nc", tw_read_netcdf}, {".png", tw_read_png},   {".jpg", tw_read_jpeg},
    {".jpeg", tw_read_jpeg}, {".sgy", tw_read_segy},  {".segy", tw_read_segy}, {".csv", tw_read_table},
    {".tsv", tw_read_table}, {".txt", tw_read_table}, {".dat", tw_read_table},
};

/* One box; or all the values in turn, if `parts` is not 0; or else only the outline. */
typedef struct tw_excerpt {
    const tw_array *outline;
    const tw_box *box;
    int parts;
    tw_visitor *visit;
    void *context;
} tw_excerpt;

static tw_status refuse_size(const tw_source *source, double bytes) {
    return tw_refuse(source, "its values would take %.0f GB, which is more than there is memory", bytes * 1e-9);
}

static tw_status make_outline(const tw_source *source, tw_type type, int rank, const int64_t *shape, tw_array *array) {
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
    if (bytes > 0x1p60) return refuse_size(source, bytes);
    *array = tw_array_packed(NULL, type, kept_rank ? kept_rank : 1, kept);
    return TW_OK;
}

static tw_status allocate(const tw_source *source, tw_array *array) {
    int64_t bytes = tw_array_count(array) * (int64_t)tw_type_size(array->type);
    if (bytes > tw_host_memory_bytes()) return refuse_size(source, (double)bytes);
    if (bytes + source->held > tw_host_memory_bytes())
        return tw_fail(source->error, TW_SYSTEM,
                       "%s and the files before it need %.3g GB of memory, and there is %.3g GB", source->path,
                       1e-9 * (double)(bytes + source->held), 1e-9 * (double)tw_host_memory_bytes());
    array->data = malloc((size_t)bytes);
    return array->data ? TW_OK : tw_fail(source->error, TW_SYSTEM, "%s: out of memory", source->path);
}

bool tw_reshape_box(const tw_array *outline, const tw_box *box, int rank, const int64_t *shape, int64_t *lo,
                    int64_t *hi) {
    int64_t count = 1;
    for (int axis = 0, from = 0; axis < rank; count *= shape[axis++]) {
        lo[axis] = 0, hi[axis] = 1;
        if (shape[axis] == 1) continue;
        while (from < TW_AXES && outline->shape[from] == 1) from++;
        if (from == TW_AXES || outline->shape[from] != shape[axis]) return false;
        lo[axis] = box->lo[from], hi[axis] = box->hi[from++];
    }
    return count == tw_array_count(outline);
}

static tw_status read_in_turn(const tw_source *source, const tw_array *outline, tw_box_reader *read, void *state) {
    const tw_excerpt *excerpt = source->excerpt;
    int64_t most_points = tw_array_count(outline) / excerpt->parts + 1;
    tw_array room = tw_array_packed(NULL, outline->type, 1, &most_points);
    tw_status status = allocate(source, &room);
    for (tw_box box = {0}; status == TW_OK && tw_next_box(outline->shape, most_points, &box);) {
        tw_array piece = tw_array_for_box(room.data, outline, &box);
        status = read(state, outline, &box, &piece);
        if (status == TW_OK && excerpt->visit) excerpt->visit(excerpt->context, &piece);
    }
    free(room.data);
    return status;
}

tw_status tw_source_read(const tw_source *source, tw_type type, int rank, const int64_t *shape, tw_box_reader *read,
                         void *state, tw_array *array) {
    const tw_excerpt *excerpt = source->excerpt;
    TW_TRY(make_outline(source, type, rank, shape, array));
    tw_array outline = *array;
    if (excerpt && !excerpt->box) return excerpt->parts ? read_in_turn(source, &outline, read, state) : TW_OK;
    tw_box box = tw_array_box(&outline);
    if (excerpt && (type != excerpt->outline->type ||
                    !tw_reshape_box(excerpt->outline, excerpt->box, TW_AXES, outline.shape, box.lo, box.hi)))
        return tw_refuse_changed(source);
    *array = tw_array_for_box(NULL, &outline, &box);
    TW_TRY(allocate(source, array));
    return read(state, &outline, &box, array);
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

static tw_status load_from(tw_source source, tw_array *array) {
    tw_reader *read = NULL;
    *array = (tw_array){0};
    TW_TRY(choose_reader(&source, &read));
    if (source.variable && read != tw_read_netcdf)
        return tw_refuse(&source, "only a .nc file has named variables: leave out \"%s\"", source.variable);
    TW_TRY(open_source(&source));
    tw_status status = read(&source, array);
    fclose(source.file);
    if (status != TW_OK) {
        free(array->data);
        *array = (tw_array){0};
    }
    return status;
}

static tw_status load(const char *path, const char *variable, const tw_notes *notes, const tw_excerpt *excerpt,
                      tw_array *array, tw_error *error) {
    return load_from((tw_source){path, variable, .notes = notes, .error = error, .excerpt = excerpt}, array);
}

tw_status tw_load_beside(int64_t held, const char *path, const char *variable, const tw_notes *notes, tw_array *array,
                         tw_error *error) {
    return load_from((tw_source){path, variable, .held = held, .notes = notes, .error = error}, array);
}

tw_status tw_load(const char *path, const char *variable, const tw_notes *notes, tw_array *array, tw_error *error) {
    return load(path, variable, notes, NULL, array, error);
}

/* In .npy and SEG-Y, the header and the length of the file leave nothing to check. */
tw_status tw_load_outline(const char *path, const char *variable, const tw_notes *notes, int parts, tw_array *array,
                          tw_error *error) {
    tw_reader *read = NULL;
    *array = (tw_array){0};
    TW_TRY(choose_reader(&(tw_source){.path = path, .error = error}, &read));
    if (read == tw_read_npy || read == tw_read_segy) parts = 0;
    return load(path, variable, notes, &(tw_excerpt){.parts = parts}, array, error);
}

tw_status tw_load_box(const char *path, const char *variable, const tw_array *outline, const tw_box *box,
                      tw_array *array, tw_error *error) {
    TW_TRY(load(path, variable, NULL, &(tw_excerpt){.outline = outline, .box = box}, array, error));
    *array = tw_array_for_box(array->data, outline, box);
    return TW_OK;
}

tw_status tw_load_in_turn(const char *path, const char *variable, int parts, tw_visitor *visit, void *context,
                          tw_error *error) {
    return load(path, variable, NULL, &(tw_excerpt){.parts = parts, .visit = visit, .context = context}, &(tw_array){0},
                error);
}
