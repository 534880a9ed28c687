/* The infinite lattice with no field: Onsager's energy and heat capacity (1944), and Yang's magnetisation (1952). */
#include <math.h>

#include "tilewave_ising.h"

typedef struct elliptic {
    double first, difference; /* K and K - E */
} elliptic;

/* By the arithmetic-geometric mean of 1 and the complementary modulus. */
static elliptic complete_integrals(double modulus, double complement) {
    double a = 1, b = complement, c = modulus, weight = 0.5, sum = weight * c * c;
    for (int i = 0; i < 64 && c > 1e-17 * a; i++) {
        double mean = (a + b) / 2;
        c = c * c / (4 * mean);
        b = sqrt(a * b);
        a = mean;
        weight *= 2, sum += weight * c * c;
    }
    return (elliptic){M_PI / (2 * a), M_PI / (2 * a) * sum};
}

tw_ising_exact tw_ising_onsager(double temperature) {
    if (!(temperature > 0)) return (tw_ising_exact){NAN, NAN, NAN};
    if (temperature < 0.01) return (tw_ising_exact){-2, 1, 0};
    double b = 2 / temperature, t = tanh(b), complement = 2 * t * t - 1;
    if (complement == 0) return (tw_ising_exact){-M_SQRT2, 0, INFINITY};
    elliptic k = complete_integrals(2 * t / cosh(b), fabs(complement));
    double bracket = M_PI / 2 + complement * k.first;
    return (tw_ising_exact){
        .energy = -2 / M_PI * bracket / t,
        .magnetisation = pow(fmax(1 - pow(sinh(b), -4), 0), 0.125),
        .heat_capacity = b * b / (M_PI * t * t) * (k.difference - bracket / (cosh(b) * cosh(b))),
    };
}
