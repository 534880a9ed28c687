/* Gaussian processes with the Matern covariance: the likelihood of data, its maximum, and kriging, through a tile
 * low-rank Cholesky factor (tilewave_cholesky.h). Results have the same bits for any number of threads. */
#ifndef TILEWAVE_GP_H
#define TILEWAVE_GP_H

#include <stdbool.h>
#include <stdint.h>

#include "tilewave_cholesky.h"
#include "tilewave_status.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The last two take latitude and then longitude, in degrees, and give km on a sphere of radius 6371. */
typedef enum tw_gp_distance { TW_GP_EUCLIDEAN, TW_GP_GREAT_CIRCLE, TW_GP_CHORD } tw_gp_distance;

/* Values are mean + a field + noise. With x = distance / range and v = smoothness, the field's covariance is
 * variance 2^(1 - v) / Gamma(v) x^v K_v(x). The noise is independent between rows, with variance `nugget`.
 * The smoothness is at most 50, and one other than 0.5, 1.5 or 2.5 needs GSL.
 *
 * A mean that is left at 0 is not given. It is then estimated by generalised least squares, and its uncertainty adds to
 * the variance of each prediction (ordinary kriging). For a mean that is known to be 0, set `mean_is_known`. */
typedef struct tw_gp_model {
    double variance, range, smoothness, nugget, mean;
    tw_gp_distance distance;
    bool mean_is_known;
} tw_gp_model;

/* Borrowed for one call. Messages count sites from 1. */
typedef struct tw_gp_sites {
    int64_t count;
    int dimensions;            /* 2, or 3 with the Euclidean distance */
    const double *coordinates; /* [count, dimensions], in C order */
    const double *values;      /* [count] */
} tw_gp_sites;

/* The plain mean of the values. */
double tw_gp_sample_mean(const tw_gp_sites *sites);

#define TW_GP_TOLERANCE 1e-7

/* Zero is the default for every member. */
typedef struct tw_gp_options {
    /* The error allowed in each tile, as a share of the variance; 0 for TW_GP_TOLERANCE. If it proves too loose for the
     * matrix to stay positive definite, it is tightened, with a note. */
    double tolerance;
    int tile, threads; /* as in tw_cholesky_options */
    tw_notes notes;
    tw_watcher watcher;
} tw_gp_options;

typedef struct tw_gp_likelihood {
    double loglik, log_determinant;
    double quadratic_form;      /* z^T Sigma^-1 z, where z is the values less the mean */
    double tolerance;           /* as used */
    tw_cholesky_facts factor;   /* of Sigma / variance */
    double mean, mean_variance; /* as given, and 0; or as estimated, and the variance of that estimate */
} tw_gp_likelihood;

/* A model conditioned on data. A covariance that is not positive definite gives TW_DIVERGED. */
typedef struct tw_gp tw_gp;
tw_status tw_gp_create(const tw_gp_sites *sites, const tw_gp_model *model, const tw_gp_options *options, tw_gp **gp,
                       tw_error *error);
void tw_gp_destroy(tw_gp *gp);

/* Lasts as long as `gp`. */
const tw_gp_likelihood *tw_gp_about(const tw_gp *gp);

/* The mean and variance of the field at each point, whose values are not read. Add the nugget for the variance of a
 * new measurement. `variances` cost far more, and may be null; so may `watcher`. Calls may run concurrently. */
tw_status tw_gp_predict(const tw_gp *gp, const tw_gp_sites *points, double *means, double *variances,
                        const tw_watcher *watcher, tw_error *error);

/* ---- Fitting ---- */

/* A rough model to start from, whose mean is not given. */
tw_status tw_gp_guess(const tw_gp_sites *sites, tw_gp_distance distance, tw_gp_model *model, tw_error *error);

enum { TW_GP_VARIANCE = 1, TW_GP_RANGE = 2, TW_GP_SMOOTHNESS = 4, TW_GP_NUGGET = 8 };

typedef struct tw_gp_search {
    unsigned fixed;       /* parameters to leave alone, of those above. A given mean, and a nugget of 0, always are */
    int most_evaluations; /* 0 for 500 */
} tw_gp_search;

typedef struct tw_gp_estimate {
    tw_gp_model model; /* a mean that was not given is still not: its estimate is in the likelihood */
    tw_gp_likelihood likelihood;
    int evaluations;
    bool converged;
} tw_gp_estimate;

/* Climbs from `start` to a maximum of the likelihood. It warns of a parameter that ends on a bound. It needs NLopt. */
tw_status tw_gp_fit(const tw_gp_sites *sites, const tw_gp_model *start, const tw_gp_search *search,
                    const tw_gp_options *options, tw_gp_estimate *estimate, tw_error *error);

/* ---- Files ---- */

/* Made by tw_gp_table_load. */
typedef struct tw_gp_table {
    tw_gp_sites sites;
    char names[4][128]; /* of the coordinates and, in names[3], the values: the headings, or else such as "x" */
    bool reordered;     /* the file has its coordinates in another order */
} tw_gp_table;

/* Which columns to read. A column is given by its heading, or by its number from 1. What is null is found from the
 * headings (x, y, z; latitude, longitude) or else from the order: coordinates, then the value. */
typedef struct tw_gp_columns {
    tw_gp_distance distance;
    const char *coordinates; /* two or three, with commas between */
    const char *value;
    const char *values_path; /* a file of one value a line, for sites that have none */
    const tw_gp_table *like; /* for points to predict at: they get its coordinates, and need no values */
} tw_gp_columns;

/* Reads a text table or a 2-D array. Sites with no value are left out, with a note; a point with none has NaN.
 * `notes` may be null. After a failure the table is {0}, which can be released. */
tw_status tw_gp_table_load(const char *path, const tw_gp_columns *columns, const tw_notes *notes, tw_gp_table *table,
                           tw_error *error);
void tw_gp_table_release(tw_gp_table *table);

/* Writes a row for each point, of its coordinates, mean and variance: as .npy, or else as CSV with headings. */
tw_status tw_gp_predictions_save(const tw_gp_sites *points, tw_gp_distance distance, const double *means,
                                 const double *variances, const char *path, tw_error *error);

#ifdef __cplusplus
}
#endif

#endif
