/* What a study found: as structures and JSON for programs, and as a table for people. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/json.h"
#include "converge/study.h"

static const struct {
    const char *key, *phrase;
} verdicts[] = {[TW_ASYMPTOTIC] = {"asymptotic", "converging"},
                [TW_EXACT] = {"exact", "the same on every grid, to rounding"},
                [TW_NOT_ASYMPTOTIC] = {"not asymptotic", "not yet in the asymptotic range"},
                [TW_NOT_CONVERGING] = {"not converging", "not converging"}};

const char *tw_study_verdict(tw_convergence verdict) {
    return verdicts[verdict].phrase;
}

const tw_study_run *tw_study_run_at(const tw_study *study, int index) {
    return index >= 0 && index < study->run_count ? &study->runs[index] : NULL;
}

const tw_study_measure *tw_study_measure_at(const tw_study *study, int index) {
    return index >= 0 && index < study->records.count ? &study->records.items[index].measure : NULL;
}

const char *tw_study_input(const tw_study *study, int index) {
    return index >= 0 && index < study->inputs.count ? study->inputs.items[index] : NULL;
}

const char *tw_study_json(const tw_study *study) {
    return study->json.data;
}

const char *tw_study_table(const tw_study *study) {
    return study->table.data;
}

static bool is_reliable(const tw_study_measure *measure) {
    return measure->verdict == TW_ASYMPTOTIC || measure->verdict == TW_EXACT;
}

void tw_study_warn(const tw_study *study, const tw_notes *notes) {
    TW_EACH (record, study->records) {
        if (is_reliable(&record->measure)) continue;
        tw_note(notes, "warning: the runs are not yet in the asymptotic range for '%s': %s", record->measure.name,
                record->measure.verdict == TW_NOT_ASYMPTOTIC
                    ? "its order is not steady, so its error is only a rough estimate. Add runs, or start from a finer "
                      "grid"
                    : "its changes do not shrink, so its error may be far larger than is given. The grids may be much "
                      "too coarse, or it may have no limit");
    }
}

static void add_elements(tw_json *json, const char *key, const tw_study_measure *measure, const double *values) {
    if (measure->is_vector)
        tw_json_numbers(json, key, values, measure->length);
    else
        tw_json_number(json, key, *values);
}

static void add_measure(tw_json *json, const tw_study *study, const tw_study_measure *measure) {
    tw_json_begin_object(json, measure->name);
    add_elements(json, "value", measure, measure->value);
    add_elements(json, "error", measure, measure->error);
    tw_json_number(json, "order", measure->order);
    add_elements(json, "extrapolated", measure, measure->extrapolated);
    tw_json_boolean(json, "asymptotic", is_reliable(measure));
    tw_json_string(json, "verdict", verdicts[measure->verdict].key);
    tw_json_begin_array(json, "values");
    for (int run = 0; run < study->run_count; run++)
        add_elements(json, NULL, measure, measure->values + run * measure->length);
    tw_json_end_array(json);
    tw_json_end_object(json);
}

static void add_run(tw_json *json, const tw_study *study, const tw_study_run *run) {
    tw_json_begin_object(json, NULL);
    tw_json_begin_array(json, "grid");
    for (int axis = 0; axis < study->rank; axis++) tw_json_integer(json, NULL, run->counts[axis]);
    tw_json_end_array(json);
    tw_json_integer(json, "steps", run->steps);
    tw_json_number(json, "time", run->time);
    tw_json_number(json, "dt", run->dt);
    tw_json_end_object(json);
}

static tw_text write_json(const tw_study *study) {
    tw_json json = {0};
    tw_json_begin_object(&json, NULL);
    tw_json_begin_array(&json, "runs");
    for (int run = 0; run < study->run_count; run++) add_run(&json, study, &study->runs[run]);
    tw_json_end_array(&json);
    tw_json_begin_object(&json, "measures");
    TW_EACH (record, study->records) add_measure(&json, study, &record->measure);
    tw_json_end_object(&json);
    tw_json_end_object(&json);
    return json.text;
}

static void tabulate_runs(tw_text *table, const tw_study *study) {
    tw_text_add(table, "run  %-20s %10s%s\n", "grid", "steps", study->refines_time ? "  dt" : "");
    for (int number = 0; number < study->run_count; number++) {
        const tw_study_run *run = &study->runs[number];
        char grid[80] = "";
        for (int axis = 0; axis < study->rank; axis++)
            snprintf(grid + strlen(grid), sizeof grid - strlen(grid), "%s%lld", axis ? " x " : "",
                     (long long)run->counts[axis]);
        tw_text_add(table, "%-4d %-20s %10lld", number + 1, grid, (long long)run->steps);
        tw_text_add(table, study->refines_time ? "  %.6g\n" : "\n", run->dt);
    }
}

/* A vector is shown by its element with the greatest error. */
static void tabulate_measure(tw_text *table, const tw_study_measure *measure, int width) {
    int64_t worst = tw_study_worst_element(measure);
    char order[32] = "-";
    if (!isnan(measure->order)) snprintf(order, sizeof order, "%.2f", measure->order);
    tw_text_add(table, "%-*s %17.10g %9.2g %6s %17.10g  %s", width, measure->name, measure->value[worst],
                measure->error[worst], order, measure->values[worst], tw_study_verdict(measure->verdict));
    if (measure->is_vector)
        tw_text_add(table, " (element %lld of %lld, the least certain)", (long long)worst + 1,
                    (long long)measure->length);
    tw_text_add(table, "\n");
}

void tw_study_write_report(tw_study *study) {
    tw_text *table = &study->table;
    size_t width = strlen("measure");
    study->json = write_json(study);
    tabulate_runs(table, study);
    TW_EACH (record, study->records)
        if (strlen(record->measure.name) > width) width = strlen(record->measure.name);
    tw_text_add(table, "\n%-*s %17s %9s %6s %17s\n", (int)width, "measure", "value", "error", "order", "in run 1");
    TW_EACH (record, study->records) tabulate_measure(table, &record->measure, (int)width);
    tw_text_add(table, "\nEach value and error is that of run %d, the finest. Run 1 has the model's own grid.\n",
                study->run_count);
}
