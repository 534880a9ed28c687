/* Eigenvalues of the small dense matrices of stability analysis. Matrices are n by n, by rows. */
#ifndef TW_SIM_CONTROL_EIGEN_H
#define TW_SIM_CONTROL_EIGEN_H

#include <complex.h>

/* Overwrites the matrix. Its diagonal then holds the eigenvalues. */
void tw_eigenvalues(double complex *a, int n);

/* The spectral radius of a matrix with no negative entry, to about a percent. `work` holds 2n numbers. */
double tw_perron_root(const double *a, int n, double *work);

#endif
