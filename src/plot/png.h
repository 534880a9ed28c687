/* Writing a picture as a PNG file that is marked as Tilewave's own. */
#ifndef TW_PLOT_PNG_H
#define TW_PLOT_PNG_H

#include "base/file.h"
#include "plot/canvas.h"

/* How each such file ends: a tEXt chunk, "Software: Tilewave", and the IEND chunk, each with its length and checksum.
 */
#define TW_PNG_TRAILER "\0\0\0\x11tEXtSoftware\0Tilewave\x32\x5e\x6d\xd4\0\0\0\0IEND\xae\x42\x60\x82"
enum { TW_PNG_TRAILER_BYTES = sizeof TW_PNG_TRAILER - 1 };

/* Fails, naming the package, if libpng cannot be opened. */
tw_status tw_png_available(tw_error *error);

/* Opens a replacement for `path`, and writes the picture into it. On success the caller commits the replacement, which
 * is when any failure of the disk is reported. */
tw_status tw_png_write(tw_picture picture, const char *path, tw_replacement *replacement, tw_error *error);

#endif
