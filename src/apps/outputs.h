/* Finds out before long work, and not after it, that its results cannot be written. */
#ifndef TW_APPS_OUTPUTS_H
#define TW_APPS_OUTPUTS_H

#include "io/destination.h"
#include "io/ending.h"
#include "tilewave_chart.h"

/* `endings` lists those allowed, each of three letters, as a message would: ".csv or .png". The caller closes
 * the set, even after a failure. Its destinations are in the order of the paths. */
static inline tw_status tw_reserve_outputs(const char *const *paths, int count, const char *endings,
                                           const tw_notes *notes, tw_destinations **set, tw_error *error) {
    TW_TRY(tw_destinations_create(notes, set, error));
    if (count < 0 || (count && !paths)) return tw_fail(error, TW_INPUT, "the outputs are missing");
    for (int i = 0; i < count; i++) {
        const char *ending = strrchr(paths[i], '.');
        if (!ending || strlen(ending) != 4 || !strcasestr(endings, ending))
            return tw_fail(error, TW_INPUT, "the output %s must end in %s", paths[i], endings);
        if (tw_has_ending(paths[i], ".png")) TW_TRY(tw_chart_available(error));
        TW_TRY(tw_destinations_add(*set, paths[i], TW_NAMED_BY_USER, error));
    }
    return TW_OK;
}

#endif
