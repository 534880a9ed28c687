#include "sim/control/eigen.h"

#include <float.h>
#include <math.h>
#include <stddef.h>

#define AT(i, j) a[(ptrdiff_t)(i)*n + (j)]

static double size_of(double complex z) {
    return fabs(creal(z)) + fabs(cimag(z));
}

/* Fields come in any units. A diagonal similarity evens out their rows and columns. */
static void balance(double complex *a, int n) {
    for (int pass = 0; pass < 8; pass++)
        for (int i = 0; i < n; i++) {
            double row = 0, column = 0;
            for (int j = 0; j < n; j++)
                if (j != i) row += size_of(AT(i, j)), column += size_of(AT(j, i));
            double factor =
                row > 0 && column > 0 ? sqrt(row / column) : 0; /* with either empty, the other has no effect */
            for (int j = 0; j < n; j++)
                if (j != i) AT(i, j) *= factor > 0 ? 1 / factor : 0, AT(j, i) *= factor;
        }
}

/* The similarity by the rotation of rows p and p + 1 that takes (x, y) to (r, 0), on the leading `size` rows. */
static void rotate(double complex *a, int n, int size, int p, double complex x, double complex y) {
    double length = hypot(cabs(x), cabs(y));
    if (length == 0) return;
    double complex c = x / length, s = y / length;
    for (int j = 0; j < size; j++) {
        double complex upper = AT(p, j), lower = AT(p + 1, j);
        AT(p, j) = conj(c) * upper + conj(s) * lower;
        AT(p + 1, j) = c * lower - s * upper;
    }
    for (int i = 0; i < size; i++) {
        double complex left = AT(i, p), right = AT(i, p + 1);
        AT(i, p) = left * c + right * s;
        AT(i, p + 1) = right * conj(c) - left * conj(s);
    }
}

/* The eigenvalue of the last 2 by 2 block that is nearer its corner. */
static double complex wilkinson_shift(const double complex *a, int n, int last) {
    double complex half_gap = (AT(last - 1, last - 1) - AT(last, last)) / 2;
    double complex root = csqrt(half_gap * half_gap + AT(last, last - 1) * AT(last - 1, last));
    return AT(last, last) + half_gap + (size_of(half_gap + root) < size_of(half_gap - root) ? root : -root);
}

/* Hessenberg form, then the implicit QR iteration with one shift. */
void tw_eigenvalues(double complex *a, int n) {
    balance(a, n);
    double norm = 0;
    for (int i = 0; i < n * n; i++) norm = fmax(norm, size_of(a[i]));
    for (int column = 0; column < n - 2; column++)
        for (int row = n - 2; row > column; row--)
            if (AT(row + 1, column) != 0) rotate(a, n, n, row, AT(row, column), AT(row + 1, column));
    for (int last = n - 1, tries = 0; last > 0;) {
        int first = last;
        while (first > 0 && size_of(AT(first, first - 1)) > 4 * DBL_EPSILON * norm) first--;
        if (first == last || tries > 100) {
            last--;
            tries = 0;
            continue;
        }
        double complex shift = wilkinson_shift(a, n, last);
        if (++tries % 10 == 0) shift += size_of(AT(last, last - 1)) * (0.7 + 0.3 * I); /* breaks a cycle */
        rotate(a, n, last + 1, first, AT(first, first) - shift, AT(first + 1, first));
        for (int p = first + 1; p < last; p++) rotate(a, n, last + 1, p, AT(p, p - 1), AT(p + 1, p - 1));
    }
}

/* The mean growth of a positive vector, once its slow parts have died away. The count allows for short cycles. */
double tw_perron_root(const double *a, int n, double *work) {
    enum { SETTLING = 120, MEASURED = 120 };
    double *vector = work, *next = work + n, log_growth = 0;
    for (int i = 0; i < n; i++) vector[i] = 1;
    for (int pass = 0; pass < SETTLING + MEASURED; pass++) {
        double largest = 0;
        for (int i = 0; i < n; i++) {
            next[i] = 0;
            for (int j = 0; j < n; j++) next[i] += AT(i, j) * vector[j];
            largest = fmax(largest, next[i]);
        }
        if (largest == 0 || n == 1) return largest;
        for (int i = 0; i < n; i++) vector[i] = next[i] / largest;
        if (pass >= SETTLING) log_growth += log(largest);
    }
    return exp(log_growth / MEASURED);
}
