/* The state of an Ising simulation, and what the files of this folder share. */
#ifndef TW_APPS_ISING_ISING_H
#define TW_APPS_ISING_ISING_H

#include "apps/ising/lattice.h"
#include "base/file.h"
#include "base/watch.h"

struct tw_ising {
    tw_ising_options options;
    tw_lattice lattice;
    tw_lattice_copy copy; /* with no device, the host sweeps */
};

/* ising.c */
tw_status tw_ising_check(const tw_ising_options *options, tw_error *error);
tw_status tw_ising_check_sweeps(int64_t warmup, int64_t sweeps, tw_error *error);
bool tw_ising_is_on_host(const tw_ising_options *options);
/* tw_ising_measure, less its checks and warnings. The watch counts sweeps. */
tw_status tw_ising_sample(tw_ising *ising, int64_t warmup, int64_t sweeps, tw_watch *watch, tw_ising_result *result,
                          tw_error *error);
void tw_ising_warn(const tw_notes *notes, int64_t warmup, const tw_ising_result *result);

/* files.c. Results with no sweeps are left out. Several threads may add their lattices to one array at once. */
void tw_ising_begin_array(FILE *file, int64_t size, int count);
tw_status tw_ising_add_to_array(tw_ising *ising, int index, const tw_replacement *array, tw_error *error);
tw_status tw_ising_write_table(const tw_ising_result *results, int count, const char *path, tw_error *error);

/* figures.c */
tw_status tw_ising_draw_lattice(tw_ising *ising, const char *path, tw_error *error);
tw_status tw_ising_draw_scan(const tw_ising_options *options, const tw_ising_result *results, int count,
                             const char *path, tw_error *error);

#endif
