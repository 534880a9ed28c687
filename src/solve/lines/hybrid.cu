/* The hybrid of Thomas and parallel cyclic reduction (Laszlo, Giles and Appleyard, 2016), for a few long lines. Each
 * chunk of a line is reduced to its first and last rows. Those form a tridiagonal system, which cyclic reduction
 * solves, and the other rows follow from them.
 *
 * A row reads  left x_before + x + right x_after = value.  As in the serial solver, its sum is carried along and gives
 * the pivot, so that nothing cancels for diffusion. The order of elimination is safe only for a dominant diagonal, so
 * any other line, or a singular one, is left to Thomas. */
typedef struct reduced_row {
    double left, sum, right, value;
} reduced_row;

/* Rows are [index][number][line]. */
TW_FUNCTION reduced_row load_row(TW_GLOBAL const double *rows, i64 lines, i64 line, i64 index) {
    TW_GLOBAL const double *at = rows + index * TW_ROW_NUMBERS * lines + line;
    reduced_row row = {at[0], at[lines], at[2 * lines], at[3 * lines]};
    return row;
}

TW_FUNCTION void store_row(TW_GLOBAL double *rows, i64 lines, i64 line, i64 index, reduced_row row) {
    TW_GLOBAL double *at = rows + index * TW_ROW_NUMBERS * lines + line;
    at[0] = row.left;
    at[lines] = row.sum;
    at[2 * lines] = row.right;
    at[3 * lines] = row.value;
}

TW_FUNCTION reduced_row normalised(reduced_row row, TW_GLOBAL tw_line_verdict *verdict) {
    double pivot = row.sum - row.left - row.right, reciprocal = 1 / pivot;
    if (!(fabs(pivot) > LOST_PIVOT * (fabs(row.sum) + fabs(row.left) + fabs(row.right))))
        tw_atomic_max(&verdict->needs_thomas, 1U);
    reduced_row scaled = {row.left * reciprocal, row.sum * reciprocal, row.right * reciprocal, row.value / pivot};
    return scaled;
}

TW_FUNCTION reduced_row without_left(reduced_row row, reduced_row before) {
    reduced_row rest = {-row.left * before.left, row.sum - row.left * before.sum, row.right,
                        row.value - row.left * before.value};
    return rest;
}

TW_FUNCTION reduced_row without_right(reduced_row row, reduced_row after) {
    reduced_row rest = {row.left, row.sum - row.right * after.sum, -row.right * after.right,
                        row.value - row.right * after.value};
    return rest;
}

/* The last chunk takes the rows that are left over. */
TW_FUNCTION i64 last_row(tw_line_set set, i64 chunk) {
    return chunk + 1 < set.length / TW_CHUNK_ROWS ? (chunk + 1) * TW_CHUNK_ROWS - 1 : set.length - 1;
}

/* Leaves each inner row in terms of its chunk's first and last unknowns, and those two rows in `ends`. */
TW_KERNEL(256)
reduce_chunks(tw_line_set set, TW_GLOBAL const double *entries, TW_GLOBAL const char *b, tw_view_record right,
              TW_GLOBAL double *rows, TW_GLOBAL double *ends, TW_GLOBAL tw_line_verdict *verdict) {
    point at = item_of_line(set.lines, set.length / TW_CHUNK_ROWS);
    if (at.j >= set.lines) return;
    i64 line = at.j, first = at.k * TW_CHUNK_ROWS, last = last_row(set, at.k);
    reduced_row row = {0, 0, 0, 0};
    for (i64 i = first; i <= last; i++) {
        TW_GLOBAL const double *given = entries + row_at(set, line, i);
        reduced_row next = {given[-set.matrices], given[0], given[set.matrices],
                            read_element(b, right, line / set.across, line % set.across, i)};
        if (!(fabs(next.sum - next.left - next.right) >= (1 - 1e-12) * (fabs(next.left) + fabs(next.right))))
            tw_atomic_max(&verdict->needs_thomas, 1U);
        row = normalised(i < first + 2 ? next : without_left(next, row), verdict);
        store_row(rows, set.lines, line, i, row);
    }
    store_row(ends, set.lines, line, 2 * at.k + 1, row);
    row = load_row(rows, set.lines, line, last - 1);
    for (i64 i = last - 2; i > first; i--) {
        reduced_row own = load_row(rows, set.lines, line, i);
        own.left -= own.right * row.left;
        row = without_right(own, row);
        store_row(rows, set.lines, line, i, row);
    }
    row = normalised(without_right(load_row(rows, set.lines, line, first), row), verdict);
    store_row(ends, set.lines, line, 2 * at.k, row);
}

/* Doubles the distance between coupled rows. */
TW_KERNEL(256)
reduce_cyclically(tw_line_set set, i64 distance, TW_GLOBAL const double *from, TW_GLOBAL double *to,
                  TW_GLOBAL tw_line_verdict *verdict) {
    i64 count = set.length / TW_CHUNK_ROWS * 2;
    point at = item_of_line(set.lines, count);
    if (at.j >= set.lines) return;
    reduced_row row = load_row(from, set.lines, at.j, at.k);
    if (at.k >= distance) row = without_left(row, load_row(from, set.lines, at.j, at.k - distance));
    if (at.k + distance < count) row = without_right(row, load_row(from, set.lines, at.j, at.k + distance));
    store_row(to, set.lines, at.j, at.k, normalised(row, verdict));
}

TW_KERNEL(256)
expand_chunks(tw_line_set set, TW_GLOBAL const double *rows, TW_GLOBAL const double *ends, TW_GLOBAL char *x,
              tw_view_record unknowns) {
    point at = item_of_line(set.lines, set.length);
    if (at.j >= set.lines) return;
    i64 chunks = set.length / TW_CHUNK_ROWS, chunk = at.k / TW_CHUNK_ROWS < chunks ? at.k / TW_CHUNK_ROWS : chunks - 1;
    double first = load_row(ends, set.lines, at.j, 2 * chunk).value;
    double last = load_row(ends, set.lines, at.j, 2 * chunk + 1).value;
    reduced_row row = load_row(rows, set.lines, at.j, at.k);
    double value = row.value - row.left * first - row.right * last;
    if (at.k == last_row(set, chunk)) value = last;
    if (at.k == chunk * TW_CHUNK_ROWS) value = first;
    i64 layer = at.j / set.across, lane = at.j - layer * set.across;
    if (set.adds) value += read_element(x, unknowns, layer, lane, at.k);
    write_element(x, unknowns, layer, lane, at.k, value);
}
