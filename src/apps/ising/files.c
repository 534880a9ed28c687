/* The table of results, and the spins as an array that is written a few rows at a time. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "apps/ising/ising.h"
#include "base/array.h"
#include "base/text.h"
#include "io/npy.h"

enum { CHUNK = 1 << 20 };

void tw_ising_begin_array(FILE *file, int64_t size, int count) {
    const int64_t shape[] = {count, size, size};
    tw_npy_write_header(file, 'i', 1, count > 1 ? 3 : 2, count > 1 ? shape : shape + 1);
}

static tw_status write_at(const tw_replacement *array, const int8_t *bytes, int64_t count, int64_t offset,
                          tw_error *error) {
    for (int64_t done = 0, step = 0; done < count; done += step) {
        step = pwrite(fileno(array->file), bytes + done, (size_t)(count - done), offset + done);
        if (step < 0) return tw_fail(error, TW_SYSTEM, "cannot write %s: %s", array->path, strerror(errno));
    }
    return TW_OK;
}

tw_status tw_ising_add_to_array(tw_ising *ising, int index, const tw_replacement *array, tw_error *error) {
    int64_t size = ising->options.size, most_rows = tw_min(CHUNK / size + 1, size);
    int8_t *spins = malloc((size_t)(most_rows * size));
    tw_status status = spins ? TW_OK : tw_fail_memory(error);
    for (int64_t row = 0; row < size && status == TW_OK; row += most_rows) {
        int64_t rows = tw_min(most_rows, size - row);
        status = tw_ising_get_spins(ising, row, rows, spins, error);
        if (status == TW_OK)
            status = write_at(array, spins, rows * size, TW_NPY_HEADER_BYTES + (index * size + row) * size, error);
    }
    free(spins);
    return status;
}

static void write_cell(FILE *file, double value) {
    fprintf(file, ",%s", isnan(value) ? "nan" : tw_format_number(value).text);
}

tw_status tw_ising_write_table(const tw_ising_result *results, int count, const char *path, tw_error *error) {
    static const char *const names[] = {"energy",        "magnetisation",  "signed_magnetisation",
                                        "heat_capacity", "susceptibility", "binder"};
    tw_replacement table;
    TW_TRY(tw_replacement_open(path, &table, error));
    fputs("temperature", table.file);
    for (int k = 0; k < TW_COUNT(names); k++) fprintf(table.file, ",%s,%s_error", names[k], names[k]);
    fputs(",correlation_time\n", table.file);
    for (const tw_ising_result *r = results; r < results + count; r++) {
        if (!r->sweeps) continue;
        tw_ising_estimate row[] = {r->energy,        r->magnetisation,  r->signed_magnetisation,
                                   r->heat_capacity, r->susceptibility, r->binder};
        fputs(tw_format_number(r->temperature).text, table.file);
        for (int k = 0; k < TW_COUNT(row); k++) {
            write_cell(table.file, row[k].value);
            write_cell(table.file, row[k].error);
        }
        write_cell(table.file, r->correlation_time);
        fputc('\n', table.file);
    }
    return tw_replacement_commit(&table, false, error);
}
