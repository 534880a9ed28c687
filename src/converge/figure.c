/* The figure of a study. A measure that converges shows each run's error against the spacing, on logarithmic axes. One
 * that has no trustworthy limit shows its values instead. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "converge/study.h"
#include "tilewave_chart.h"

enum { MOST_PANELS = 64 };

typedef struct plot {
    char title[400], slope[48];
    double y[TW_MOST_RUNS], line[TW_MOST_RUNS], bars[TW_MOST_RUNS];
    tw_chart_series series[2];
} plot;

static tw_chart_panel plot_errors(const tw_study_measure *measure, int runs, const double *counts, plot *p) {
    double order = fabs(measure->order - round(measure->order)) < 0.15 ? round(measure->order) : measure->order;
    for (int run = 0; run < runs; run++) p->y[run] = tw_study_distance(measure, run, measure->extrapolated);
    for (int run = 0; run < runs; run++) p->line[run] = p->y[runs - 1] / 2 * exp2(order * (runs - 1 - run));
    snprintf(p->title, sizeof p->title, "%s: order %.2f", measure->name, measure->order);
    snprintf(p->slope, sizeof p->slope, "slope of order %.2g", order);
    p->series[0] = (tw_chart_series){TW_CHART_LINE_AND_POINTS, "runs", runs, counts, p->y};
    p->series[1] = (tw_chart_series){TW_CHART_LINE, p->slope, runs, counts, p->line};
    return (tw_chart_panel){.y = {.label = "distance from the extrapolated limit", .log = true}, .series_count = 2};
}

static tw_chart_panel plot_values(const tw_study_measure *measure, int runs, const double *counts, plot *p) {
    int64_t worst = tw_study_worst_element(measure);
    for (int run = 0; run < runs; run++) p->y[run] = measure->values[run * measure->length + worst];
    p->bars[runs - 1] = measure->error[worst];
    snprintf(p->title, sizeof p->title, "%s: %s", measure->name, tw_study_verdict(measure->verdict));
    p->series[0] = (tw_chart_series){TW_CHART_LINE_AND_POINTS, NULL, runs, counts, p->y, p->bars};
    return (tw_chart_panel){.y.label = measure->is_vector ? "least certain element" : "value", .series_count = 1};
}

tw_status tw_study_draw(const tw_study *study, const char *path, tw_error *error) {
    int count = study->records.count < MOST_PANELS ? study->records.count : MOST_PANELS;
    tw_chart_panel panels[MOST_PANELS];
    plot *plots = calloc((size_t)count, sizeof *plots);
    if (!plots) return tw_fail_memory(error);
    double counts[TW_MOST_RUNS];
    for (int run = 0; run < study->run_count; run++) counts[run] = (double)study->runs[run].counts[0];
    char label[300];
    snprintf(label, sizeof label, "grid size along %s", study->axis);
    for (int i = 0; i < count; i++) {
        const tw_study_measure *measure = &study->records.items[i].measure;
        if (measure->verdict == TW_ASYMPTOTIC)
            panels[i] = plot_errors(measure, study->run_count, counts, &plots[i]);
        else
            panels[i] = plot_values(measure, study->run_count, counts, &plots[i]);
        panels[i].title = plots[i].title;
        panels[i].x = (tw_chart_axis){.label = label, .log = true};
        panels[i].series = plots[i].series;
    }
    tw_status status =
        tw_chart_write(&(tw_chart){.title = study->name, .panels = panels, .panel_count = count}, path, error);
    free(plots);
    return status;
}
