/* The vector operations that work on each point alone, written once for the host and for a device. The host's compiler
 * puts them inside SIMD loops (kernels_operations.c), and a device's gives each point a thread (operations.cu). The
 * includer defines TW_FUNCTION and TW_GLOBAL. operation_kinds.h states what each operation does. */
#ifndef TW_SOLVE_ITERATIVE_POINTWISE_H
#define TW_SOLVE_ITERATIVE_POINTWISE_H

/* An operation's vectors and its matrix's coefficients, all from the same point on. */
typedef struct tw_pointwise_operands {
    TW_GLOBAL const double *in, *other, *scale;
    TW_GLOBAL double *out, *x, *b, *r;
    TW_GLOBAL const double *weight, *row_sum, *diagonal;
    double alpha, beta;
} tw_pointwise_operands;

/* What one point adds to each of an operation's sums. */
typedef struct tw_summands {
    double first, second, third;
} tw_summands;

/* The value at a free point, and 0 at a Dirichlet point. */
TW_FUNCTION double tw_if_free(double scale, double value) {
    return scale == 0 ? 0 : value;
}

/* Applies an operation at point i. Vectors may coincide, so the order of the loads and stores matters. */
TW_FUNCTION tw_summands tw_pointwise(int kind, const tw_pointwise_operands *v, i64 i) {
    tw_summands sums = {0, 0, 0};
    switch (kind) {
    case TW_VEC_SET: v->out[i] = v->alpha; break;
    case TW_VEC_DIAGONAL_SCALE: v->out[i] = v->alpha * v->weight[i] * v->in[i]; break;
    case TW_VEC_ROW_SCALE: v->out[i] = v->scale[i] * v->in[i]; break;
    case TW_VEC_AXPBYPCZ: v->out[i] = v->r[i] + v->beta * (v->out[i] - v->alpha * v->in[i]); break;
    case TW_VEC_AXPY_ROW_SUMS: v->b[i] -= v->alpha * v->row_sum[i]; break;
    case TW_VEC_AXPY_DOTS: {
        v->x[i] += v->alpha * v->in[i];
        double r = v->r[i] - v->alpha * v->other[i];
        v->r[i] = r;
        sums.first = r * v->out[i];
        sums.second = r * r;
        break;
    }
    case TW_VEC_COPY_DOT: {
        double value = v->in[i];
        v->out[i] = value;
        sums.first = value * value;
        break;
    }
    case TW_VEC_NORMALISE: {
        double scale = v->scale[i];
        double b = (v->b[i] - tw_if_free(scale, v->alpha)) * v->beta;
        v->b[i] = b;
        v->x[i] *= v->beta;
        sums.first = b * b;
        sums.second = b * scale;
        break;
    }
    case TW_VEC_SHIFT: {
        double shift = tw_if_free(v->scale[i], v->alpha);
        double r = v->r[i] - shift;
        v->b[i] -= shift;
        v->r[i] = r;
        sums.first = r * r;
        break;
    }
    case TW_VEC_DIAGONAL_NORM: {
        double term = v->diagonal[i] * v->x[i];
        sums.first = tw_if_free(v->scale[i], term * term);
        break;
    }
    case TW_VEC_NORMS: {
        double factor = tw_if_free(v->scale[i], v->beta);
        double change = factor * v->x[i];
        double answer = factor * (v->in[i] + v->x[i] + v->alpha);
        sums.first = change * change;
        sums.second = answer;
        sums.third = answer * answer;
        break;
    }
    case TW_VEC_SUM_SCALES:
        sums.first = v->scale[i];
        sums.second = tw_if_free(sums.first, sums.first == 1 ? 0.0 : 1.0);
        break;
    default: break;
    }
    return sums;
}

#endif
