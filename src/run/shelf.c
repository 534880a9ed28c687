/* Users' files, as the model's `load` calls want them. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "io/load.h"
#include "io/slabs.h"
#include "ranks/ranks.h"
#include "run/model.h"

static void release(tw_shelved *item) {
    free(item->file.array.data);
    free(item->path);
    free(item->variable);
    free(item);
}

/* Rank 0 checks the values, before there is a grid, so that messages and notes are just what one rank alone gives. */
tw_shelf tw_shelf_for(const tw_ranks *ranks) {
    int count = tw_ranks_count(ranks);
    return (tw_shelf){.parts = count > 1 ? 2 * count : 0, .inspects = !tw_ranks_own(ranks)};
}

static tw_status read_box(const tw_file *file, const tw_box *box, tw_array *array, tw_error *error) {
    tw_status status = TW_OK;
#pragma omp critical(tw_files)
    status = tw_load_box(file->path, file->variable, &file->array, box, array, error);
    return status;
}

static int64_t held_bytes(const tw_shelf *shelf) {
    int64_t bytes = 0;
    for (const tw_shelved *item = shelf->first; item; item = item->next)
        if (item->file.array.data)
            bytes += tw_array_count(&item->file.array) * (int64_t)tw_type_size(item->file.array.type);
    return bytes;
}

int64_t tw_shelf_bytes(const tw_shelf *shelf) {
    int64_t bytes = 0;
#pragma omp critical(tw_files)
    bytes = held_bytes(shelf);
    return bytes;
}

static tw_status read_item(const tw_shelf *shelf, const char *path, const char *variable, const tw_notes *notes,
                           tw_shelved *item, tw_error *error) {
    tw_file *file = &item->file;
    file->path = item->path = strdup(path);
    file->variable = item->variable = variable ? strdup(variable) : NULL;
    if (!item->path || (variable && !item->variable)) return tw_fail_memory(error);
    if (!shelf->parts) return tw_load_beside(held_bytes(shelf), path, variable, notes, &file->array, error);
    TW_TRY(tw_load_outline(path, variable, notes, shelf->inspects ? shelf->parts : 0, &file->array, error));
    file->read = read_box;
    return TW_OK;
}

static bool is_item(const tw_shelved *item, const char *path, const char *variable) {
    return !strcmp(item->path, path) && !strcmp(item->variable ? item->variable : "", variable ? variable : "");
}

static tw_status find_or_read(tw_shelf *shelf, const char *path, const char *variable, const tw_notes *notes,
                              const tw_file **file, tw_error *error) {
    tw_shelved **link = &shelf->first;
    while (*link && !is_item(*link, path, variable)) link = &(*link)->next;
    if (!*link) {
        tw_shelved *item = calloc(1, sizeof *item);
        if (!item) return tw_fail_memory(error);
        tw_status status = read_item(shelf, path, variable, notes, item, error);
        if (status != TW_OK) return release(item), status;
        *link = item;
    }
    *file = &(*link)->file;
    return TW_OK;
}

tw_status tw_shelf_load(tw_shelf *shelf, const char *path, const char *variable, const tw_notes *notes,
                        const tw_file **file, tw_error *error) {
    tw_status status = TW_OK;
#pragma omp critical(tw_files)
    status = find_or_read(shelf, path, variable, notes, file, error);
    return status;
}

/* tw_hash of bytes that come in pieces. */
typedef struct digest {
    uint64_t hash, word;
    size_t size;
} digest;

/* Values have four or eight bytes, and a word is little-endian. */
static void digest_piece(void *context, const tw_array *piece) {
    digest *d = context;
    size_t size = (size_t)tw_array_count(piece) * tw_type_size(piece->type);
    for (size_t at = 0; at < size; at += sizeof(uint32_t), d->size += sizeof(uint32_t)) {
        uint32_t half = 0;
        memcpy(&half, (const char *)piece->data + at, sizeof half);
        if (d->size % sizeof d->word)
            d->hash = tw_hash_word(d->hash, d->word | (uint64_t)half << 32), d->word = 0;
        else
            d->word = half;
    }
}

