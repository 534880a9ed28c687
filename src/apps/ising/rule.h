/* Updates 32 spins at once (multi-spin coding), in a SIMD lane or a device thread. It needs layout.h, and these:
 *
 *     word                          one unsigned, or a vector of them
 *     splat(x)                      the word with x in every lane
 *     if_shared(a, b, yes, no)      `yes` in lanes where a & b is not zero, else `no`
 *     if_below(a, b, yes)           `yes` in lanes where a < b, else 0
 *     is_any(a), count_ones(a)      whether any lane is not zero; the set bits of each lane
 *
 * To happen with chance q = 0.d1 d2 d3 ... in binary, toss coins until the first head, and if that is toss j, take dj
 * as the answer (Knuth and Yao). Each bit of a random word is a coin for its own spin alone. After DIGITS tosses about
 * one spin in 128 is left, and each of those then has a whole word, to compare with the next 32 digits of q.
 *
 * A lane always draws DIGITS + 2 words, and more only if its own spins need them, so the vector width changes nothing.
 */
#ifndef TW_APPS_ISING_RULE_H
#define TW_APPS_ISING_RULE_H

typedef struct stream {
    word a, b, c, d;
} stream;

TW_FUNCTION word choose(word mask, word yes, word no) {
    return no ^ (mask & (yes ^ no));
}

/* xoshiro128++, of Blackman and Vigna. */
TW_FUNCTION word draw(stream *s) {
    word a = s->a, b = s->b, c = s->c, sum = a + s->d, mixed = s->d ^ b;
    s->a = a ^ mixed;
    s->b = b ^ c ^ a;
    s->c = c ^ a ^ (b << 9);
    s->d = mixed << 11 | mixed >> 21;
    return (sum << 7 | sum >> 25) + a;
}

/* The sites with at least one, two, three and four neighbours up. */
typedef struct tally {
    word one, two, three, four;
} tally;

TW_FUNCTION tally tally_of(word a, word b, word c, word d) {
    word any = a | b | c, most = (a & b) | (c & (a | b)), all = a & b & c;
    tally t = {any | d, most | (any & d), all | (most & d), all & d};
    return t;
}

/* For each site, the mask of its kind. */
TW_FUNCTION word of_sites(tally t, const unsigned *table, int symmetric) {
    if (symmetric) return choose(t.one & ~t.four, splat(table[1]), splat(table[0]));
    word few = choose(t.two, splat(table[2]), choose(t.one, splat(table[1]), splat(table[0])));
    return choose(t.four, splat(table[4]), choose(t.three, splat(table[3]), few));
}

/* For the one site in each lane that `bit` marks, the number of its kind. */
TW_FUNCTION word of_site(word bit, tally t, const unsigned *table, int symmetric) {
    if (symmetric) return if_shared(bit, t.one & ~t.four, splat(table[1]), splat(table[0]));
    word few = if_shared(bit, t.two, splat(table[2]), if_shared(bit, t.one, splat(table[1]), splat(table[0])));
    return if_shared(bit, t.four, splat(table[4]), if_shared(bit, t.three, splat(table[3]), few));
}

/* Decides the lowest undecided (`open`) site of each lane, and returns its bit if the event happens there. */
TW_FUNCTION word settle_lowest(word *open, tally t, const tw_ising_odds *odds, int symmetric, stream *s) {
    word bit = *open & -*open;
    *open ^= bit;
    return if_below(draw(s), of_site(bit, t, odds->rest, symmetric), bit);
}

/* Picks each `eligible` site with the probability of its kind. The tosses are drawn from the last to the first. */
TW_FUNCTION word winners(word eligible, tally t, const tw_ising_odds *odds, int symmetric, stream *s) {
    word won = splat(0), heads = splat(0);
    TW_UNROLL
    for (int j = TW_ISING_DIGITS - 1; j >= 0; j--) {
        word coins = draw(s);
        won = choose(coins, of_sites(t, odds->digits[j], symmetric), won);
        heads |= coins;
    }
    word open = eligible & ~heads;
    won &= eligible;
    won |= settle_lowest(&open, t, odds, symmetric, s);
    won |= settle_lowest(&open, t, odds, symmetric, s);
    while (__builtin_expect(is_any(open), 0)) {
        stream next = *s;
        word waiting = open;
        won |= settle_lowest(&open, t, odds, symmetric, &next);
        s->a = if_shared(waiting, waiting, next.a, s->a);
        s->b = if_shared(waiting, waiting, next.b, s->b);
        s->c = if_shared(waiting, waiting, next.c, s->c);
        s->d = if_shared(waiting, waiting, next.d, s->d);
    }
    return won;
}

TW_FUNCTION word updated(word spins, word used, tally t, const tw_ising_odds *odds, int symmetric, stream *s) {
    word favoured = symmetric ? t.three | (t.two & ~spins)
                              : of_sites(t, odds->favours_up, 0) ^ (of_sites(t, odds->favours_change, 0) & spins);
    word eligible = ~(spins ^ favoured) | splat(symmetric ? 0 : odds->is_heat_bath);
    return (favoured & used) ^ winners(eligible & used, t, odds, symmetric, s);
}

/* The bonds between `spins` and unlike neighbours. Three of the four are first added bit by bit. */
TW_FUNCTION word count_unlike(word spins, word used, word a, word b, word c, word d) {
    word odd = a ^ b ^ c ^ spins, pairs = ((a & b) | (c & (a | b))) ^ spins;
    return count_ones(odd & used) + count_ones((d ^ spins) & used) + (count_ones(pairs & used) << 1);
}

#endif
