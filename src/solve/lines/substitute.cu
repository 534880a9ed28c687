/* Substitution into the factors of lines, one line for each thread, with the arithmetic of kernels_lanes.c. This text
 * is compiled once for each element type, `real`, and TYPED(name) names a thing for that type. */

typedef struct TYPED(line) {
    TW_GLOBAL real *start;
    i64 stride;
} TYPED(line);

#define AT(line, i) (line).start[(i) * (line).stride]
#define FACTOR(turn, slot) ((real)factors[((turn) * (set.lower + 1 + set.upper) + (slot)) * set.matrices])

TW_FUNCTION TYPED(line) TYPED(line_in)(tw_line_set set, TW_GLOBAL real *base, tw_view_record view, i64 line) {
    TYPED(line) found = {base + element_at(view, line / set.across, line % set.across, 0), view.stride[2]};
    return found;
}

#define LINE_PARAMETERS                                                                                                \
    tw_line_set set, TW_GLOBAL const double *matrices, TW_GLOBAL real *b, tw_view_record right, TW_GLOBAL real *y,     \
        tw_view_record between, TW_GLOBAL real *x, tw_view_record unknowns

/* For lines that are tridiagonal, and neither periodic nor singular. The three arrays may be one and the same, so no
 * load could move above a store. Each batch of rows is therefore loaded before any of it is used. */
TW_KERNEL(BLOCKS_OF(64, 8)) TYPED(thomas)(LINE_PARAMETERS) {
    i64 line = thread_number();
    if (line >= set.lines) return;
    TW_GLOBAL const double *factors = matrices + row_at(set, line, 0);
    TYPED(line) from = TYPED(line_in)(set, b, right, line);
    TYPED(line) work = TYPED(line_in)(set, y, between, line);
    TYPED(line) to = TYPED(line_in)(set, x, unknowns, line);
    enum { BATCH = 8 };
    real carried = 0, values[BATCH], entries[BATCH], pivots[BATCH], addends[BATCH];
    for (i64 first = 0; first < set.length; first += BATCH) {
#pragma unroll
        for (int n = 0; n < BATCH; n++) {
            i64 i = first + n < set.length ? first + n : first;
            values[n] = AT(from, i);
            entries[n] = FACTOR(i, -1);
        }
#pragma unroll
        for (int n = 0; n < BATCH; n++) {
            if (first + n >= set.length) continue;
            carried = values[n] - entries[n] * carried;
            AT(work, first + n) = carried;
        }
    }
    for (i64 last = set.length - 1; last >= 0; last -= BATCH) {
#pragma unroll
        for (int n = 0; n < BATCH; n++) {
            i64 i = last >= n ? last - n : last;
            values[n] = AT(work, i);
            pivots[n] = FACTOR(i, 0);
            entries[n] = FACTOR(i, 1);
            addends[n] = set.adds ? AT(to, i) : 0;
        }
#pragma unroll
        for (int n = 0; n < BATCH; n++) {
            real own = set.matrices == 1 && entries[n] != 0 ? values[n] * (1 / pivots[n]) : values[n] / pivots[n];
            carried = own - entries[n] * carried;
            if (last >= n) AT(to, last - n) = set.adds ? addends[n] + carried : carried;
        }
    }
}

TW_FUNCTION void TYPED(forward)(tw_line_set set, TW_GLOBAL const double *factors, TYPED(line) rows) {
    if (FACTOR(0, -1) != 0) {
        real first = AT(rows, 0);
        AT(rows, 0) = AT(rows, 1);
        AT(rows, 1) = first;
    }
    for (i64 k = 1; k < set.length; k++) {
        real y = AT(rows, point_of(set, k));
#pragma unroll 1
        for (int back = k < set.lower ? (int)k : set.lower; back > 0; back--)
            y -= FACTOR(k, -back) * AT(rows, point_of(set, k - back));
        AT(rows, point_of(set, k)) = y;
    }
}

TW_FUNCTION void TYPED(backward)(tw_line_set set, TW_GLOBAL const double *factors, TYPED(line) rows) {
    for (i64 k = set.length - 1; k >= 0; k--) {
        real x = AT(rows, point_of(set, k)) / FACTOR(k, 0);
#pragma unroll 1
        for (int on = set.length - 1 - k < set.upper ? (int)(set.length - 1 - k) : set.upper; on > 0; on--)
            x -= FACTOR(k, on) * AT(rows, point_of(set, k + on));
        AT(rows, point_of(set, k)) = x;
    }
}

TW_FUNCTION void TYPED(make_solvable)(tw_line_set set, TW_GLOBAL const double *factors, TYPED(line) rows,
                                      TYPED(line) ones) {
    i64 last = point_of(set, set.length - 1);
    for (i64 i = 0; i < set.length; i++) AT(ones, i) = 1;
    TYPED(forward)(set, factors, ones);
    real amount = AT(rows, last) / AT(ones, last);
    for (i64 i = 0; i < set.length; i++) AT(rows, i) -= amount * AT(ones, i);
}

TW_FUNCTION real TYPED(mean)(tw_line_set set, TYPED(line) rows) {
    double sum = set.half_ends ? -0.5 * ((double)AT(rows, 0) + AT(rows, set.length - 1)) : 0;
    for (i64 i = 0; i < set.length; i++) sum += AT(rows, i);
    return (real)(sum / (double)(set.length - set.half_ends));
}

/* `spare` is [point][line], and only singular lines use it. */
TW_KERNEL(BLOCKS_OF(64, 8)) TYPED(substitute)(LINE_PARAMETERS, TW_GLOBAL real *spare) {
    i64 line = thread_number();
    if (line >= set.lines) return;
    TW_GLOBAL const double *factors = matrices + row_at(set, line, 0);
    TYPED(line) from = TYPED(line_in)(set, b, right, line);
    TYPED(line) work = TYPED(line_in)(set, y, between, line);
    TYPED(line) to = TYPED(line_in)(set, x, unknowns, line);
    TYPED(line) ones = {spare + line, set.lines};
    bool singular = fabs(FACTOR(set.length - 1, 0)) == (real)SINGULAR_PIVOT;
    for (i64 i = 0; i < set.length; i++) AT(work, i) = AT(from, i);
    TYPED(forward)(set, factors, work);
    if (singular) TYPED(make_solvable)(set, factors, work, ones);
    TYPED(backward)(set, factors, work);
    real mean = singular ? TYPED(mean)(set, work) : 0;
    for (i64 i = 0; i < set.length; i++) AT(to, i) = set.adds ? AT(to, i) + (AT(work, i) - mean) : AT(work, i) - mean;
}

#undef LINE_PARAMETERS
#undef AT
#undef FACTOR
