/* What the exporters share. An exporter compiles a model as a run would, and then prints its program in another
 * language. */
#ifndef TW_EXPORT_EXPORT_H
#define TW_EXPORT_EXPORT_H

#include <stdarg.h>

#include "base/text.h"
#include "sim/simulation.h"
#include "tilewave_export.h"

/* Compiles a model that has a constant step. It must be destroyed even if this fails. */
tw_status tw_export_compile(const tw_model *model, const tw_options *options, const char *target,
                            tw_compiled **compiled, tw_error *error);

typedef struct tw_export_clock {
    double start, dt;
    int64_t steps; /* -1 if the model does not say */
} tw_export_clock;

/* Finds dt and the run's length without a grid, if the settings are plain numbers. False if they are not. */
bool tw_export_read_clock(const tw_compiled *compiled, tw_export_clock *clock);
/* Finds them by starting a simulation, which must be destroyed even if this fails. */
tw_status tw_export_start(tw_compiled *compiled, tw_simulation **sim, tw_export_clock *clock, tw_error *error);

/* Destroys the compiled model, and hands over the text or frees it. */
tw_status tw_export_finish(tw_status status, tw_compiled *compiled, tw_text *text, char **source, tw_error *error);

char *tw_export_format(tw_unit *unit, const char *format, va_list arguments);

/* A user's name with nothing but ASCII letters, digits and underscores, starting with a letter. */
const char *tw_export_identifier(tw_unit *unit, const char *name);

/* The model's file name without its folder, safe to print in a comment. */
const char *tw_export_title(tw_unit *unit, const tw_model *model);

/* Copies one section of an embedded file. Each starts after a line that holds "==== NAME ====". */
void tw_export_section(tw_text *text, const char *file, const char *name);

/* A file's values over the extent of the array that stands for it, packed. They keep f32, and are otherwise f64. */
tw_array tw_export_file(tw_unit *unit, const tw_value *value);

/* The home of `value`: the value of the same family that carries the state from step to step. It is -1 if there is
 * none. */
int tw_export_home(const tw_scheme *scheme, int value);

/* Whether `value` has points that keep their home's values for the whole run, as under a constant Dirichlet boundary
 * condition. */
bool tw_export_has_rim(const tw_program *program, int value);

/* The box that a task stands for. A copy whose source and target were given the same buffer has an empty box, since
 * it has nothing to do; for such a task this is the extent of the source. */
tw_box tw_export_box(const tw_program *program, const tw_task *task);

/* The points of an array that are read or written when the points of `box` use it at `offset`. `axes` has a bit for
 * each axis that the array has. */
tw_box tw_export_moved(const tw_box *box, const int64_t offset[TW_AXES], unsigned axes);

/* The axes along which a linear system couples its points, as a bit for each. */
unsigned tw_export_coupling(const tw_system *system);

#endif
