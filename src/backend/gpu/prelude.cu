/* The start of a model's kernels, after REAL_BITS is defined: the primitive operations, with the bits that the CPU's
 * have. Whatever the rank, k runs along the rows, j across them, and i across the planes. */
#ifdef __OPENCL_VERSION__
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
#define atomic_max_64(address, x) atom_max(address, x)
#else
#define atomic_max_64(address, x) atomicMax(address, x)
#endif

#if REAL_BITS == 32
typedef float real;
typedef unsigned word;
#define MANTISSA_BITS 23
#define EXPONENT_BIAS 127
#define LARGEST 0x1.fffffep127F
#define as_word(x) tw_float_as_bits(x)
#define as_real(x) tw_bits_as_float(x)
#define random_real tw_random_f32
#else
typedef double real;
typedef u64 word;
#define MANTISSA_BITS 52
#define EXPONENT_BIAS 1023
#define LARGEST 0x1.fffffffffffffp1023
#define as_word(x) tw_double_as_bits(x)
#define as_real(x) tw_bits_as_double(x)
#define random_real tw_random_f64
#endif

typedef unsigned short narrow;

/* With BATCHED, a launch serves several members of a sweep. Each pointer argument then points to a row of addresses
 * (gpu/batched.c), from which OWN_POINTER picks that of this block's member. */
#ifdef BATCHED
#undef TW_BLOCK_X
#define TW_BLOCK_X ((int)(blockIdx.x / members))
#define COUNT_MEMBERS(row) const unsigned members = (unsigned)*(const u64 *)(row)
#define OWN_POINTER(row) row = (decltype(&*row))((const u64 *)(row))[1 + blockIdx.x % members]
#else
#define COUNT_MEMBERS(row)
#define OWN_POINTER(row)
#endif

/* A block is 2^shift threads along k, from k_start, by as many along j as make THREADS. */
#define THREADS 256
typedef struct region {
    i64 lo[3], hi[3], k_start, shift;
} region;

/* A call's words in the table. */
enum { SEED, STEP, FIRST_POINT, POINT_COUNT, FIRST_RESULT, UNIFORMS };
#define uniform(call, number) ((TW_GLOBAL const real *)((call) + UNIFORMS))[number]

/* Adding 2^MANTISSA_BITS moves a small whole number into the lowest bits, and back. */
#define WHOLE_SHIFT ((real)((word)1 << MANTISSA_BITS))

TW_FUNCTION real power_of_two(real n) {
    return as_real((as_word(n + (WHOLE_SHIFT + EXPONENT_BIAS)) & (2 * EXPONENT_BIAS + 1)) << MANTISSA_BITS);
}

TW_FUNCTION real exponent(real a) {
    return as_real((as_word(a) >> MANTISSA_BITS & (2 * EXPONENT_BIAS + 1)) | as_word(WHOLE_SHIFT)) -
           (WHOLE_SHIFT + EXPONENT_BIAS);
}

TW_FUNCTION real mantissa(real a) {
    return as_real((as_word(a) & (((word)1 << MANTISSA_BITS) - 1)) | as_word((real)1));
}

TW_FUNCTION float from_bf16(narrow bits) {
    return tw_bits_as_float((unsigned)bits << 16);
}

