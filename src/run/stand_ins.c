#include "run/stand_ins.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "tilewave_session.h"

typedef struct tw_stand_in {
    char *name;
    tw_ndarray array; /* float32 or float64, in C order */
} tw_stand_in;

static void release(tw_stand_in *stand_in) {
    free(stand_in->name);
    tw_ndarray_release(&stand_in->array);
}

void tw_stand_ins_release(tw_model *model) {
    for (int i = 0; i < model->stand_in_count; i++) release(&model->stand_ins[i]);
    free(model->stand_ins);
}

static size_t bytes_of(const tw_ndarray *array) {
    return (size_t)tw_ndarray_count(array) * tw_dtype_size(array->dtype);
}

uint64_t tw_stand_ins_hash(const tw_model *model, uint64_t hash) {
    for (int i = 0; i < model->stand_in_count; i++) {
        const tw_ndarray *array = &model->stand_ins[i].array;
        hash = tw_hash(tw_hash_text(hash, model->stand_ins[i].name), array->shape,
                       (size_t)array->rank * sizeof *array->shape);
        hash = tw_hash(hash, array->data, bytes_of(array));
    }
    return hash;
}

static int find(const tw_model *model, const char *name) {
    int i = 0;
    while (i < model->stand_in_count && strcmp(model->stand_ins[i].name, name) != 0) i++;
    return i;
}

tw_status tw_model_set_array(tw_model *model, const char *name, const tw_ndarray *array, tw_error *error) {
    if (array->rank < 1 || array->rank > TW_AXES)
        return tw_fail(error, TW_INPUT, "%s has %d dimensions, and a field has from 1 to 3", name, array->rank);
    if (tw_ndarray_count(array) < 1) return tw_fail(error, TW_INPUT, "%s holds no values", name);
    tw_stand_in *grown = realloc(model->stand_ins, ((size_t)model->stand_in_count + 1) * sizeof *grown), made = {0};
    if (!grown) return tw_fail_memory(error);
    model->stand_ins = grown;
    tw_ndarray named = *array;
    named.name = name;
    TW_TRY(tw_ndarray_convert(&named, array->dtype == TW_FLOAT32 ? TW_FLOAT32 : TW_FLOAT64, &made.array, error));
    made.name = strdup(name);
    if (!made.name) return release(&made), tw_fail_memory(error);
    int place = find(model, name);
    if (place < model->stand_in_count)
        release(&grown[place]);
    else
        model->stand_in_count++;
    grown[place] = made;
    return TW_OK;
}

/* A path that was written in the model's file has had that file's folder put before it. */
static int find_path(const tw_model *model, const char *path) {
    size_t folder = strlen(model->folder);
    int place = find(model, path);
    return place == model->stand_in_count && !strncmp(path, model->folder, folder) ? find(model, path + folder) : place;
}

const tw_file *tw_stand_in_take(const tw_model *model, tw_unit *unit, tw_file *taken, const char *path,
                                const char *variable) {
    int place = find_path(model, variable ? tw_unit_format(unit, "%s:%s", path, variable) : path);
    if (place == model->stand_in_count) {
        place = variable ? find_path(model, path) : place;
        if (place < model->stand_in_count)
            tw_reject(unit, unit->at, "an array for one variable of a file must be named \"%s:%s\"",
                      model->stand_ins[place].name, variable);
        return NULL;
    }
    const tw_ndarray *array = &model->stand_ins[place].array;
    if (!taken[place].path) {
        void *data = tw_unit_copy(unit, array->data, bytes_of(array));
        taken[place] = (tw_file){
            .path = tw_unit_format(unit, "%s", model->stand_ins[place].name),
            .array = tw_array_packed(data, array->dtype == TW_FLOAT32 ? TW_F32 : TW_F64, array->rank, array->shape)};
    }
    return &taken[place];
}

void tw_stand_ins_require_taken(const tw_model *model, tw_unit *unit, const tw_file *taken) {
    for (int i = 0; i < model->stand_in_count; i++)
        if (!taken[i].path)
            tw_reject(unit, NULL, "there is an array for \"%s\", but the model never loads that",
                      model->stand_ins[i].name);
}
