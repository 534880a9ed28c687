/* The names of a plot's series, in the corner where they hide least. */
#include "base/array.h"
#include "plot/chart/panel.h"

enum { INSET = 8, PADDING = 5, LINE = 18, SAMPLE = 32, LETTER = 7, PROBES = 8 };

static int count_letters(const char *text) {
    int letters = 0;
    for (; *text && letters < 1000; text++) letters += (*text & 0xc0) != 0x80;
    return letters;
}

static bool covers(tw_rectangle box, tw_canvas_point at) {
    return at.x >= box.x - INSET && at.x <= box.x + box.width + INSET && at.y >= box.y - INSET &&
           at.y <= box.y + box.height + INSET;
}

/* The share of a series that a box would hide. A curve is also probed between its points. */
static double share_hidden(const tw_plot *plot, const tw_chart_series *s, tw_rectangle box) {
    double hidden = 0;
    int probes = s->style == TW_CHART_LINE || s->style == TW_CHART_LINE_AND_POINTS ? PROBES : 1;
    int64_t skip = s->count / 4096 + 1;
    for (int64_t i = 0; i < s->count; i += skip) {
        int64_t next = tw_min(i + 1, s->count - 1);
        tw_canvas_point a = tw_plot_place(plot, tw_series_at(s, s->x, i), tw_series_at(s, s->y, i));
        tw_canvas_point b = tw_plot_place(plot, tw_series_at(s, s->x, next), tw_series_at(s, s->y, next));
        if (!tw_series_has_y(s)) a.y = b.y = box.y;
        for (int k = 0; k < probes; k++)
            hidden +=
                covers(box, k ? (tw_canvas_point){a.x + (b.x - a.x) * k / probes, a.y + (b.y - a.y) * k / probes} : a);
    }
    return s->count ? hidden * (double)skip / ((double)s->count * probes) : 0;
}

static tw_rectangle choose_corner(const tw_plot *plot, int width, int height) {
    tw_rectangle area = plot->area, best = {0};
    double least = INFINITY;
    for (int corner = 0; corner < 4; corner++) {
        tw_rectangle box = {corner % 2 ? area.x + INSET : area.x + area.width - INSET - width,
                            corner / 2 ? area.y + area.height - INSET - height : area.y + INSET, width, height};
        double hidden = 0;
        for (int i = 0; i < plot->panel->series_count; i++) hidden += share_hidden(plot, &plot->panel->series[i], box);
        if (hidden < least) {
            least = hidden;
            best = box;
        }
    }
    return best;
}

void tw_plot_draw_legend(const tw_plot *plot) {
    const tw_chart_panel *panel = plot->panel;
    int lines = 0, letters = 0, most_lines = (plot->area.height - 2 * INSET - 2 * PADDING) / LINE;
    for (int i = 0; i < panel->series_count && lines < most_lines; i++)
        if (panel->series[i].name) {
            lines++;
            letters = (int)tw_max(letters, count_letters(panel->series[i].name));
        }
    int width = (int)tw_min(SAMPLE + LETTER * (letters + 1) + PADDING, plot->area.width - 2 * INSET);
    if (!lines || width <= SAMPLE + PADDING) return;

    tw_rectangle box = choose_corner(plot, width, lines * LINE + 2 * PADDING);
    tw_canvas_fill(plot->canvas, (tw_rectangle){box.x - 1, box.y - 1, box.width + 2, box.height + 2}, 0xd0d0d0);
    tw_canvas_fill(plot->canvas, box, TW_COLOUR_PAPER);
    tw_text_style style = {.size = 12, .colour = TW_COLOUR_INK, .anchor = 0, .room = width - SAMPLE - PADDING};
    for (int i = 0, line = 0; line < lines; i++) {
        if (!panel->series[i].name) continue;
        double y = box.y + PADDING + (line++ + 0.5) * LINE;
        tw_plot_draw_sample(plot, i, (tw_canvas_point){box.x + SAMPLE / 2.0, y});
        tw_canvas_text(plot->canvas, (tw_canvas_point){box.x + SAMPLE, y}, style, panel->series[i].name);
    }
}
