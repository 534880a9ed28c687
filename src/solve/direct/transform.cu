/* The transforms of `direct`, as dense products. */

/* Both matrices are [mode][point]. The waves are orthogonal once points on a boundary have half weight. A periodic axis
 * takes Hartley's cos + sin, which are eigenvectors of any symmetric circulant. */
TW_KERNEL(256) fill_waves(tw_wave_record waves, TW_GLOBAL double *forward, TW_GLOBAL double *inverse) {
    i64 number = thread_number(), period = 2 * waves.half_period;
    if (number >= waves.length * waves.length) return;
    i64 mode = number / waves.length * 2 + waves.mode_shift, place = number % waves.length * 2 + waves.point_shift;
    i64 phase = (waves.is_periodic ? 2 : 1) * mode * place % (4 * period);
    double angle = 0x1.921fb54442d18p+0 * (double)(phase > 2 * period ? phase - 4 * period : phase) / (double)period;
    double wave = waves.is_sine ? sin(angle) : cos(angle);
    double point_weight = place % period ? 1 : 0.5, mode_weight = mode % period ? 2 : 1;
    double weight = point_weight * mode_weight;
    if (waves.is_periodic) {
        wave = cos(angle) + sin(angle);
        weight = 1;
    }
    inverse[number] = wave;
    forward[number] = wave * weight / (double)waves.half_period;
}

enum { TILE_DEPTH = 16, TILE_PITCH = TW_PRODUCT_TILE + 1, OWN = 4 };

/* Loads tile[depth][place] from a matrix with `places` along one side and k along the other, along its rows. */
TW_FUNCTION void load_tile(TW_LOCAL double *tile, TW_GLOBAL const double *matrix, bool rows_run_along_k, i64 places,
                           i64 k, i64 first_place, i64 first_depth) {
    for (int item = TW_THREAD_X; item < TILE_DEPTH * TW_PRODUCT_TILE; item += TW_POINT_THREADS) {
        int depth = rows_run_along_k ? item % TILE_DEPTH : item / TW_PRODUCT_TILE;
        int place = rows_run_along_k ? item / TILE_DEPTH : item % TW_PRODUCT_TILE;
        i64 p = first_place + place, d = first_depth + depth;
        i64 element = rows_run_along_k ? p * k + d : d * places + p;
        tile[depth * TILE_PITCH + place] = p < places && d < k ? matrix[element] : 0;
    }
}

/* A block makes one tile of C, and a thread OWN by OWN elements of it. */
TW_KERNEL(256)
multiply(tw_product_record size, TW_GLOBAL const double *a, TW_GLOBAL const double *b, TW_GLOBAL double *c) {
    enum { SIDE = TW_PRODUCT_TILE / OWN };
    TW_SHARED double left[TILE_DEPTH * TILE_PITCH];
    TW_SHARED double right[TILE_DEPTH * TILE_PITCH];
    i64 across = (size.n - 1) / TW_PRODUCT_TILE + 1, down = (size.m - 1) / TW_PRODUCT_TILE + 1;
    i64 column = TW_BLOCK_X % across * TW_PRODUCT_TILE, row = TW_BLOCK_X / across % down * TW_PRODUCT_TILE;
    i64 member = TW_BLOCK_X / across / down;
    int x = TW_THREAD_X % SIDE, y = TW_THREAD_X / SIDE;
    double sums[OWN * OWN] = {0};
    for (i64 first = 0; first < size.k; first += TILE_DEPTH) {
        load_tile(left, a + member * size.a_step, !size.a_is_transposed, size.m, size.k, row, first);
        load_tile(right, b + member * size.b_step, size.b_is_transposed, size.n, size.k, column, first);
        tw_barrier();
        for (int depth = 0; depth < TILE_DEPTH; depth++)
#pragma unroll
            for (int n = 0; n < OWN * OWN; n++)
                sums[n] = fma(left[depth * TILE_PITCH + y + n / OWN * SIDE],
                              right[depth * TILE_PITCH + x + n % OWN * SIDE], sums[n]);
        tw_barrier();
    }
#pragma unroll
    for (int n = 0; n < OWN * OWN; n++) {
        i64 i = row + y + n / OWN * SIDE, j = column + x + n % OWN * SIDE;
        if (i < size.m && j < size.n) c[(member * size.m + i) * size.n + j] = sums[n];
    }
}
