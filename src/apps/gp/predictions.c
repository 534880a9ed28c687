/* Writes kriging predictions to a .csv or .npy file, with a row for each point: its coordinates, mean and variance. */
#include <stdlib.h>
#include <string.h>

#include "apps/gp/sites.h"
#include "base/file.h"
#include "base/text.h"
#include "io/ending.h"

static tw_status write_csv(const tw_ndarray *table, const char *headings, const char *path, tw_error *error) {
    tw_replacement out;
    TW_TRY(tw_replacement_open(path, &out, error));
    fprintf(out.file, "%s,mean,variance\n", headings);
    for (int64_t i = 0; i < tw_ndarray_count(table); i++)
        fprintf(out.file, "%s%c", tw_format_number(((const double *)table->data)[i]).text,
                (i + 1) % table->shape[1] ? ',' : '\n');
    return tw_replacement_commit(&out, false, error);
}

tw_status tw_gp_predictions_save(const tw_gp_sites *points, tw_gp_distance distance, const double *means,
                                 const double *variances, const char *path, tw_error *error) {
    TW_TRY(tw_sites_check(points, distance, false, "point", error));
    if (!means || !variances) return tw_fail(error, TW_INPUT, "%s needs both the means and the variances", path);
    int dimensions = points->dimensions;
    tw_ndarray table;
    TW_TRY(tw_ndarray_create(TW_FLOAT64, 2, (int64_t[]){points->count, dimensions + 2}, &table, error));
    for (int64_t i = 0; i < points->count; i++) {
        double *row = (double *)table.data + i * table.stride[0];
        memcpy(row, points->coordinates + i * dimensions, (size_t)dimensions * sizeof *row);
        row[dimensions] = means[i];
        row[dimensions + 1] = variances[i];
    }
    const char *headings = dimensions == 3 ? "x,y,z" : "x,y";
    if (distance != TW_GP_EUCLIDEAN) headings = "latitude,longitude";
    tw_status status =
        tw_has_ending(path, ".npy") ? tw_ndarray_save(&table, path, error) : write_csv(&table, headings, path, error);
    tw_ndarray_release(&table);
    return status;
}
