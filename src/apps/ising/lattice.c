/* Allocates a lattice in the multi-spin layout of layout.h, starts its spins and random streams, converts rows to
 * and from one byte a spin, and tabulates the probabilities of a flip. */
#include "apps/ising/lattice.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/array.h"
#include "base/philox.h"

enum { PAGE_WORDS = 1024, STAGGER = 272 };
enum { DRAW_STREAMS, DRAW_SPINS };

static int64_t round_up(int64_t count, int64_t step) {
    return (count + step - 1) / step * step;
}

/* The parts start at different offsets in a page, to avoid 4K aliasing between loads and earlier stores. */
tw_ising_layout tw_lattice_lay_out(int64_t size) {
    int64_t half = size / 2, row = (half + 31) / 32, margin = round_up(row, TW_ISING_LANES) + TW_ISING_LANES;
    tw_ising_layout layout = {.row = row, .part = row * half, .origin = margin, .top = (unsigned)((half - 1) % 32)};
    layout.used = ~0U >> (31 - layout.top);
    layout.pitch = round_up(layout.part + 2 * margin, PAGE_WORDS) + STAGGER;
    layout.streams = 4 * layout.pitch;
    layout.blocks = round_up(layout.part, TW_ISING_BLOCK) / TW_ISING_BLOCK;
    return layout;
}

int64_t tw_lattice_bytes(const tw_ising_layout *layout) {
    return (layout->streams + layout->blocks * TW_ISING_STREAM_WORDS * TW_ISING_LANES) * (int64_t)sizeof(unsigned);
}

static unsigned random_word(const tw_ising_options *options, unsigned purpose, int64_t index) {
    return (unsigned)tw_philox((unsigned)index, (unsigned)(index >> 32), options->replica, purpose,
                               (unsigned)options->seed, (unsigned)(options->seed >> 32));
}

static void start_block(const tw_lattice *lattice, const tw_ising_options *options, int64_t block) {
    enum { STREAM_WORDS = TW_ISING_STREAM_WORDS * TW_ISING_LANES };
    const tw_ising_layout *layout = &lattice->layout;
    int64_t lo = block * TW_ISING_BLOCK, hi = tw_min(lo + TW_ISING_BLOCK, layout->part);
    for (int64_t i = block * STREAM_WORDS; i < (block + 1) * STREAM_WORDS; i++)
        lattice->memory[layout->streams + i] = random_word(options, DRAW_STREAMS, i);
    for (int part = 0; part < 4; part++) {
        unsigned *words = tw_lattice_part(lattice, part), aligned = options->field < 0 ? 0 : ~0U;
        for (int64_t i = lo; i < hi; i++)
            words[i] = options->start == TW_ISING_RANDOM ? random_word(options, DRAW_SPINS, 4 * i + part) : aligned;
        for (int64_t i = round_up(lo + 1, layout->row) - 1; i < hi; i += layout->row) words[i] &= layout->used;
        tw_lattice_repeat(lattice, part, lo, hi);
    }
}

tw_status tw_lattice_create(const tw_ising_options *options, tw_lattice *lattice, tw_error *error) {
    tw_ising_layout layout = tw_lattice_lay_out(options->size);
    *lattice = (tw_lattice){.size = options->size, .layout = layout, .bytes = (size_t)tw_lattice_bytes(&layout)};
    lattice->odds = tw_ising_odds_of(options->method, options->temperature, options->field);
    void *memory = mmap(NULL, lattice->bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    lattice->memory = memory == MAP_FAILED ? NULL : memory;
    lattice->row_starts = calloc((size_t)layout.row + TW_ISING_LANES + 1, sizeof *lattice->row_starts);
    if (!lattice->memory || !lattice->row_starts) {
        tw_lattice_release(lattice);
        return tw_fail_memory(error);
    }
    madvise(memory, lattice->bytes, MADV_HUGEPAGE);
    for (int64_t i = 0; i <= layout.row + TW_ISING_LANES; i += layout.row) lattice->row_starts[i] = ~0U;
#pragma omp parallel for schedule(static) num_threads(tw_lattice_threads(&layout, options->threads))
    for (int64_t block = 0; block < layout.blocks; block++) start_block(lattice, options, block);
    return TW_OK;
}

void tw_lattice_release(tw_lattice *lattice) {
    if (lattice->memory) munmap(lattice->memory, lattice->bytes);
    free(lattice->row_starts);
    *lattice = (tw_lattice){0};
}

void tw_lattice_repeat(const tw_lattice *lattice, int part, int64_t lo, int64_t hi) {
    const tw_ising_layout *layout = &lattice->layout;
    int64_t start = part & 2 ? layout->part - layout->row : 0;
    int64_t echo = part & 2 ? -layout->part : layout->part;
    unsigned *words = tw_lattice_part(lattice, part);
    lo = tw_max(lo, start);
    hi = tw_min(hi, start + layout->row);
    if (lo < hi) memcpy(words + lo + echo, words + lo, (size_t)(hi - lo) * sizeof *words);
}

void tw_lattice_get_row(const tw_lattice *lattice, int64_t row, int8_t *spins) {
    for (int side = 0; side < 2; side++) {
        const unsigned *words = tw_lattice_part(lattice, (int)(row % 2) * 2 + side) + row / 2 * lattice->layout.row;
        for (int64_t c = 0, half = lattice->size / 2; c < half; c++)
            spins[2 * c + side] = (int8_t)((int)(words[c >> 5] >> (c & 31) & 1) * 2 - 1);
    }
}

void tw_lattice_set_row(tw_lattice *lattice, int64_t row, const int8_t *spins) {
    int64_t first = row / 2 * lattice->layout.row;
    for (int side = 0; side < 2; side++) {
        int part = (int)(row % 2) * 2 + side;
        unsigned *words = tw_lattice_part(lattice, part) + first;
        memset(words, 0, (size_t)lattice->layout.row * sizeof *words);
        for (int64_t c = 0; c < lattice->size / 2; c++)
            words[c >> 5] |= (unsigned)(spins[2 * c + side] > 0) << (c & 31);
        tw_lattice_repeat(lattice, part, first, first + lattice->layout.row);
    }
}

tw_ising_odds tw_ising_odds_of(tw_ising_method method, double temperature, double field) {
    bool is_heat_bath = method == TW_ISING_HEAT_BATH;
    tw_ising_odds odds = {.is_heat_bath = is_heat_bath ? ~0U : 0, .is_symmetric = !is_heat_bath && field == 0};
    double scale = ldexp(1, TW_ISING_DIGITS + 32);
    for (int kind = 0; kind < TW_ISING_KINDS; kind++) {
        double local = 2 * kind - 4 + field, weight = exp(-2 * (fabs(local) / temperature));
        uint64_t chance = (uint64_t)fmin(round((is_heat_bath ? weight / (1 + weight) : weight) * scale), scale - 1);
        for (int j = 0; j < TW_ISING_DIGITS; j++)
            odds.digits[j][kind] = chance >> (32 + TW_ISING_DIGITS - 1 - j) & 1 ? ~0U : 0;
        odds.rest[kind] = (unsigned)chance;
        odds.favours_up[kind] = local >= 0 ? ~0U : 0;
        odds.favours_change[kind] = local == 0 && !is_heat_bath ? ~0U : 0;
    }
    return odds;
}
