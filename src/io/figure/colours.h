/* Colour maps whose lightness changes evenly. */
#ifndef TW_IO_FIGURE_COLOURS_H
#define TW_IO_FIGURE_COLOURS_H

#include <stdbool.h>
#include <stdint.h>

/* Odd, so that zero has a colour of its own; and few enough for a GIF to hold them beside the greys of the text. */
enum { TW_SHADES = 221 };

/* Colours as 0xRRGGBB, from the lowest value to the highest. */
typedef struct tw_colour_map {
    uint32_t shades[TW_SHADES];
} tw_colour_map;

tw_colour_map tw_colour_map_make(bool diverging);

#endif
