/* The device's form of each pass in pass_kinds.h, with the arithmetic of kernels_passes.c. TW_DOT_LANES threads share a
 * piece of a line. Vectors are laid out as on the host, but their ghosts are not used. */
enum { BLOCK_LINES = TW_POINT_THREADS / TW_DOT_LANES };

typedef struct site {
    i64 index[3], line, place; /* `place` is in a vector */
    TW_GLOBAL double *entries; /* the point's own in the first slot */
} site;

TW_FUNCTION site site_at(TW_GLOBAL double *arena, tw_stencil_record matrix, i64 line, i64 i) {
    i64 plane = (unsigned)line / (unsigned)matrix.shape[1];
    i64 start = matrix.starts ? ((TW_GLOBAL const i64 *)(arena + matrix.starts))[line]
                              : matrix.entries + line * (TW_SLOTS + matrix.count) * matrix.width;
    site at = {{plane, line - plane * matrix.shape[1], i}, line, line * matrix.pitch + i, arena + start + i};
    return at;
}

/* In a pass with no totals: this thread's line is j, and its place there k. */
TW_FUNCTION point point_of_pass(tw_pass_record pass) {
    point own = {0, (i64)(TW_BLOCK_X / pass.pieces) * BLOCK_LINES + TW_THREAD_X / TW_DOT_LANES,
                 (i64)(TW_BLOCK_X % pass.pieces) * TW_DOT_LANES + TW_THREAD_X % TW_DOT_LANES};
    return own;
}

/* (A x)_i, from the row's sum and the differences to its neighbours. */
TW_FUNCTION double apply(TW_GLOBAL const double *arena, tw_stencil_record matrix, site at, i64 vector) {
    TW_GLOBAL const double *x = arena + vector + at.place;
    TW_GLOBAL const i64 *offsets = (TW_GLOBAL const i64 *)(arena + matrix.offsets);
    double centre = x[0], value = at.entries[TW_SLOT_SUM * matrix.width] * centre;
    bool is_inner = true;
    for (int axis = 0; axis < 3; axis++)
        is_inner &= at.index[axis] >= matrix.reach[axis] && at.index[axis] < matrix.shape[axis] - matrix.reach[axis];
    if (is_inner) {
#pragma unroll 4
        for (int k = 0; k < matrix.count; k++)
            value += at.entries[(TW_SLOTS + k) * matrix.width] * (x[offsets[4 * k + 3]] - centre);
        return value;
    }
#pragma unroll 1
    for (int k = 0; k < matrix.count; k++) {
        i64 move[3];
        bool exists = true;
        for (int axis = 0; axis < 3; axis++) {
            move[axis] = step_round(at.index[axis] + offsets[4 * k + axis], matrix.shape[axis]) - at.index[axis];
            exists &= matrix.periodic[axis] || move[axis] == offsets[4 * k + axis];
        }
        i64 shift = (move[0] * matrix.shape[1] + move[1]) * matrix.pitch + move[2];
        if (exists) value += at.entries[(TW_SLOTS + k) * matrix.width] * (x[shift] - centre);
    }
    return value;
}

TW_FUNCTION i64 along(int axis, i64 first, i64 second, i64 third) {
    return axis == 0 ? first : axis == 1 ? second : third;
}

/* An array that is indexed at run time would leave the registers. */
#define ALONG(axis, array) along(axis, (array)[0], (array)[1], (array)[2])

/* The place in the other grid of a transfer that lies at `index` along the axis, which wraps. */
TW_FUNCTION i64 partner_place(tw_pass_record pass, site at, i64 index) {
    i64 i = step_round(index, ALONG(pass.axis, pass.source.shape));
    i64 line = (pass.axis == 0 ? i : at.index[0]) * pass.source.shape[1] + (pass.axis == 1 ? i : at.index[1]);
    return line * pass.source.pitch + (pass.axis == 2 ? i : at.index[2]);
}

