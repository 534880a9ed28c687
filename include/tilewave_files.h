/* The rule for the files that Tilewave writes, for a program that saves results itself with calls such as
 * tw_ndarray_save. tw_run, tw_ising_run and tw_mimo_simulate apply it to their own outputs.
 *
 *     tw_destinations *files = NULL;
 *     tw_destinations_create(NULL, &files, &error);
 *     tw_destinations_protect(files, "in.npy", &error);
 *     tw_destinations_add(files, "out.npy", TW_NAMED_BY_USER, &error);
 *     ... the work, and tw_ndarray_save(&array, "out.npy", &error) ...
 *     tw_destinations_close(files, true); */
#ifndef TILEWAVE_FILES_H
#define TILEWAVE_FILES_H

#include <stdbool.h>

#include "tilewave_status.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The files that one piece of work will write, and those that it reads. Paths are compared as files. */
typedef struct tw_destinations tw_destinations;

typedef enum tw_naming { TW_NAMED_BY_USER, TW_NAMED_BY_TILEWAVE } tw_naming;

/* `notes` may be null. */
tw_status tw_destinations_create(const tw_notes *notes, tw_destinations **destinations, tw_error *error);

/* Names an input, which no destination may be, whether it was added before or is added later. */
tw_status tw_destinations_protect(tw_destinations *destinations, const char *input, tw_error *error);

/* Reserves a path until the set is closed, and changes no file. It refuses one that cannot be written, is an input, has
 * been added already, or is reserved by other work. Under a name that Tilewave chose, it also refuses to replace a file
 * that Tilewave did not write. */
tw_status tw_destinations_add(tw_destinations *destinations, const char *path, tw_naming naming, tw_error *error);

/* Gives up the paths, and frees the set. It accepts null. Earlier results that were kept while the work went on are
 * removed if it `has_finished`; otherwise a warning names them. */
void tw_destinations_close(tw_destinations *destinations, bool has_finished);

#ifdef __cplusplus
}
#endif

#endif
