/* Checks a chart, lays its panels out on a page, and writes the page as PNG. */
#include "tilewave_chart.h"

#include "base/error.h"

#if defined(TW_CAIRO_SONAME) && defined(TW_PNG_SONAME)
#include "base/array.h"
#include "plot/chart/panel.h"
#include "plot/png.h"

enum { MOST_PANELS = 64, LEAST_SIDE = 100, MOST_SIDE = 2000, MOST_PAGE_SIDE = 16384 };
enum { LEFT = 82, RIGHT = 26, COLOUR_BAR = 80, ABOVE = 36, BELOW = 54, HEADING = 36 };

typedef struct page {
    tw_canvas *canvas;
    int width, height, columns, heading;
    tw_rectangle plot, cell; /* the first of each */
} page;

static bool is_sound_axis(const tw_chart_axis *axis) {
    tw_axis_scale scale = {.log = axis->log};
    double span = tw_scale_units(&scale, axis->to) - tw_scale_units(&scale, axis->from);
    return axis->from == axis->to || isnormal(span);
}

static const char *fault_of_series(const tw_chart_series *series) {
    if ((unsigned)series->style > TW_CHART_MARK) return "a series has an unknown style";
    if (series->count < 0) return "a series has a negative count";
    if (series->count && !(tw_series_has_y(series) ? series->y : series->x)) return "a series has no values";
    return NULL;
}

static const char *fault_of_panel(const tw_chart_panel *panel) {
    const tw_chart_image *image = &panel->image;
    if (!is_sound_axis(&panel->x) || !is_sound_axis(&panel->y) || !is_sound_axis(&panel->colour))
        return "an axis needs finite ends, and a log axis positive ones";
    if ((image->f64 || image->f32) && (image->rows < 1 || image->columns < 1)) return "its image is empty";
    if (!isfinite(image->left + image->right + image->top + image->bottom)) return "its image needs finite edges";
    if (panel->series_count < 0 || (panel->series_count && !panel->series)) return "its series are missing";
    for (int i = 0; i < panel->series_count; i++)
        if (fault_of_series(&panel->series[i])) return fault_of_series(&panel->series[i]);
    return NULL;
}

static bool is_sound_side(int pixels) {
    return !pixels || (pixels >= LEAST_SIDE && pixels <= MOST_SIDE);
}

static tw_status check(const tw_chart *chart, tw_error *error) {
    if (!chart->panels || chart->panel_count < 1 || chart->panel_count > MOST_PANELS)
        return tw_fail(error, TW_INPUT, "a chart has 1 to %d panels", MOST_PANELS);
    if (!is_sound_side(chart->width) || !is_sound_side(chart->height))
        return tw_fail(error, TW_INPUT, "a chart's plots are %d to %d pixels wide and high", LEAST_SIDE, MOST_SIDE);
    for (int i = 0; i < chart->panel_count; i++) {
        const char *fault = fault_of_panel(&chart->panels[i]);
        if (fault) return tw_fail(error, TW_INPUT, "cannot draw panel %d: %s", i + 1, fault);
    }
    return TW_OK;
}

static page lay_out(const tw_chart *chart) {
    int count = chart->panel_count, natural = count <= 3 ? count : (int)ceil(sqrt(count));
    page p = {.columns = chart->columns > 0 ? (int)tw_min(chart->columns, count) : natural,
              .heading = chart->title ? HEADING : 0};
    static const int widths[] = {704, 448, 384}; /* for one column, two, and more */
    int width = widths[tw_min(p.columns, 3) - 1];
    int right = RIGHT;
    for (int i = 0; i < count; i++)
        if (tw_panel_has_colours(&chart->panels[i])) right = RIGHT + COLOUR_BAR;
    if (chart->width) width = chart->width;
    int usual_height = count == 1 ? width * 2 / 3 : width * 3 / 4;
    int height = chart->height ? chart->height : (int)tw_max(LEAST_SIDE, usual_height);
    p.plot = (tw_rectangle){LEFT, p.heading + ABOVE, width, height};
    p.cell = (tw_rectangle){0, p.heading, LEFT + width + right, ABOVE + height + BELOW};
    p.width = p.columns * p.cell.width;
    p.height = p.heading + (count + p.columns - 1) / p.columns * p.cell.height;
    return p;
}

static tw_status draw(const page *p, const tw_chart *chart, tw_error *error) {
    tw_canvas_fill(p->canvas, (tw_rectangle){0, 0, p->width, p->height}, TW_COLOUR_PAPER);
    if (chart->title)
        tw_canvas_text(p->canvas, (tw_canvas_point){16, 24},
                       (tw_text_style){.size = 20, .colour = TW_COLOUR_INK, .anchor = 0, .room = p->width - 32},
                       chart->title);
    for (int i = 0; i < chart->panel_count; i++) {
        tw_rectangle room = p->plot;
        room.x += i % p->columns * p->cell.width;
        room.y += i / p->columns * p->cell.height;
        TW_TRY(tw_plot_draw(p->canvas, &chart->panels[i], room, error));
    }
    return TW_OK;
}

static tw_status save(const page *p, const char *path, tw_error *error) {
    tw_replacement replacement;
    TW_TRY(tw_png_write(tw_canvas_pack(p->canvas), path, &replacement, error));
    return tw_replacement_commit(&replacement, false, error);
}

static tw_status open_page(page *p, tw_error *error) {
    if (p->width > MOST_PAGE_SIDE || p->height > MOST_PAGE_SIDE)
        return tw_fail(error, TW_INPUT, "a chart of %d by %d pixels is too large", p->width, p->height);
    TW_TRY(tw_png_available(error));
    return tw_canvas_create(p->width, p->height, &p->canvas, error);
}

tw_status tw_chart_write(const tw_chart *chart, const char *path, tw_error *error) {
    TW_TRY(check(chart, error));
    page p = lay_out(chart);
    TW_TRY(open_page(&p, error));
    tw_status status = draw(&p, chart, error);
    if (status == TW_OK) status = save(&p, path, error);
    tw_canvas_destroy(p.canvas);
    return status;
}

tw_status tw_chart_available(tw_error *error) {
    page p = {.width = 1, .height = 1};
    tw_status status = open_page(&p, error);
    tw_canvas_destroy(p.canvas);
    return status;
}

#else

tw_status tw_chart_available(tw_error *error) {
    return tw_fail(error, TW_SYSTEM, "to draw charts, install libcairo2-dev and libpng-dev and build Tilewave again");
}

tw_status tw_chart_write(const tw_chart *chart, const char *path, tw_error *error) {
    (void)chart;
    (void)path;
    return tw_chart_available(error);
}

#endif