TW_FUNCTION double restricted(TW_GLOBAL const double *arena, tw_pass_record pass, site at) {
    TW_GLOBAL const double *fine = arena + pass.in;
    i64 index = ALONG(pass.axis, at.index);
    i64 length = ALONG(pass.axis, pass.matrix.shape);
    i64 stride = along(pass.axis, pass.matrix.shape[1] * pass.matrix.pitch, pass.matrix.pitch, 1);
    i64 before = at.place + (index ? -1 : length - 1) * stride;
    return fine[partner_place(pass, at, 2 * index)] +
           arena[pass.low + at.place] * fine[partner_place(pass, at, 2 * index + 1)] +
           arena[pass.high + before] * fine[partner_place(pass, at, 2 * index - 1)];
}

TW_FUNCTION double prolonged(TW_GLOBAL const double *arena, tw_pass_record pass, site at) {
    TW_GLOBAL const double *coarse = arena + pass.in;
    i64 index = ALONG(pass.axis, at.index), left = partner_place(pass, at, index / 2);
    if (index % 2 == 0) return coarse[left];
    return arena[pass.low + left] * coarse[left] +
           arena[pass.high + left] * coarse[partner_place(pass, at, index / 2 + 1)];
}

TW_FUNCTION double triangle_product(TW_GLOBAL const double *arena, tw_pass_record pass, site at) {
    int length = (int)pass.matrix.shape[2], count = (int)pass.matrix.lines * length;
    int row = (int)at.line * length + (int)at.index[2];
    bool is_lower = pass.kind == TW_PASS_LOWER;
    double sum = 0;
#pragma unroll 8
    for (int j = is_lower ? 0 : row; j < (is_lower ? row : count); j++)
        sum += arena[pass.other + j * count + row] * arena[pass.in + j / length * pass.matrix.pitch + j % length];
    return is_lower ? sum + arena[pass.in + at.place] : sum;
}

TW_FUNCTION bool has_colour(TW_GLOBAL const double *arena, tw_pass_record pass, site at) {
    TW_GLOBAL const int *shades = (TW_GLOBAL const int *)(arena + pass.shades);
    i64 second = pass.matrix.shape[0], third = second + pass.matrix.shape[1];
    return (shades[at.index[0]] + shades[second + at.index[1]] + shades[third + at.index[2]]) % pass.colours ==
           pass.colour;
}

#define VECTOR(name) arena[pass.name + at.place]

TW_KERNEL(256) run_pass(TW_GLOBAL double *arena, tw_pass_record pass) {
    point own = point_of_pass(pass);
    if (own.j >= pass.matrix.lines || own.k >= pass.matrix.shape[2]) return;
    site at = site_at(arena, pass.matrix, own.j, own.k);
    TW_GLOBAL const double *weight = at.entries + TW_SLOT_WEIGHT * pass.matrix.width;
    if (pass.kind == TW_PASS_COLOUR && !has_colour(arena, pass, at)) return;
    switch (pass.kind) {
    case TW_PASS_WEIGH: VECTOR(out) = pass.alpha * *weight * VECTOR(in); break;
    case TW_PASS_FILL: VECTOR(out) = pass.alpha; break;
    case TW_PASS_RESTRICT: VECTOR(out) = restricted(arena, pass, at); break;
    case TW_PASS_PROLONG: VECTOR(out) += prolonged(arena, pass, at); break;
    case TW_PASS_LOWER:
    case TW_PASS_UPPER: VECTOR(out) = triangle_product(arena, pass, at); break;
    case TW_PASS_SCALE: VECTOR(out) = VECTOR(scale) * VECTOR(in); break;
    case TW_PASS_TURN: VECTOR(out) = VECTOR(r) + pass.beta * (VECTOR(out) - pass.alpha * VECTOR(in)); break;
    default: { /* the host has made a colour's pass a relaxation of x in place */
        double image = apply(arena, pass.matrix, at, pass.in),
               defect = pass.kind == TW_PASS_PRODUCT ? 0 : VECTOR(other) - image;
        VECTOR(out) = pass.kind == TW_PASS_PRODUCT  ? image
                      : pass.kind == TW_PASS_DEFECT ? defect
                                                    : VECTOR(in) + pass.alpha * *weight * defect;
    }
    }
}

