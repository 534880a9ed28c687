/* Substitution into the factors of lines, one line for each thread, with the arithmetic of kernels_lanes.c. This text
 * is compiled once for each element type, `real`, and TYPED(name) names a thing for that type. */

typedef struct TYPED(line) {
    TW_GLOBAL real *start;
    i64 stride;
} TYPED(line);

#define BATCH 8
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

/* For at most two bands on a side, as a periodic line has. As in `thomas`, a batch is loaded before it is used, and the
 * two rows before it stay in registers. */
TW_FUNCTION void TYPED(forward_narrow)(tw_line_set set, TW_GLOBAL const double *factors, TYPED(line) rows) {
    real near = AT(rows, point_of(set, 0)), far = 0, values[BATCH], nears[BATCH], fars[BATCH];
    for (i64 first = 1; first < set.length; first += BATCH) {
#pragma unroll
        for (int n = 0; n < BATCH; n++) {
            i64 k = first + n < set.length ? first + n : first;
            values[n] = AT(rows, point_of(set, k));
            nears[n] = FACTOR(k, -1);
            fars[n] = FACTOR(k, -set.lower);
        }
#pragma unroll
        for (int n = 0; n < BATCH; n++) {
            real y = set.lower == 2 && first + n > 1 ? values[n] - fars[n] * far : values[n];
            far = near;
            near = y - nears[n] * near;
            if (first + n < set.length) AT(rows, point_of(set, first + n)) = near;
        }
    }
}

TW_FUNCTION void TYPED(backward_narrow)(tw_line_set set, TW_GLOBAL const double *factors, TYPED(line) rows) {
    real near = 0, far = 0, values[BATCH], pivots[BATCH], nears[BATCH], fars[BATCH];
    for (i64 last = set.length - 1; last >= 0; last -= BATCH) {
#pragma unroll
        for (int n = 0; n < BATCH; n++) {
            i64 k = last >= n ? last - n : last;
            values[n] = AT(rows, point_of(set, k));
            pivots[n] = FACTOR(k, 0);
            nears[n] = FACTOR(k, 1);
            fars[n] = FACTOR(k, set.upper);
        }
#pragma unroll
        for (int n = 0; n < BATCH; n++) values[n] /= pivots[n];
#pragma unroll
        for (int n = 0; n < BATCH; n++) {
            i64 later = set.length - 1 - last + n;
            real x = set.upper == 2 && later > 1 ? values[n] - fars[n] * far : values[n];
            far = near;
            near = later ? x - nears[n] * near : x;
            if (last >= n) AT(rows, point_of(set, last - n)) = near;
        }
    }
}

TW_FUNCTION void TYPED(forward)(tw_line_set set, TW_GLOBAL const double *factors, TYPED(line) rows) {
    if (FACTOR(0, -1) != 0) {
        real first = AT(rows, 0);
        AT(rows, 0) = AT(rows, 1);
        AT(rows, 1) = first;
    }
    if (set.lower == 1 || set.lower == 2) {
        TYPED(forward_narrow)(set, factors, rows);
        return;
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
    if (set.upper == 1 || set.upper == 2) {
        TYPED(backward_narrow)(set, factors, rows);
        return;
    }
    for (i64 k = set.length - 1; k >= 0; k--) {
        real x = AT(rows, point_of(set, k)) / FACTOR(k, 0);
#pragma unroll 1
        for (int on = set.length - 1 - k < set.upper ? (int)(set.length - 1 - k) : set.upper; on > 0; on--)
            x -= FACTOR(k, on) * AT(rows, point_of(set, k + on));
        AT(rows, point_of(set, k)) = x;
    }
}

/* Sets `to` to from - amount*scales, or with `adds` adds that to it. Without `scales`, they are all 1. */
TW_FUNCTION void TYPED(move)(tw_line_set set, TYPED(line) from, TYPED(line) to, real amount, TYPED(line) scales,
                             bool adds) {
    real values[BATCH];
    for (i64 first = 0; first < set.length; first += BATCH) {
#pragma unroll
        for (int n = 0; n < BATCH; n++) {
            i64 i = first + n < set.length ? first + n : first;
            values[n] = AT(from, i) - (scales.start ? amount * AT(scales, i) : amount);
            if (adds) values[n] = AT(to, i) + values[n];
        }
#pragma unroll
        for (int n = 0; n < BATCH; n++)
            if (first + n < set.length) AT(to, first + n) = values[n];
    }
}

TW_FUNCTION void TYPED(make_solvable)(tw_line_set set, TW_GLOBAL const double *factors, TYPED(line) rows,
                                      TYPED(line) ones) {
    i64 last = point_of(set, set.length - 1);
    for (i64 i = 0; i < set.length; i++) AT(ones, i) = 1;
    TYPED(forward)(set, factors, ones);
    real amount = AT(rows, last) / AT(ones, last);
    TYPED(move)(set, rows, rows, amount, ones, false);
}

TW_FUNCTION real TYPED(mean)(tw_line_set set, TYPED(line) rows) {
    double sum = set.half_ends ? -0.5 * ((double)AT(rows, 0) + AT(rows, set.length - 1)) : 0;
#pragma unroll 8
    for (i64 i = 0; i < set.length; i++) sum += AT(rows, i);
    return (real)(sum / (double)(set.length - set.half_ends));
}

/* `spare` is [point][line], and only singular lines use it. */
TW_KERNEL(BLOCKS_OF(64, 4)) TYPED(substitute)(LINE_PARAMETERS, TW_GLOBAL real *spare) {
    i64 line = thread_number();
    if (line >= set.lines) return;
    TW_GLOBAL const double *factors = matrices + row_at(set, line, 0);
    TYPED(line) from = TYPED(line_in)(set, b, right, line);
    TYPED(line) work = TYPED(line_in)(set, y, between, line);
    TYPED(line) to = TYPED(line_in)(set, x, unknowns, line);
    TYPED(line) ones = {spare + line, set.lines}, none = {0, 0};
    bool singular = fabs(FACTOR(set.length - 1, 0)) == (real)SINGULAR_PIVOT;
    if (work.start != from.start) TYPED(move)(set, from, work, 0, none, false);
    TYPED(forward)(set, factors, work);
    if (singular) TYPED(make_solvable)(set, factors, work, ones);
    TYPED(backward)(set, factors, work);
    real mean = singular ? TYPED(mean)(set, work) : 0;
    if (singular || set.adds || work.start != to.start) TYPED(move)(set, work, to, mean, none, set.adds);
}

#undef LINE_PARAMETERS
#undef BATCH
#undef AT
#undef FACTOR
