/* A made-up run to hand to outputs. Its fields are views into padded storage, as the engine's are. */
#ifndef TW_TESTS_IO_EXAMPLE_RUN_H
#define TW_TESTS_IO_EXAMPLE_RUN_H

#include "io/output.h"
#include "scratch.h"

enum { MOST_FRAMES = 16, LINE_LENGTH = 3 };

/* Fields: u; η, staggered along x; and c, which is fixed. Measures: heat, with each frame, at t = 0, 1, 2...; and the
 * vector line, at t = 0, 0.5, 1... */
typedef struct example_run {
    tw_dataset dataset;
    tw_dataset_field fields[3];
    tw_dataset_measure measures[2];
    tw_array arrays[3];
    double frame_times[MOST_FRAMES], heat[MOST_FRAMES], line_times[2 * MOST_FRAMES], line[2 * MOST_FRAMES][LINE_LENGTH];
    tw_series series[2];
    tw_error note;
} example_run;

/* A length of 0 ends the shape. */
example_run *example_create(tw_type type, int64_t nx, int64_t ny, int64_t nz);
void example_destroy(example_run *run);
/* Sweeps k over 0.5, 1.5 and 2.5. */
void example_make_sweep(example_run *run);

/* Whole numbers below 256, so exact in every type. */
double example_value(int field, int member, int frame, const int64_t index[TW_AXES]);
tw_snapshot example_snapshot(example_run *run, int member, int frame);
void assert_holds_field(const example_run *run, const tw_array *array, int field, int member, int frame);

tw_output *example_open(example_run *run, const char *path);
void example_frame(example_run *run, tw_output *output, int member, int frame, bool last);
/* Opens, writes frames `first` to `last` and closes. */
void example_write(example_run *run, const char *path, int first, int last);
/* Member 0 has two frames, member 1 fails before its first, and member 2 has three. */
void example_write_sweep(example_run *run, const char *path);
void assert_open_fails(example_run *run, const char *path, tw_status status, const char *reason);

#endif
