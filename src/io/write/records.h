/* Copies of every member's measures, for the formats that are written once all members have finished. */
#ifndef TW_IO_WRITE_RECORDS_H
#define TW_IO_WRITE_RECORDS_H

#include "io/output.h"

typedef struct tw_records {
    const tw_dataset *dataset;
    tw_series *series;
    double *positions; /* NaN for a member that never finished */
} tw_records;

tw_status tw_records_create(tw_records *records, const tw_dataset *dataset, tw_error *error);
tw_status tw_records_keep(tw_records *records, const tw_snapshot *snapshot, tw_error *error);
void tw_records_destroy(tw_records *records);

/* A member's series, one for each measure. They are empty if it never finished. */
static inline tw_series *tw_records_of(const tw_records *records, int member) {
    return records->series + (int64_t)member * records->dataset->measure_count;
}

static inline double *tw_positions_of(const tw_records *records, int member) {
    return records->positions + member * records->dataset->position_count;
}

#endif
