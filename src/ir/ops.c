#include "ir/ops.h"

#include <math.h>
#include <stddef.h>

static double power_of_two(double n) {
    return fabs(n) <= 1023 ? ldexp(1, (int)n) : 0;
}

static double mantissa(double x) {
    int exponent = 0;
    return 2 * frexp(x, &exponent);
}

static double sign(double x) {
    return x > 0 ? 1 : x < 0 ? -1 : x;
}

static double smaller(double a, double b) {
    return a < b || isnan(a) ? a : b;
}

static double larger(double a, double b) {
    return b < a || isnan(a) ? a : b;
}

const tw_op_info tw_ops[TW_OPS] = {
    [TW_LOAD] = {"load", 0, 1},
    [TW_RANDOM] = {"random", 0, 60},
    [TW_ADD] = {"+", 2, 1, 1},
    [TW_SUBTRACT] = {"-", 2, 1, 1},
    [TW_MULTIPLY] = {"*", 2, 1, 1},
    [TW_DIVIDE] = {"/", 2, 8, 1},
    [TW_NEGATE] = {"-", 1, 0, 0},
    [TW_FMA] = {"fma", 3, 1, 2},
    [TW_ABS] = {"abs", 1, 1, 0, fabs},
    [TW_SQRT] = {"sqrt", 1, 10, 1, sqrt},
    [TW_FLOOR] = {"floor", 1, 1, 0, floor},
    [TW_POWER_OF_TWO] = {"power_of_two", 1, 2, 0, power_of_two},
    [TW_EXPONENT] = {"exponent", 1, 3, 0, logb},
    [TW_MANTISSA] = {"mantissa", 1, 2, 0, mantissa},
    [TW_WHERE] = {"where", 3, 1},
    [TW_LESS] = {"<", 2, 1},
    [TW_LESS_EQUAL] = {"<=", 2, 1},
    [TW_EQUAL] = {"==", 2, 1},
    [TW_NOT_EQUAL] = {"!=", 2, 1},
    [TW_AND] = {"&", 2, 1},
    [TW_OR] = {"|", 2, 1},
    [TW_NOT] = {"~", 1, 1},
    [TW_MIN] = {"min", 2, 3, 0, NULL, smaller},
    [TW_MAX] = {"max", 2, 3, 0, NULL, larger},
    [TW_SIGN] = {"sign", 1, 4, 0, sign},
    [TW_CEIL] = {"ceil", 1, 2, 0, ceil},
    [TW_ROUND] = {"round", 1, 6, 0, round},
    [TW_EXP] = {"exp", 1, 25, 1, exp},
    [TW_LOG] = {"log", 1, 35, 1, log},
    [TW_TANH] = {"tanh", 1, 35, 1, tanh},
    [TW_SIN] = {"sin", 1, 25, 1, sin},
    [TW_COS] = {"cos", 1, 25, 1, cos},
    [TW_LOG10] = {"log10", 1, 35, 1, log10},
    [TW_TAN] = {"tan", 1, 40, 1, tan},
    [TW_ASIN] = {"asin", 1, 40, 1, asin},
    [TW_ACOS] = {"acos", 1, 40, 1, acos},
    [TW_ATAN] = {"atan", 1, 40, 1, atan},
    [TW_SINH] = {"sinh", 1, 40, 1, sinh},
    [TW_COSH] = {"cosh", 1, 35, 1, cosh},
    [TW_ERF] = {"erf", 1, 70, 1, erf},
    [TW_ERFC] = {"erfc", 1, 85, 1, erfc},
    [TW_ATAN2] = {"atan2", 2, 65, 1, NULL, atan2},
    [TW_POW] = {"pow", 2, 115, 1, NULL, pow},
    [TW_FMOD] = {"fmod", 2, 25, 1, NULL, fmod},
};

double tw_op_apply(tw_op op, double a, double b, double c) {
    switch (op) {
    case TW_ADD: return a + b;
    case TW_SUBTRACT: return a - b;
    case TW_MULTIPLY: return a * b;
    case TW_DIVIDE: return a / b;
    case TW_NEGATE: return -a;
    case TW_FMA: return fma(a, b, c);
    case TW_WHERE: return a != 0 ? b : c;
    case TW_LESS: return a < b;
    case TW_LESS_EQUAL: return a <= b;
    case TW_EQUAL: return a == b;
    case TW_NOT_EQUAL: return a != b;
    case TW_AND: return a != 0 && b != 0;
    case TW_OR: return a != 0 || b != 0;
    case TW_NOT: return a == 0;
    default: return tw_ops[op].unary ? tw_ops[op].unary(a) : tw_ops[op].binary(a, b);
    }
}
