/* How a lattice lies in memory, and the odds of its update. Device kernels embed this file, so it includes nothing.
 *
 * Site (2r + a, 2c + b) is bit c of row r in part 2a + b, and is up if that bit is set:
 *
 *     0 1 0 1        Parts 0 and 3 are one colour, and 1 and 2 the other. A site of part p has two neighbours in part
 *     2 3 2 3        p ^ 1, at c and c - 1 (or c + 1 if b is 1), and two in part p ^ 2, at r and r - 1 (or r + 1 if a
 *     0 1 0 1        is 1). So every word of a part is treated alike, and a vector of words may span several rows.
 *
 * A row is a whole number of 32-bit words, whose spare bits are zero. Parts 0 and 1 repeat their first row after their
 * last, and parts 2 and 3 their last before their first.
 *
 * Each part is cut into blocks of DEPTH x LANES words, the last of them to a whole number of LANES. Lane l of block k
 * has a random stream of its own, which serves that column of words in all four parts. */
#ifndef TW_APPS_ISING_LAYOUT_H
#define TW_APPS_ISING_LAYOUT_H

enum { TW_ISING_LANES = 16, TW_ISING_DEPTH = 16, TW_ISING_BLOCK = TW_ISING_LANES * TW_ISING_DEPTH };
enum { TW_ISING_STREAM_WORDS = 4, TW_ISING_DIGITS = 7, TW_ISING_KINDS = 5 };

#ifdef __OPENCL_VERSION__
typedef long tw_ising_index;
#else
typedef long long tw_ising_index;
#endif

/* All in words. Part p starts at `origin + p * pitch`. Word j of the stream of lane l in block k is at
 * `streams + (k * STREAM_WORDS + j) * LANES + l`. */
typedef struct tw_ising_layout {
    tw_ising_index row, part, origin, pitch, streams, blocks;
    unsigned top;  /* the last bit in use of a row's last word */
    unsigned used; /* the bits up to that one */
} tw_ising_layout;

/* A site's kind is the number of its neighbours that are up. Its local field favours one spin, and it goes against that
 * with a chance of DIGITS + 32 binary digits. Under Metropolis, a spin that is not the favoured one always flips.
 * Everything but `rest` is a mask, of zeros or of ones. */
typedef struct tw_ising_odds {
    unsigned digits[TW_ISING_DIGITS][TW_ISING_KINDS], rest[TW_ISING_KINDS];
    unsigned favours_up[TW_ISING_KINDS];
    unsigned favours_change[TW_ISING_KINDS]; /* Metropolis, where the local field is zero */
    unsigned is_heat_bath;
    unsigned is_symmetric; /* Metropolis with no field: only two chances are left */
} tw_ising_odds;

#endif
