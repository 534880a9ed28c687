/* Summing bands into the matrices of lines, and factoring them. The arithmetic is that of kernels_lanes.c and
 * kernels_double.c, which explain it. */
#define LOST_PIVOT 0x1p-49 /* 8 epsilon */
#define SINGULAR_PIVOT tw_bits_as_double((u64)0x7ff << 52)

TW_FUNCTION i64 turn_of(tw_line_set set, i64 i) {
    if (!set.folded) return i;
    return 2 * i < set.length ? 2 * i : 2 * (set.length - i) - 1;
}

TW_FUNCTION i64 point_of(tw_line_set set, i64 turn) {
    if (!set.folded) return turn;
    return turn % 2 ? set.length - 1 - turn / 2 : turn / 2;
}

/* Where a row's sum or pivot is. The entry j columns on is j * set.matrices further. */
TW_FUNCTION i64 row_at(tw_line_set set, i64 line, i64 turn) {
    return (turn * (set.lower + 1 + set.upper) + set.lower) * set.matrices + (set.matrices > 1 ? line : 0);
}

/* One item of one line for each thread. A block has a few items of neighbouring lines, so it uses whole sectors of
 * memory whichever way the lines run. Beyond the last line, j is too large. */
TW_FUNCTION point item_of_line(i64 lines, i64 items) {
    i64 number = thread_number(), lanes = lines < 32 ? lines : 32, rest = number / lanes, group = rest / items;
    point at = {0, group * lanes + number - rest * lanes, rest - group * items};
    return at;
}

TW_KERNEL(256)
assemble(tw_line_set set, tw_band_batch bands, BAND_PARAMETERS, TW_GLOBAL double *entries, TW_GLOBAL double *noises) {
    point at = item_of_line(set.matrices, set.length);
    if (at.j >= set.matrices) return;
    i64 turn = turn_of(set, at.k), layer = at.j / set.across, lane = at.j - layer * set.across;
    TW_GLOBAL double *row = entries + row_at(set, at.j, turn);
    for (int j = -set.lower; j <= set.upper && bands.is_first; j++) row[j * set.matrices] = 0;
    double sum = bands.is_first ? 0 : row[0], noise = bands.is_first ? 0 : noises[turn * set.matrices + at.j];
#pragma unroll
    for (int k = 0; k < TW_BATCH_BANDS; k++) {
        if (k >= bands.count) continue;
        i64 column = step_round(at.k + bands.offset[k][2], set.length), slot = turn_of(set, column) - turn;
        if (set.folded || column == at.k + bands.offset[k][2]) {
            double value = read_element(BAND(k), bands.view[k], layer, lane, at.k);
            if (bands.rounding[k] > 0) sum += value;
            noise += bands.rounding[k] * fabs(value);
            if (slot) row[slot * set.matrices] += value;
        }
        if (bands.cleans[k] && fabs(sum) < noise) sum = noise = 0;
    }
    row[0] = sum;
    noises[turn * set.matrices + at.j] = noise;
}

TW_FUNCTION void avoid_small_first_pivot(tw_line_set set, TW_GLOBAL double *first, TW_GLOBAL double *second) {
    i64 step = set.matrices;
    double sum = first[0], pivot = sum, diagonal = second[0] - second[-step];
    for (int j = 1; j <= set.upper; j++) {
        pivot -= first[j * step];
        diagonal -= second[j * step];
    }
    if (first[2 * step] == 0 || 4 * fabs(pivot) >= fabs(second[-step])) return;
    for (int j = 2; j <= set.upper; j++) {
        double entry = first[j * step];
        first[j * step] = second[(j - 1) * step];
        second[(j - 1) * step] = entry;
    }
    first[-step] = 1;
    first[0] = second[0];
    first[step] = diagonal;
    second[-step] = pivot;
    second[0] = sum;
}

/* `sums` has the line's finished row sums. Returns whether the pivot is lost. */
TW_FUNCTION bool eliminate(tw_line_set set, TW_GLOBAL double *row, TW_GLOBAL double *sums, i64 k) {
    i64 step = set.matrices;
    double pivot = row[0], size = fabs(pivot);
    for (int back = k < set.lower ? (int)k : set.lower; back > 0; back--) {
        TW_GLOBAL const double *above = row - back * (set.lower + 1 + set.upper) * step;
        double left = row[-back * step];
        for (int j = 1; j <= set.upper; j++)
            if (j != back) row[(j - back) * step] -= left * above[j * step];
        left /= above[0];
        double change = left * sums[(k - back) * step];
        row[-back * step] = left;
        pivot -= change;
        size += fabs(change);
    }
    sums[k * step] = pivot;
    for (int j = 1; j <= set.upper; j++) {
        pivot -= row[j * step];
        size += fabs(row[j * step]);
    }
    for (int j = 1; j <= set.upper; j++) row[j * step] /= pivot;
    row[0] = pivot;
    return !(fabs(pivot) > LOST_PIVOT * size);
}

TW_FUNCTION bool ends_singular(tw_line_set set, TW_GLOBAL const double *row, TW_GLOBAL const double *sums, i64 k) {
    if (!set.may_be_singular || k == 0 || k != set.length - 1) return false;
    for (i64 i = 0; i <= k; i++)
        if (sums[i * set.matrices] != 0) return false;
    for (int back = 1; back <= set.lower; back++)
        if (row[-back * set.matrices] != 0) return true;
    return false;
}

/* A line that fails leaves the turn of its zero pivot in its first noise. */
TW_KERNEL(64)
factor(tw_line_set set, TW_GLOBAL double *entries, TW_GLOBAL double *noises, TW_GLOBAL tw_line_verdict *verdict) {
    i64 line = thread_number();
    if (line >= set.matrices) return;
    if (set.upper > set.lower)
        avoid_small_first_pivot(set, entries + row_at(set, line, 0), entries + row_at(set, line, 1));
    for (i64 k = 0; k < set.length; k++) {
        TW_GLOBAL double *row = entries + row_at(set, line, k);
        if (!eliminate(set, row, noises + line, k)) continue;
        if (!ends_singular(set, row, noises + line, k)) {
            noises[line] = (double)k;
            tw_atomic_max(&verdict->failure, ~(unsigned)line);
            return;
        }
        row[0] = SINGULAR_PIVOT;
        for (int j = 1; j <= set.upper; j++) row[j * set.matrices] = 0;
        tw_atomic_max(&verdict->has_singular, 1U);
    }
}
