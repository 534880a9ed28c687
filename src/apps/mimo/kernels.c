/* The detector's inner loops. Compiled once for each instruction set, as TW_MIMO_KERNELS. */
#include <math.h>

#include "apps/mimo/receiver.h"
#include "base/simd.h"

enum { WIDTH = TW_VECTOR_BYTES / 8 };

enum { ROWS = 4 }; /* of the product at once: eight sums, to hide the latency of two FMA units */

typedef double lanes __attribute__((vector_size(8 * WIDTH), may_alias));

static lanes *at(double *address) {
    return (lanes *)address;
}

static void correlate_block(const tw_receiver *r, int i, int j) {
    lanes re[ROWS] = {{0}}, im[ROWS] = {{0}};
    for (int64_t k = 0; k < (int64_t)r->receivers * r->pitch; k += r->pitch) {
        lanes x = *at(r->channel.re + k + j), y = *at(r->channel.im + k + j);
#pragma GCC unroll 4
        for (int row = 0; row < ROWS; row++) {
            double a = r->channel.re[k + i + row], b = r->channel.im[k + i + row];
            re[row] += a * x;
            im[row] += a * y;
            re[row] += b * y;
            im[row] -= b * x;
        }
    }
#pragma GCC unroll 4
    for (int row = 0; row < ROWS; row++) {
        *at(r->gram.re + (i + row) * r->pitch + j) = re[row];
        *at(r->gram.im + (i + row) * r->pitch + j) = im[row];
    }
}

static void correlate(const tw_receiver *r) {
    for (int j = 0; j < r->senders; j += WIDTH)
        for (int i = 0; i < j + WIDTH && i < r->senders; i += ROWS) correlate_block(r, i, j);
}

static void combine(const tw_receiver *r, tw_planar weights, tw_planar rows, int count, int from, tw_planar sum) {
    for (int j = from / WIDTH * WIDTH; j < r->senders; j += WIDTH) {
        lanes ax = {0}, ay = {0}, bx = {0}, by = {0};
        for (int k = 0; k < count; k++) {
            lanes x = *at(rows.re + k * r->pitch + j), y = *at(rows.im + k * r->pitch + j);
            ax += weights.re[k] * x;
            ay += weights.re[k] * y;
            bx += weights.im[k] * x;
            by += weights.im[k] * y;
        }
        *at(sum.re + j) = ax - by;
        *at(sum.im + j) = ay + bx;
    }
}

static void price(const tw_alphabet *alphabet, double complex target, double scale, double base, double *costs) {
    int count = alphabet->count;
    for (int m = 0; m < count; m += WIDTH) {
        lanes x = creal(target) - scale * *(const lanes *)(alphabet->re + m);
        lanes y = cimag(target) - scale * *(const lanes *)(alphabet->im + m);
        *at(costs + m) = base + (x * x + y * y);
    }
    for (int m = count; m % WIDTH; m++) costs[m] = INFINITY;
}

/* Costs are never negative, so they are in the order of their bits. Each lane keeps its least, and where that was. */
static int cheapest(const double *costs, int count) {
    typedef int64_t bit_lanes __attribute__((vector_size(8 * WIDTH), may_alias));
    bit_lanes least = *(const bit_lanes *)costs, places = {0};
    for (int m = WIDTH; m < count; m += WIDTH) {
        bit_lanes next = *(const bit_lanes *)(costs + m), is_less = next < least;
        least ^= is_less & (least ^ next);
        places ^= is_less & (places ^ m);
    }
    int64_t lowest = INT64_MAX, first = INT64_MAX;
#pragma omp simd reduction(min : lowest)
    for (int lane = 0; lane < WIDTH; lane++) lowest = least[lane] < lowest ? least[lane] : lowest;
    places |= (least != lowest) & TW_MIMO_MOST_POINTS; /* out of the running */
    for (int lane = 0; lane < WIDTH; lane++) first = places[lane] + lane < first ? places[lane] + lane : first;
    return (int)first;
}

const tw_mimo_kernels TW_MIMO_KERNELS = {correlate, combine, price, cheapest};
