/* Keeps a copy of each member's measures until the file is written. */
#include "io/write/records.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "io/write/writer.h"

static size_t series_count(const tw_dataset *dataset) {
    return (size_t)dataset->member_count * (size_t)dataset->measure_count;
}

tw_status tw_records_create(tw_records *records, const tw_dataset *dataset, tw_error *error) {
    size_t positions = (size_t)(dataset->member_count * dataset->position_count);
    *records = (tw_records){dataset, calloc(series_count(dataset) + 1, sizeof(tw_series)),
                            calloc(positions + 1, sizeof(double))};
    if (!records->series || !records->positions) return tw_fail_memory(error);
    for (size_t i = 0; i < positions; i++) records->positions[i] = NAN;
    return TW_OK;
}

tw_status tw_records_keep(tw_records *records, const tw_snapshot *snapshot, tw_error *error) {
    tw_series *kept = tw_records_of(records, snapshot->member);
    for (int64_t i = 0; i < records->dataset->position_count; i++)
        tw_positions_of(records, snapshot->member)[i] = snapshot->positions[i];
    for (int i = 0; i < records->dataset->measure_count; i++) {
        const tw_series *series = &snapshot->measures[i];
        size_t count = (size_t)series->count, width = (size_t)tw_measure_width(&records->dataset->measures[i]);
        if (!count) continue;
        double *copy = malloc(count * (1 + width) * sizeof *copy);
        if (!copy) return tw_fail_memory(error);
        memcpy(copy, series->times, count * sizeof *copy);
        memcpy(copy + count, series->values, count * width * sizeof *copy);
        kept[i] = (tw_series){series->count, copy, copy + count};
    }
    return TW_OK;
}

void tw_records_destroy(tw_records *records) {
    free(records->positions);
    if (!records->series) return;
    for (size_t i = 0; i < series_count(records->dataset); i++) free((void *)records->series[i].times);
    free(records->series);
}
