/* Updates one colour of a lattice, a random stream to a thread. It follows layout.h, words.cu and rule.h. */

typedef struct counts {
    unsigned up, unlike;
} counts;

TW_FUNCTION void update_column(TW_GLOBAL unsigned *memory, const tw_ising_layout *layout, const tw_ising_odds *odds,
                               int symmetric, int part, i64 first, int depth, int column, stream *s, counts *sums) {
    int row = (int)layout->row, stride = TW_ISING_LANES % row, rise = part & 2 ? row : -row;
    TW_GLOBAL unsigned *TW_RESTRICT own = memory + layout->origin + part * layout->pitch + first;
    const TW_GLOBAL unsigned *TW_RESTRICT beside = memory + layout->origin + (part ^ 1) * layout->pitch + first;
    const TW_GLOBAL unsigned *TW_RESTRICT upright = memory + layout->origin + (part ^ 2) * layout->pitch + first;
    int end = (int)min(layout->part - first, (i64)TW_ISING_BLOCK);
    /* The words from `repeated` on, for one row, are written a second time at `echo`. */
    int repeated = (int)max(min((part & 2 ? layout->part - row : 0) - first, (i64)TW_ISING_BLOCK), (i64)-row);
    i64 echo = part & 2 ? -layout->part : layout->part;
    for (int i = 0; i < depth * TW_ISING_LANES; i += TW_ISING_LANES) {
        int is_first = column == 0, is_last = column == row - 1;
        word used = is_last ? layout->used : ~0U;
        if (i >= end) used = 0;
        word a = beside[i], b, c = upright[i], d = upright[i + rise];
        if (part & 1)
            b = a >> 1 | beside[is_last ? i + 1 - row : i + 1] << (is_last ? layout->top : 31);
        else
            b = a << 1 | beside[is_first ? i - 1 + row : i - 1] >> (is_first ? layout->top : 31);
        word spins = updated(i < end ? own[i] : 0, used, tally_of(a, b, c, d), odds, symmetric, s);
        if (i < end) own[i] = spins;
        if (i >= repeated && i < repeated + row) own[i + echo] = spins;
        sums->up += count_ones(spins);
        if (part == 1 || part == 2) sums->unlike += count_unlike(spins, used, a, b, c, d);
        column += column + stride < row ? stride : stride - row;
    }
}

/* Adds the spins that are up, and for colour 1 the unlike bonds, to totals[2 * slot] and the one after. */
TW_FUNCTION void update_colour(TW_GLOBAL unsigned *memory, const tw_ising_layout *layout, const tw_ising_odds *odds,
                               int symmetric, int colour, TW_GLOBAL u64 *totals, int slot, TW_LOCAL unsigned *shared) {
    i64 block = ((i64)TW_BLOCK_X * TW_THREADS_X + TW_THREAD_X) / TW_ISING_LANES;
    int lane = TW_THREAD_X % TW_ISING_LANES;
    if (TW_THREAD_X < 2) shared[TW_THREAD_X] = 0;
    tw_barrier();
    if (block < layout->blocks) {
        TW_GLOBAL unsigned *saved = memory + layout->streams + block * TW_ISING_STREAM_WORDS * TW_ISING_LANES + lane;
        stream s = {saved[0], saved[TW_ISING_LANES], saved[2 * TW_ISING_LANES], saved[3 * TW_ISING_LANES]};
        i64 start = block * TW_ISING_BLOCK, first = start + lane;
        int depth = ((int)min(layout->part - start, (i64)TW_ISING_BLOCK) + TW_ISING_LANES - 1) / TW_ISING_LANES;
        int column = (int)(first % layout->row);
        counts sums = {0, 0};
        update_column(memory, layout, odds, symmetric, colour, first, depth, column, &s, &sums);
        update_column(memory, layout, odds, symmetric, 3 - colour, first, depth, column, &s, &sums);
        saved[0] = s.a;
        saved[TW_ISING_LANES] = s.b;
        saved[2 * TW_ISING_LANES] = s.c;
        saved[3 * TW_ISING_LANES] = s.d;
        tw_atomic_add(shared, sums.up);
        if (colour) tw_atomic_add(shared + 1, sums.unlike);
    }
    tw_barrier();
    if (TW_THREAD_X <= colour) tw_atomic_add_64(totals + 2 * slot + TW_THREAD_X, (u64)shared[TW_THREAD_X]);
}

#define ISING_KERNEL(name, symmetric, colour)                                                                          \
    TW_KERNEL(128) name(TW_GLOBAL unsigned *memory, tw_ising_layout layout, tw_ising_odds odds, TW_GLOBAL u64 *totals, \
                        int slot) {                                                                                    \
        TW_SHARED unsigned shared[2];                                                                                  \
        update_colour(memory, &layout, &odds, symmetric, colour, totals, slot, shared);                                \
    }

ISING_KERNEL(ising_general_0, 0, 0)
ISING_KERNEL(ising_general_1, 0, 1)
ISING_KERNEL(ising_symmetric_0, 1, 0)
ISING_KERNEL(ising_symmetric_1, 1, 1)