typedef struct totals {
    double first, second, third, largest;
} totals;

TW_FUNCTION double pinned_value(double b, double diagonal) {
    return b == 0 ? 0 : b / diagonal;
}

/* The passes that reach the caller's arrays. Returns 1 for an empty row that cannot hold. */
TW_FUNCTION double exchange(TW_GLOBAL double *arena, tw_pass_record pass, site at, TW_GLOBAL const char *b,
                            TW_GLOBAL char *x, double diagonal) {
    i64 i = at.index[0], j = at.index[1], k = at.index[2];
    bool is_free = VECTOR(scale) != 0;
    if (pass.kind == TW_PASS_READ) {
        double given = VECTOR(b) = read_element(b, pass.given_b, i, j, k);
        VECTOR(x) = pass.has_x && is_free ? read_element(x, pass.given_x, i, j, k) : 0;
        if (pass.has_pins) VECTOR(r) = is_free ? 0 : pinned_value(given, diagonal);
        return !is_free && diagonal == 0 && given != 0;
    }
    double value = is_free ? (VECTOR(x) - pass.alpha) * (1 / pass.unit) + 0
                           : pinned_value(read_element(b, pass.given_b, i, j, k), diagonal);
    write_element(x, pass.given_x, i, j, k, value);
    return 0;
}

TW_FUNCTION double shifted(double value, double scale, double amount) {
    return scale == 0 ? value : value - amount;
}

TW_FUNCTION double integral_weight(TW_GLOBAL const double *arena, tw_pass_record pass, site at) {
    double weight = VECTOR(scale) != 0;
    for (int axis = 0; axis < 3; axis++)
        weight *= end_weight(pass.half_ends[axis], at.index[axis], pass.matrix.shape[axis]);
    return weight;
}

/* What one point adds to the totals. `image` is A times the pass's `in`. */
TW_FUNCTION totals contribute(TW_GLOBAL double *arena, tw_pass_record pass, site at, double image, double diagonal) {
    totals own = {0, 0, 0, 0};
    double value = 0;
    switch (pass.kind) {
    case TW_PASS_UNPIN:
        value = VECTOR(b) = VECTOR(scale) == 0 ? 0 : VECTOR(b) - image;
        own.first = value * VECTOR(scale);
        own.largest = fabs(value);
        break;
    case TW_PASS_NORMALISE:
        value = VECTOR(b) = shifted(VECTOR(b), VECTOR(scale), pass.alpha) * pass.beta;
        VECTOR(x) *= pass.beta;
        own.first = value * value;
        own.second = value * VECTOR(scale);
        break;
    case TW_PASS_OFFSET: VECTOR(b) -= pass.alpha * at.entries[TW_SLOT_SUM * pass.matrix.width]; break;
    case TW_PASS_RESIDUAL:
        value = VECTOR(r) = VECTOR(b) - image;
        own.first = value * VECTOR(other);
        break;
    case TW_PASS_SHIFT:
        VECTOR(b) = shifted(VECTOR(b), VECTOR(scale), pass.alpha);
        value = VECTOR(r) = shifted(VECTOR(r), VECTOR(scale), pass.alpha);
        own.first = value * value;
        break;
    case TW_PASS_TERMS:
        value = VECTOR(scale) == 0 ? 0 : diagonal * VECTOR(x);
        own.first = value * value;
        break;
    case TW_PASS_SIZES:
        if (VECTOR(scale) == 0) break;
        value = pass.beta * VECTOR(x);
        own.first = value * value;
        own.second = pass.beta * (VECTOR(in) + VECTOR(x) + pass.alpha);
        own.third = own.second * own.second;
        break;
    case TW_PASS_INTEGRATE:
        own.second = integral_weight(arena, pass, at);
        own.first = own.second * VECTOR(x);
        break;
    case TW_PASS_COPY:
        value = VECTOR(out) = VECTOR(in);
        own.first = value * value;
        break;
    case TW_PASS_MULTIPLY:
        value = VECTOR(out) = pass.alpha == 0 ? image : shifted(image, VECTOR(scale), pass.alpha);
        own.first = value * VECTOR(other);
        own.second = value * value;
        break;
    default:
        VECTOR(x) += pass.alpha * VECTOR(in);
        value = VECTOR(r) -= pass.alpha * VECTOR(other);
        own.first = pass.out ? value * VECTOR(out) : 0;
        own.second = value * value;
    }
    return own;
}

