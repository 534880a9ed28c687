/* Updates one colour of a lattice with SIMD. Compiled once for each instruction set, as TW_ISING_KERNEL. */
#include "apps/ising/lattice.h"
#include "apps/ising/words.h"
#include "base/array.h"

#include "apps/ising/rule.h"

typedef struct counts {
    word up, unlike;
} counts;

/* WIDTH lanes of one block. */
typedef struct strip {
    int64_t first, end; /* words of a part; `end` is a multiple of LANES */
    int64_t column;     /* of the first, in its row */
    int64_t stride;     /* by which the column moves on */
} strip;

/* The neighbours one column along, from the word at `beside` and the bit that enters it from the next. */
TW_FUNCTION word shifted(const unsigned *beside, const unsigned *row_starts, const tw_ising_layout *layout, int part) {
    if (part & 1)
        return load(beside) >> 1 | choose(load(row_starts + 1), load(beside + 1 - layout->row) << splat(layout->top),
                                          load(beside + 1) << 31);
    return load(beside) << 1 |
           choose(load(row_starts), load(beside - 1 + layout->row) >> splat(layout->top), load(beside - 1) >> 31);
}

TW_FUNCTION void update_strip(const tw_lattice *lattice, int symmetric, int part, strip place, stream *s,
                              bool is_counted, counts *sums) {
    static const unsigned steps[2 * TW_ISING_LANES] = {~0U, ~0U, ~0U, ~0U, ~0U, ~0U, ~0U, ~0U,
                                                       ~0U, ~0U, ~0U, ~0U, ~0U, ~0U, ~0U, ~0U};
    const tw_ising_layout layout = lattice->layout;
    unsigned *own = tw_lattice_part(lattice, part);
    const unsigned *beside = tw_lattice_part(lattice, part ^ 1), *upright = tw_lattice_part(lattice, part ^ 2);
    const unsigned *further = part & 2 ? upright + layout.row : upright - layout.row, *starts = lattice->row_starts;
    unsigned last[WIDTH]; /* takes a vector that passes the part's end, which must not overwrite the ghost row there */
    bool counts_bonds = is_counted && (part == 1 || part == 2);
    for (int64_t i = place.first, column = place.column; i < place.end; i += TW_ISING_LANES) {
        word used = ~load(starts + column + 1) | layout.used;
        bool is_whole = __builtin_expect(i + WIDTH <= layout.part, 1);
        if (!is_whole) used &= load(steps + TW_ISING_LANES - tw_max(layout.part - i, 0));
        word a = load(beside + i), b = shifted(beside + i, starts + column, &layout, part);
        word c = load(upright + i), d = load(further + i);
        word spins = updated(load(own + i), used, tally_of(a, b, c, d), &lattice->odds, symmetric, s);
        memcpy(is_whole ? own + i : last, &spins, sizeof spins);
        if (is_counted) sums->up += count_ones(spins);
        if (counts_bonds) sums->unlike += count_unlike(spins, used, a, b, c, d);
        column += column + place.stride < layout.row ? place.stride : place.stride - layout.row;
    }
    int64_t i = place.end - TW_ISING_LANES + place.first % TW_ISING_LANES;
    if (i + WIDTH > layout.part && i < layout.part) memcpy(own + i, last, (size_t)(layout.part - i) * sizeof *last);
}

TW_FUNCTION void update_blocks(const tw_lattice *lattice, int symmetric, int colour, int64_t lo, int64_t hi,
                               tw_ising_census *census) {
    enum { LANES = TW_ISING_LANES };
    const tw_ising_layout *layout = &lattice->layout;
    int64_t end = (layout->part + LANES - 1) / LANES * LANES, stride = LANES % layout->row;
    for (int64_t block = lo; block < hi; block++) {
        counts sums = {{0}, {0}};
        for (int lane = 0; lane < LANES; lane += WIDTH) {
            unsigned *saved = lattice->memory + layout->streams + block * TW_ISING_STREAM_WORDS * LANES + lane;
            stream s = {load(saved), load(saved + LANES), load(saved + 2 * LANES), load(saved + 3 * LANES)};
            int64_t first = block * TW_ISING_BLOCK + lane;
            strip place = {first, tw_min((block + 1) * TW_ISING_BLOCK, end), first % layout->row, stride};
#pragma GCC unroll 1
            for (int part = colour; part <= 3 - colour; part += 3 - 2 * colour)
                update_strip(lattice, symmetric, part, place, &s, census != NULL, &sums);
            word state[] = {s.a, s.b, s.c, s.d};
            for (int j = 0; j < TW_ISING_STREAM_WORDS; j++) memcpy(saved + j * LANES, &state[j], sizeof *state);
        }
        if (!census) continue;
        unsigned up = 0, unlike = 0;
#pragma omp simd reduction(+ : up, unlike)
        for (int lane = 0; lane < WIDTH; lane++) {
            up += sums.up[lane];
            unlike += sums.unlike[lane];
        }
        census->up += up;
        census->unlike += unlike;
    }
}

void TW_ISING_KERNEL(const tw_lattice *lattice, int colour, int64_t lo, int64_t hi, tw_ising_census *census) {
    if (lattice->odds.is_symmetric)
        update_blocks(lattice, 1, colour, lo, hi, census);
    else
        update_blocks(lattice, 0, colour, lo, hi, census);
}
