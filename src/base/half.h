/* The two 16-bit formats, rounded to nearest even. Generated kernels embed this file, so it includes nothing. */
#ifndef TW_BASE_HALF_H
#define TW_BASE_HALF_H

typedef union tw_float_bits {
    float value;
    unsigned bits;
} tw_float_bits;

static inline float tw_bf16_decode(unsigned short half) {
    return (tw_float_bits){.bits = (unsigned)half << 16}.value;
}

static inline unsigned short tw_bf16_encode(float value) {
    unsigned bits = (tw_float_bits){value}.bits;
    return (unsigned short)(value != value ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

static inline float tw_f16_decode(unsigned short half) {
    unsigned sign = (half & 0x8000U) << 16, size = half & 0x7fffU;
    if (size >= 0x7c00) return (tw_float_bits){.bits = sign | 0x7f800000 | size << 13}.value;
    if (size >= 0x400) return (tw_float_bits){.bits = sign | (size + (112 << 10)) << 13}.value;
    return (sign ? -0x1p-24F : 0x1p-24F) * (float)size;
}

static inline unsigned short tw_f16_encode(float value) {
    unsigned bits = (tw_float_bits){value}.bits, sign = bits >> 16 & 0x8000, size = bits & 0x7fffffff;
    if (size >= 0x47800000) return (unsigned short)(sign | (size > 0x7f800000 ? 0x7e00 : 0x7c00));
    if (size >= 0x38800000) return (unsigned short)(sign | (size - (112U << 23) + 0xfff + (size >> 13 & 1)) >> 13);
    /* Floats next to 1/2 are 2^-24 apart, as f16's denormals are, so the addition does the rounding. */
    tw_float_bits sum = {(tw_float_bits){.bits = size}.value + 0.5F};
    return (unsigned short)(sign | (sum.bits - 0x3f000000));
}

#endif