TW_FUNCTION totals visit(TW_GLOBAL double *arena, tw_pass_record pass, site at, TW_GLOBAL const char *b,
                         TW_GLOBAL char *x) {
    bool exchanges = pass.kind == TW_PASS_READ || pass.kind == TW_PASS_WRITE;
    double diagonal = 0;
    if (pass.kind == TW_PASS_TERMS || (exchanges && pass.has_pins))
        diagonal = site_at(arena, pass.source, at.line, at.index[2]).entries[TW_SLOT_DIAGONAL * pass.matrix.width];
    if (exchanges) {
        totals own = {exchange(arena, pass, at, b, x, diagonal), 0, 0, 0};
        return own;
    }
    bool applies =
        pass.kind == TW_PASS_RESIDUAL || pass.kind == TW_PASS_MULTIPLY || (pass.kind == TW_PASS_UNPIN && pass.has_pins);
    return contribute(arena, pass, at, applies ? apply(arena, pass.matrix, at, pass.in) : 0, diagonal);
}

TW_FUNCTION totals combined(totals a, totals b) {
    totals both = {a.first + b.first, a.second + b.second, a.third + b.third,
                   b.largest > a.largest ? b.largest : a.largest};
    return both;
}

TW_FUNCTION i64 totalled_line() {
    return (i64)TW_BLOCK_X * BLOCK_LINES + TW_THREAD_X / TW_DOT_LANES;
}

/* A line's first thread combines its lanes, and leaves their totals in the arena. */
TW_FUNCTION void total_line(TW_GLOBAL double *arena, tw_pass_record pass, TW_LOCAL totals *lanes) {
    if (totalled_line() >= pass.matrix.lines || TW_THREAD_X % TW_DOT_LANES) return;
#pragma unroll 1
    for (int width = TW_DOT_LANES / 2; width > 0; width /= 2)
#pragma unroll 2
        for (int l = TW_THREAD_X; l < TW_THREAD_X + width; l++) lanes[l] = combined(lanes[l], lanes[l + width]);
    ((TW_GLOBAL totals *)(arena + pass.line_totals))[totalled_line()] = lanes[TW_THREAD_X];
}

TW_KERNEL(BLOCKS_OF(256, 3))
run_totalled_pass(TW_GLOBAL double *arena, tw_pass_record pass, TW_GLOBAL const char *b, TW_GLOBAL char *x) {
    TW_SHARED totals lanes[TW_POINT_THREADS];
    i64 line = totalled_line();
    totals own = {0, 0, 0, 0};
    for (i64 i = TW_THREAD_X % TW_DOT_LANES; line < pass.matrix.lines && i < pass.matrix.shape[2]; i += TW_DOT_LANES)
        own = combined(own, visit(arena, pass, site_at(arena, pass.matrix, line, i), b, x));
    lanes[TW_THREAD_X] = own;
    tw_barrier();
    total_line(arena, pass, lanes);
}

TW_KERNEL(256) total_chunks(TW_GLOBAL double *arena, i64 line_totals, i64 lines, i64 chunk_totals, i64 chunks) {
    i64 chunk = thread_number();
    if (chunk >= chunks) return;
    totals own = {0, 0, 0, 0};
    for (i64 line = lines * chunk / chunks; line < lines * (chunk + 1) / chunks; line++)
        own = combined(own, ((TW_GLOBAL const totals *)(arena + line_totals))[line]);
    ((TW_GLOBAL totals *)(arena + chunk_totals))[chunk] = own;
}
