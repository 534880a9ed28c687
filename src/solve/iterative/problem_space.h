/* A problem as a Krylov method sees it: the space of its vectors, and its matrix as a linear operator. */
#ifndef TW_SOLVE_ITERATIVE_PROBLEM_SPACE_H
#define TW_SOLVE_ITERATIVE_PROBLEM_SPACE_H

#include "solve/iterative/problem.h"
#include "solve/krylov/krylov.h"

/* The vectors are any that have the layout of the problem's matrix. */
tw_vector_space tw_problem_space(const tw_problem *problem);

/* The vector that it is applied to must have its halo. If the matrix is singular, each product loses its mean. */
tw_linear_operator tw_problem_operator(const tw_problem *problem);

#endif