tw_status tw_shelf_hash(const tw_shelf *shelf, uint64_t *hash, tw_error *error) {
    tw_status status = TW_OK;
    for (const tw_shelved *item = shelf->first; item && status == TW_OK; item = item->next) {
        digest d = {.hash = *hash};
        if (item->file.read) {
#pragma omp critical(tw_files)
            status = tw_load_in_turn(item->path, item->variable, shelf->parts, digest_piece, &d, error);
        } else {
            digest_piece(&d, &item->file.array);
        }
        *hash = tw_hash_word(tw_hash_word(d.hash, d.word), d.size);
    }
    return status;
}

void tw_shelf_release(tw_shelf *shelf) {
    while (shelf->first) {
        tw_shelved *item = shelf->first;
        shelf->first = item->next;
        release(item);
    }
}

/* Where a point of `to` lies among those of `from`. */
static double place_of(const tw_array *from, const tw_array *to, int axis, int64_t index) {
    return to->shape[axis] > 1 ? (double)index * (double)(from->shape[axis] - 1) / (double)(to->shape[axis] - 1) : 0;
}

/* Interpolates along `axis` and those after it. The form a + f (b - a) keeps a uniform layer exactly uniform. */
static double interpolate(const tw_array *from, const tw_array *to, const int64_t target[TW_AXES],
                          int64_t source[TW_AXES], int axis) {
    if (axis == from->rank || axis >= TW_AXES) return tw_array_get(from, source);
    double place = place_of(from, to, axis, target[axis]);
    source[axis] = (int64_t)place;
    double below = interpolate(from, to, target, source, axis + 1), fraction = place - floor(place);
    source[axis]++;
    return fraction > 0 ? below + fraction * (interpolate(from, to, target, source, axis + 1) - below) : below;
}

static void resample_box(const tw_array *from, const tw_array *to, const tw_box *box) {
    int last = to->rank - 1;
    for (int64_t row = 0, rows = tw_box_rows(box, to->rank); row < rows; row++) {
        int64_t target[TW_AXES], source[TW_AXES] = {0};
        for (tw_box_row_start(box, to->rank, row, target); target[last] < box->hi[last]; target[last]++) {
            double value = interpolate(from, to, target, source, 0);
            tw_encode(to->type, &value, tw_array_at(to, target), 1);
        }
    }
}

void tw_resample(const tw_array *from, const tw_array *to) {
    resample_box(from, to, (tw_box[]){tw_array_box(to)});
}

/* The memory of a box, under the indices and the shape of the whole. */
static tw_array placed(tw_array part, const tw_box *box, const int64_t shape[TW_AXES]) {
    part.data = tw_array_at(&part, (int64_t[]){-box->lo[0], -box->lo[1], -box->lo[2]});
    memcpy(part.shape, shape, sizeof part.shape);
    return part;
}

static tw_status hold(const tw_file *file, const tw_box *box, tw_array *array, void **block, tw_error *error) {
    *array = file->array;
    if (!file->read) return TW_OK;
    TW_TRY(file->read(file, box, array, error));
    *block = array->data;
    *array = placed(*array, box, file->array.shape);
    return TW_OK;
}

tw_status tw_file_fit(const tw_file *file, const int64_t shape[TW_AXES], const tw_box *box, tw_array *array,
                      void **block, tw_error *error) {
    if (!memcmp(file->array.shape, shape, sizeof file->array.shape)) return hold(file, box, array, block, error);
    *block = malloc((size_t)tw_box_count(box) * sizeof(double));
    if (!*block) return tw_fail_memory(error);
    *array = placed(tw_array_for_box(*block, &(tw_array){.type = TW_F64, .rank = file->array.rank}, box), box, shape);
    tw_box needed;
    for (int axis = 0; axis < TW_AXES; axis++) {
        needed.lo[axis] = (int64_t)place_of(&file->array, array, axis, box->lo[axis]);
        needed.hi[axis] = (int64_t)ceil(place_of(&file->array, array, axis, box->hi[axis] - 1)) + 1;
    }
    tw_array from;
    void *read = NULL;
    TW_TRY(hold(file, &needed, &from, &read, error));
    resample_box(&from, array, box);
    free(read);
    return TW_OK;
}
