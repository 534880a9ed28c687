/* What the commands tlr, ao and mdc share. It is defined in tlr.c. */
#ifndef TW_CLI_MATRICES_H
#define TW_CLI_MATRICES_H

#include "cli/tool.h"
#include "tilewave_tlr.h"

/* The first member of each command's arguments. cli_matrix_release frees what its last members hold. */
typedef struct cli_matrix {
    tw_tlr_options compression;
    tw_tlr_product_options product;
    const char *rows, *columns, *out, *figure;
    int64_t device;
    tw_ndarray source, row_points, column_points;
    tw_tlr *tlr;
} cli_matrix;

/* clang-format off */
#define CLI_COMPRESSION_OPTIONS(tools, required) \
    {"tolerance", "E", "the relative error allowed; 0 keeps the matrix dense", CLI_NUMBER, \
     offsetof(cli_matrix, compression.tolerance), tools, required}, \
    {"rule", "matrix|tile|absolute", "what E bounds: the whole error, each tile's, or each tile's in units (matrix)", \
     CLI_CHOICE, offsetof(cli_matrix, compression.rule), tools, 0}, \
    {"tile", "N", "the side of a tile (128)", CLI_COUNT, offsetof(cli_matrix, compression.tile), tools, 0}, \
    {"rows", "XY", "a file of coordinates to sort the rows by", CLI_TEXT, offsetof(cli_matrix, rows), tools, 0}, \
    {"columns", "XY", "likewise for the columns", CLI_TEXT, offsetof(cli_matrix, columns), tools, 0}
#define CLI_PRODUCT_OPTIONS(tools) \
    {"backend", "NAME", "cpu, cuda or opencl (cpu)", CLI_TEXT, offsetof(cli_matrix, product.backend), tools, 0}, \
    {"device", "N", "which device of that kind (0)", CLI_WHOLE, offsetof(cli_matrix, device), tools, 0}
/* clang-format on */

/* As cli_check_output, and the coordinates are inputs too. */
tw_status cli_matrix_check_output(const cli_task *task, const cli_matrix *m, const char *path, const char *ending,
                                  const cli_texts *others, tw_error *error);
/* Checks `out` and `figure`, completes the options, and reads the coordinates. */
tw_status cli_matrix_begin(const cli_task *task, cli_matrix *m, const char *ending, const cli_texts *others,
                           tw_error *error);
/* Reads a .tlr file into `tlr`, or any other into `source`. */
tw_status cli_matrix_read(const cli_task *task, cli_matrix *m, const char *path, tw_error *error);
/* Turns `source` into `tlr`. */
tw_status cli_matrix_compress(cli_matrix *m, tw_error *error);
/* Reads, and if need be compresses, into `tlr`. */
tw_status cli_matrix_open(const cli_task *task, cli_matrix *m, const char *path, tw_error *error);
void cli_matrix_release(cli_matrix *m);

/* Saves `tlr` to `out` and draws its ranks in `figure`, where those are named, and reports all its facts. */
tw_status cli_matrix_deliver(cli_task *task, const cli_matrix *m, tw_error *error);
void cli_report_compression(cli_task *task, const tw_tlr *tlr);
void cli_report_shape(cli_task *task, const tw_ndarray *array);

#endif
