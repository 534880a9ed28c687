/* The order and the error of a measure, from its values on grids that are each twice as fine as the last.
 *
 * If the error is C h^p, successive differences fall by 2^p, and the finest run's error is the last difference over
 * 2^p - 1. The estimate is that times a factor of safety, as in Roache's grid convergence index. */
#include <float.h>
#include <math.h>

#include "converge/study.h"

static const double safety = 1.25, wide_safety = 3;

static const double *values_of(const tw_study_measure *measure, int run) {
    return measure->values + run * measure->length;
}

double tw_study_distance(const tw_study_measure *measure, int run, const double *others) {
    double distance = 0;
    for (int64_t i = 0; i < measure->length; i++)
        distance = fmax(distance, fabs(values_of(measure, run)[i] - (others ? others[i] : 0)));
    return distance;
}

int64_t tw_study_worst_element(const tw_study_measure *measure) {
    int64_t worst = 0;
    for (int64_t i = 0; i < measure->length; i++)
        if (measure->error[i] > measure->error[worst]) worst = i;
    return worst;
}

/* The change in one element of a measure since the run before. */
static double change(const tw_study_measure *measure, int run, int64_t element) {
    return values_of(measure, run)[element] - values_of(measure, run - 1)[element];
}

static double greatest_change(const tw_study_measure *measure, int run) {
    return tw_study_distance(measure, run, values_of(measure, run - 1));
}

/* The observed order of convergence, from three runs of which this is the last. */
static double order_at(const tw_study_measure *measure, int run) {
    return log2(greatest_change(measure, run - 1) / greatest_change(measure, run));
}

/* Whether two successive changes point the same way: for a number, whether they have one sign. */
static bool is_monotone(const tw_study_measure *measure, int run) {
    double product = 0, squares[2] = {0};
    for (int64_t i = 0; i < measure->length; i++) {
        double earlier = change(measure, run - 1, i) / greatest_change(measure, run - 1);
        double later = change(measure, run, i) / greatest_change(measure, run);
        product += earlier * later;
        squares[0] += earlier * earlier;
        squares[1] += later * later;
    }
    return product > 0.9 * sqrt(squares[0] * squares[1]);
}

/* Three runs give just one order, which is believed only if it is a whole number. More runs must agree on it, or
 * close in on a whole number. */
static bool is_asymptotic(const tw_study_measure *measure, int last) {
    double order = order_at(measure, last);
    if (!is_monotone(measure, last) || !(order > 0.2)) return false;
    double whole = round(order), slack = 0.05 + 0.05 * order;
    bool is_whole = whole > 0 && fabs(order - whole) < slack;
    if (last + 1 == TW_FEWEST_RUNS) return is_whole;
    double earlier = order_at(measure, last - 1);
    bool closes_in = is_whole && fabs(order - whole) < fabs(earlier - whole) && fabs(order - earlier) < 2 * slack;
    return is_monotone(measure, last - 1) && (closes_in || fabs(order - earlier) < slack / 2);
}

static tw_convergence judge(const tw_study *study, const tw_study_record *record) {
    const tw_study_measure *measure = &record->measure;
    int last = study->run_count - 1;
    double size = fmax(record->size, tw_study_distance(measure, 0, NULL));
    double earlier = greatest_change(measure, last - 1), later = greatest_change(measure, last);
    /* Rounding errors that grow with the steps fall at no order, so a clear order is evidence even among them. */
    if (later > 4 * DBL_EPSILON * size && is_asymptotic(measure, last)) return TW_ASYMPTOTIC;
    if (fmax(earlier, later) <= study->noise * size) return TW_EXACT;
    double first = greatest_change(measure, 1);
    bool is_erratic = !is_monotone(measure, last) && later < 0.9 * first;
    return later < 0.9 * earlier || is_erratic ? TW_NOT_ASYMPTOTIC : TW_NOT_CONVERGING;
}

static double spread_of(const tw_study_measure *measure, int last, int64_t element) {
    double spread = 0;
    for (int run = 0; run < last; run++)
        spread = fmax(spread, fabs(values_of(measure, run)[element] - values_of(measure, last)[element]));
    return spread;
}

/* `order` is the least that the runs support. An element's last change may be small by chance, so the change before it,
 * scaled down by the order, counts too. */
static double error_of(const tw_study_measure *measure, int last, int64_t element, double order) {
    double earlier = fabs(change(measure, last - 1, element)), later = fabs(change(measure, last, element));
    switch (measure->verdict) {
    case TW_ASYMPTOTIC: return safety * fmax(later, earlier / exp2(measure->order)) / (exp2(order) - 1);
    case TW_EXACT: return wide_safety * fmax(earlier, later);
    case TW_NOT_ASYMPTOTIC: return wide_safety * fmax(later, earlier / 2) / (exp2(fmax(0.15, fmin(order, 1))) - 1);
    default: return wide_safety * spread_of(measure, last, element);
    }
}

void tw_study_estimate(const tw_study *study, tw_study_record *record) {
    tw_study_measure *measure = &record->measure;
    int last = study->run_count - 1;
    measure->value = values_of(measure, last);
    measure->verdict = judge(study, record);
    measure->order = order_at(measure, last);
    if (measure->verdict == TW_EXACT || !isfinite(measure->order)) measure->order = NAN;
    double least = measure->order;
    if (measure->verdict == TW_ASYMPTOTIC && last >= TW_FEWEST_RUNS) least = fmin(least, order_at(measure, last - 1));
    if (measure->verdict == TW_NOT_ASYMPTOTIC && !is_monotone(measure, last)) least = 1;
    for (int64_t i = 0; i < measure->length; i++) {
        record->error[i] = fmax(error_of(measure, last, i, least), 4 * DBL_EPSILON * record->size);
        record->extrapolated[i] = measure->value[i];
        if (measure->verdict == TW_ASYMPTOTIC)
            record->extrapolated[i] += change(measure, last, i) / (exp2(measure->order) - 1);
    }
}
