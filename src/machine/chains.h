/* The body of a tw_chains, included once for each type and instruction set. The includer defines NAME and REAL, which
 * last for one inclusion, and TARGET, VECTOR_BYTES and CHAINS. */

TARGET static double NAME(int repeats, double factor) {
    typedef REAL vector __attribute__((vector_size(VECTOR_BYTES)));
    enum { LANES = VECTOR_BYTES / sizeof(REAL) };
    vector first, x[CHAINS];
    for (int lane = 0; lane < LANES; lane++) first[lane] = (REAL)lane;
#pragma GCC unroll 32
    for (int chain = 0; chain < CHAINS; chain++) x[chain] = first + (REAL)(chain * LANES);

    for (int repeat = 0; repeat < repeats; repeat++) {
#pragma GCC unroll 32
        for (int chain = 0; chain < CHAINS; chain++) x[chain] = x[chain] * (REAL)factor + 1;
    }

    vector total = {0};
#pragma GCC unroll 32
    for (int chain = 0; chain < CHAINS; chain++) total += x[chain];
    double sum = 0;
    for (int lane = 0; lane < LANES; lane++) sum += total[lane];
    return sum;
}

#undef NAME
#undef REAL
