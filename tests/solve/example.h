/* Matrices like those the compiler makes, and a dense solve to check the answers against. */
#ifndef TW_TESTS_SOLVE_EXAMPLE_H
#define TW_TESTS_SOLVE_EXAMPLE_H

#include <math.h>

#include "solve/solve.h"
#include "unit.h"

/* VALUE, FLUX and ROBIN lie half a spacing out; POINT_VALUE a whole one; POINT_FLUX on the last point. */
typedef enum wall { VALUE, FLUX, POINT_VALUE, POINT_FLUX, ROBIN, FREE, PERIODIC } wall;

/* The conductivity, at order 2. All but the first two have jumps of 1000. */
typedef enum medium { UNIFORM, SMOOTH, LAYERS, CHEQUERS, INCLUSIONS } medium;

/* unit (mass u - div(k grad u) + velocity . grad u + bending laplace(laplace(u))), at unit spacing. */
typedef struct recipe {
    int64_t shape[TW_AXES]; /* 0 beyond the rank */
    wall walls[TW_AXES][2];
    double diffusion[TW_AXES], velocity[TW_AXES]; /* all 0 means a diffusion of 1 along every axis */
    double mass, bending, unit;                   /* a unit of 0 means 1 */
    bool fourth_order, rows_jump;                 /* the latter multiplies some rows by 1000 */
    double pin;                                   /* if not 0, the diagonal of a pinned ball */
    medium medium;
    tw_type type, coefficient_type;
} recipe;

enum { MOST_BANDS = 128 };

typedef struct example {
    recipe recipe;
    tw_matrix matrix;
    tw_band bands[MOST_BANDS];
    int64_t count;
    tw_array b, x; /* with gaps between their rows, which hold NaN */
} example;

example *example_create(recipe from);
void example_destroy(example *problem);

void example_index(const example *problem, int64_t point, int64_t index[TW_AXES]);
double example_get(const example *problem, const tw_array *array, int64_t point);
void example_set(const example *problem, const tw_array *array, int64_t point, double value);
bool example_is_pinned(const example *problem, int64_t point);

/* Gives b its usual values, and x zeros. */
void example_reset(const example *problem);

void example_check_gaps(const example *problem);
double example_residual(const example *problem, tw_solver *solver);

/* Resets, solves with a new solver, and checks that the gaps are untouched. The type is the recipe's. */
tw_status example_solve(const example *problem, tw_solver_options options, tw_solve_result *result, tw_error *error);

/* A copy of x, to be freed. */
double *example_answer(const example *problem);

/* The solution for the present b, by Gaussian elimination with pivoting, to be freed. A singular matrix is bordered
 * with the constant that b loses and the integral that vanishes. */
double *dense_solution(const example *problem, bool singular);

/* The largest error in x, relative to the largest value. */
double example_error(const example *problem, const double *expected);

/* Solves, and checks the answer against the dense one, and that pinned points are exact. */
void check_solve(recipe from, tw_solver_options options, bool singular, double limit);

/* A very long backward Euler step between insulated walls must give the mean of b everywhere. */
void check_keeps_mean(recipe from, tw_solver_options options);

/* Solves on 1, 2 and 5 threads, and checks that the bits agree. */
void check_threads(recipe from, tw_solver_options options);

#define assert_below(value, limit)                                                                                     \
    do {                                                                                                               \
        double found = (double)(value);                                                                                \
        if (!(found <= (limit))) fail_msg("%s is %g, above %g", #value, found, (double)(limit));                       \
    } while (0)

#endif
