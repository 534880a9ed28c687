/* Finds out before long work, and not after it, that its results cannot be written. */
#ifndef TW_APPS_OUTPUTS_H
#define TW_APPS_OUTPUTS_H

#include <sys/stat.h>

#include "base/file.h"
#include "io/ending.h"
#include "tilewave_chart.h"

/* `endings` lists those allowed, each of three letters, as a message would: ".csv or .png". */
static inline tw_status tw_check_outputs(const char *const *paths, int count, const char *endings, tw_error *error) {
    if (count < 0 || (count && !paths)) return tw_fail(error, TW_INPUT, "the outputs are missing");
    for (int i = 0; i < count; i++) {
        const char *ending = strrchr(paths[i], '.');
        struct stat found;
        tw_replacement trial;
        if (!ending || strlen(ending) != 4 || !strcasestr(endings, ending))
            return tw_fail(error, TW_INPUT, "the output %s must end in %s", paths[i], endings);
        if (stat(paths[i], &found) == 0 && !S_ISREG(found.st_mode))
            return tw_fail(error, TW_INPUT, "the output %s is there already, and is not a plain file", paths[i]);
        if (tw_has_ending(paths[i], ".png")) TW_TRY(tw_chart_available(error));
        TW_TRY(tw_replacement_open(paths[i], &trial, error));
        tw_replacement_abandon(&trial);
    }
    return TW_OK;
}

#endif