TW_FUNCTION narrow to_bf16(float value) {
    unsigned bits = tw_float_as_bits(value);
    return (narrow)(value != value ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

#ifdef __OPENCL_VERSION__
TW_FUNCTION float from_f16(narrow bits) {
    return vload_half(0, (const half *)&bits);
}

TW_FUNCTION narrow to_f16(float value) {
    narrow bits;
    vstore_half_rte(value, 0, (half *)&bits);
    return bits;
}
#else
TW_FUNCTION float from_f16(narrow bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}

TW_FUNCTION narrow to_f16(float value) {
    narrow bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}
#endif

#define from_real(x) (x)
#define to_real(x) (x)

TW_FUNCTION i64 wrap(i64 index, i64 period) {
    return index >= 0 && index < period ? index : (index % period + period) % period;
}

TW_FUNCTION i64 within(i64 index, i64 lo, i64 hi) {
    return index < lo ? lo : index >= hi ? hi - 1 : index;
}

#define draw(call, stream, i, j, k) random_real(tw_random_bits((call)[SEED], (call)[STEP], stream, i, j, k))

/* results[0] keeps the complement of the least (call, variable, place) that stored a value which is not finite. */
TW_FUNCTION void watch(TW_GLOBAL u64 *results, real value, int number, int variable, i64 place) {
    if (fabs(value) <= LARGEST) return;
    const u64 key = ~((u64)number << 50 | (u64)variable << 40 | (u64)place);
    if (key > *(TW_GLOBAL volatile u64 *)results) atomic_max_64(results, key); /* a whole grid may be not finite */
}

/* ---- Reductions, in the order that backend/reduce.c has: 16 lanes take each aligned run of 512 points of a row. ---- */

enum { LANES = 16, RUN = 512, LIMBS = 70, ABOVE_ALL = LIMBS, BELOW_ALL, UNORDERED, GREATEST, TOTAL_WORDS };

TW_FUNCTION i64 runs_in_row(region box) {
    return (box.hi[2] + RUN - 1) / RUN - box.lo[2] / RUN;
}

TW_FUNCTION i64 run_count(region box) {
    return runs_in_row(box) * (box.hi[1] - box.lo[1]) * (box.hi[0] - box.lo[0]);
}

/* Past the last run, it has no points. */
TW_FUNCTION region run_of(region box, i64 number) {
    region run = box;
    i64 row = number / runs_in_row(box), first = (number % runs_in_row(box) + box.lo[2] / RUN) * RUN;
    run.lo[0] += row / (box.hi[1] - box.lo[1]);
    run.lo[1] += row % (box.hi[1] - box.lo[1]);
    run.lo[2] = first > box.lo[2] ? first : box.lo[2];
    run.hi[2] = run.lo[0] >= box.hi[0] ? run.lo[2] : first + RUN < box.hi[2] ? first + RUN : box.hi[2];
    return run;
}

#define end_weight(index, first, last) ((index) == (first) || (index) == (last) ? 0.5 : 1.0)

TW_FUNCTION void add_exactly(TW_LOCAL u64 *total, double value) {
    u64 bits = tw_double_as_bits(value), digits = bits & (((u64)1 << 52) - 1);
    int power = (int)(bits >> 52 & 0x7ff), shift = power ? power - 1 : 0;
    if (power == 0x7ff) {
        tw_atomic_add_64(total + (digits ? UNORDERED : bits >> 63 ? BELOW_ALL : ABOVE_ALL), (u64)1);
        return;
    }
    digits |= (u64)(power > 0) << 52;
    for (int limb = 0; limb < 3; limb++) {
        u64 part = (limb ? digits >> (32 - shift % 32) >> (32 * limb - 32) : digits << shift % 32) & 0xffffffffU;
        if (part) tw_atomic_add_64(total + shift / 32 + limb, bits >> 63 ? 0 - part : part);
    }
}

/* `lanes` are the 16 sums of one run. */
TW_FUNCTION void take_lanes(TW_LOCAL u64 *total, TW_LOCAL double *lanes, double weight) {
    for (int width = LANES / 2; width; width /= 2)
        for (int lane = 0; lane < width; lane++) lanes[lane] += lanes[lane + width];
    add_exactly(total, weight * lanes[0]);
}

/* The greater of two keys, which are in the order of their values, with NaN above all. */
TW_FUNCTION u64 greater_key(u64 key, double value) {
    u64 bits = tw_double_as_bits(value), other = value != value ? ~(u64)0 : bits >> 63 ? ~bits : bits | (u64)1 << 63;
    return other > key ? other : key;
}

TW_FUNCTION void give_total(TW_GLOBAL u64 *results, TW_LOCAL u64 *total) {
    int at = TW_THREAD_X;
    if (at < GREATEST && total[at]) tw_atomic_add_64(results + at, total[at]);
    if (at == GREATEST) atomic_max_64(results + at, total[at]);
}

/* ---- Periodic ghosts ---- */

/* The ghosts at both ends of one axis. Along it, the box's 2 depth points stand for them. */
typedef struct wrapping {
    i64 lo[3], count[3], axis, depth;
    i64 period[3]; /* of each axis along which a ghost is taken back to the point that it repeats; otherwise 0 */
} wrapping;

typedef struct wrappings {
    i64 origin, stride[3], size;
    wrapping each[3];
} wrappings;

/* Each row of blocks does one wrapping. All read only points that none writes. */
TW_KERNEL(THREADS) wrap_axes(TW_GLOBAL narrow *array, wrappings all) {
    COUNT_MEMBERS(array);
    OWN_POINTER(array);
    const wrapping own = TW_BLOCK_Y == 0 ? all.each[0] : TW_BLOCK_Y == 1 ? all.each[1] : all.each[2];
    i64 rest = (i64)TW_BLOCK_X * THREADS + TW_THREAD_X, target = all.origin, source = all.origin;
    if (rest >= own.count[0] * own.count[1] * own.count[2]) return;
#pragma unroll
    for (int axis = 2; axis >= 0; axis--) {
        i64 index = own.lo[axis] + rest % own.count[axis];
        rest /= own.count[axis];
        if (axis == own.axis) index += (index < own.depth ? 0 : own.period[axis]) - own.depth;
        target += index * all.stride[axis];
        source += (own.period[axis] ? wrap(index, own.period[axis]) : index) * all.stride[axis];
    }
    if (all.size == 8)
        ((TW_GLOBAL u64 *)array)[target] = ((TW_GLOBAL const u64 *)array)[source];
    else if (all.size == 4)
        ((TW_GLOBAL unsigned *)array)[target] = ((TW_GLOBAL const unsigned *)array)[source];
    else
        array[target] = array[source];
}
