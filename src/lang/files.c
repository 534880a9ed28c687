/* load, size and resample: users' files as terms. */
#include <stdlib.h>

#include "lang/parser.h"

static const char *string_argument(const tw_parser *p, const tw_invocation *call, int i) {
    if (call->args.items[i]->op != TW_TERM_STRING)
        tw_reject(p->unit, call->places.items[i], "'%s' needs a string in double quotes here", call->name);
    return call->args.items[i]->payload;
}

static const tw_file *open_file(tw_parser *p, const tw_invocation *call, bool names_variable) {
    const char *path = string_argument(p, call, 0);
    if (path[0] != '/' && !call->args.items[0]->id) path = tw_unit_format(p->unit, "%s%s", p->input->folder, path);
    const tw_file *file = NULL;
    tw_error error;
    tw_status status =
        p->input->load(p->input->context, path, names_variable ? string_argument(p, call, 1) : NULL, &file, &error);
    if (status != TW_OK) tw_unit_abort(p->unit, status, call->at, "%s", error.message);
    return file;
}

const tw_node *tw_builtin_load(tw_parser *p, const tw_invocation *call) {
    const tw_file *file = open_file(p, call, call->args.count == 2);
    return tw_foreign(p, (tw_node){.op = TW_TERM_FILE, .traits = TW_HAS_FILE, .payload = file, .at = call->at}, 0);
}

const tw_node *tw_builtin_size(tw_parser *p, const tw_invocation *call) {
    int last = call->args.count - 1;
    const tw_file *file = open_file(p, call, last == 2);
    int64_t dimension = tw_require_whole(p, call->args.items[last], call->places.items[last], "the dimension");
    if (dimension < 0 || dimension >= file->array.rank)
        tw_reject(p->unit, call->places.items[last], "%s has %d dimensions, and they count from 0", file->path,
                  file->array.rank);
    return tw_constant(p->graph, (double)file->array.shape[dimension]);
}

const tw_node *tw_builtin_resample(tw_parser *p, const tw_invocation *call) {
    tw_node file = *call->args.items[0];
    if (file.op != TW_TERM_FILE) tw_reject(p->unit, call->at, "write this as resample(load(...))");
    file.id = 1;
    return tw_foreign(p, file, 0);
}

/* The lengths above 1. */
static int squeeze(const int64_t shape[TW_AXES], int64_t lengths[TW_AXES]) {
    int count = 0;
    for (int axis = 0; axis < TW_AXES; axis++)
        if (shape[axis] != 1) lengths[count++] = shape[axis];
    return count;
}

static const char *describe(tw_unit *unit, const int64_t shape[TW_AXES], unsigned axes) {
    const char *text = "";
    for (int axis = 0; axis < TW_AXES; axis++)
        if (axes >> axis & 1) text = tw_unit_format(unit, "%s%s%lld", text, *text ? " x " : "", (long long)shape[axis]);
    return *text ? text : "1";
}

static const tw_node *as_vector(tw_rewriter *rewriter, const tw_node *node) {
    tw_parser *p = rewriter->context;
    if (!(node->traits & TW_HAS_FILE)) return node;
    if (node->op != TW_TERM_FILE) return NULL;
    const tw_file *file = node->payload;
    int64_t lengths[TW_AXES], count = tw_array_count(&file->array);
    if (squeeze(file->array.shape, lengths) > 1 || !count)
        tw_reject(p->unit, node->at, "coordinates must be one row or column, but %s holds %s values", file->path,
                  describe(p->unit, file->array.shape, (1U << file->array.rank) - 1));
    double *values = TW_NEW(p->unit, double, count);
    tw_array read = {0};
    tw_error error;
    tw_status status = file->read ? file->read(file, (tw_box[]){tw_array_box(&file->array)}, &read, &error) : TW_OK;
    if (status != TW_OK) tw_unit_abort(p->unit, status, node->at, "%s", error.message);
    tw_decode(file->array.type, file->read ? read.data : file->array.data, values, count);
    free(read.data);
    return tw_foreign(p, (tw_node){.op = TW_SEQUENCE, .traits = TW_VECTOR, .payload = values, .length = count}, 0);
}

const tw_node *tw_files_as_vectors(tw_parser *p, const tw_node *term) {
    tw_rewriter rewriter = {.graph = p->graph, .rule = as_vector, .context = p, .literal = true};
    return tw_rewrite(&rewriter, term);
}

typedef struct filling {
    tw_parser *parser;
    const tw_variable *field;
} filling;

/* The file's data, with its dimensions given to the field's axes. Dimensions of length 1 do not count. */
static tw_array view_on_axes(const filling *f, const tw_node *node, const tw_box *extent) {
    const tw_file *file = node->payload;
    const tw_array *array = &file->array;
    tw_unit *unit = f->parser->unit;
    int64_t found[TW_AXES], shape[TW_AXES] = {1, 1, 1};
    int count = squeeze(array->shape, found), used = 0;
    bool keeps_ones = node->id && array->rank == __builtin_popcount(f->field->axes), fits = tw_array_count(array) > 0;
    for (int axis = 0; axis < TW_AXES; axis++) {
        if (!(f->field->axes >> axis & 1) || (!keeps_ones && extent->hi[axis] == 1)) continue;
        shape[axis] = keeps_ones ? array->shape[used] : used < count ? found[used] : 0;
        fits &= node->id ? shape[axis] > 0 : shape[axis] == extent->hi[axis];
        used++;
    }
    if (!fits || used < count)
        tw_reject(unit, node->at, "%s holds %s values, but '%s' has %s points%s", file->path,
                  describe(unit, array->shape, (1U << array->rank) - 1), f->field->name,
                  describe(unit, extent->hi, f->field->axes),
                  used == count ? "; resample(load(...)) stretches a file to fit" : "");
    return tw_array_packed(array->data, array->type, f->parser->pde->rank, shape);
}

static const tw_node *as_field(tw_rewriter *rewriter, const tw_node *node) {
    const filling *f = rewriter->context;
    tw_parser *p = f->parser;
    if (!(node->traits & TW_HAS_FILE)) return node;
    if (node->op != TW_TERM_FILE) return NULL;
    tw_box extent = tw_pde_extent(p->pde, f->field->axes, f->field->parity);
    tw_file file = *(const tw_file *)node->payload;
    file.array = view_on_axes(f, node, &extent);
    return tw_add_variable(p, (tw_variable){.name = file.path,
                                            .at = node->at,
                                            .axes = f->field->axes,
                                            .parity = f->field->parity,
                                            .file = tw_unit_copy(p->unit, &file, sizeof file)});
}

const tw_node *tw_files_as_fields(tw_parser *p, const tw_node *term, const tw_variable *field) {
    filling f = {p, field};
    tw_rewriter rewriter = {.graph = p->graph, .rule = as_field, .context = &f, .literal = true};
    return tw_rewrite(&rewriter, term);
}
