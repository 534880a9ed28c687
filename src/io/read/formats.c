/* The table of the formats that Tilewave reads, and the choice of one by a file's ending. */
#include "io/read/formats.h"

#include "io/ending.h"

static const tw_input_format formats[] = {
    {.endings = {".npy"}, .read = tw_read_npy, .read_ndarray = tw_map_npy, .checks_nothing = true},
    {.endings = {".npz"}, .read = tw_read_npz, .has_names = true},
    {.endings = {".nc", ".nc3", ".nc4", ".cdf", ".grd"}, .read = tw_read_netcdf, .has_names = true, .has_frames = true},
    {.endings = {".png"}, .read = tw_read_png},
    {.endings = {".jpg", ".jpeg"}, .read = tw_read_jpeg},
    {.endings = {".sgy", ".segy"}, .read = tw_read_segy, .checks_nothing = true},
    {.endings = {".csv", ".tsv", ".txt", ".dat", ".asc"}, .read = tw_read_table, .has_names = true},
    {.endings = {".fits", ".fit", ".fts"}, .read_ndarray = tw_read_fits},
};

const tw_input_format *tw_input_format_of(const char *path) {
    for (const tw_input_format *format = formats; format < formats + TW_COUNT(formats); format++)
        for (const char *const *ending = format->endings; *ending; ending++)
            if (tw_has_ending(path, *ending)) return format;
    return NULL;
}

void tw_list_loadable_endings(tw_text *text) {
    for (const tw_input_format *format = formats; format < formats + TW_COUNT(formats); format++) {
        if (!format->read) continue;
        for (const char *const *ending = format->endings; *ending; ending++) tw_text_add(text, " %s", *ending);
    }
}
