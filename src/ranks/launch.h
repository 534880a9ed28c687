/* Whether an MPI launcher started this process, which is known without opening MPI. */
#ifndef TW_RANKS_LAUNCH_H
#define TW_RANKS_LAUNCH_H

#include <stdlib.h>
#include <string.h>

/* 1 for a process on its own, and 0 if a launcher does not say how many it started. The variables are those of Open
 * MPI, of MPICH and its kin, and of Slurm through PMIx. */
static inline int tw_launched_processes(void) {
    const char *choice = getenv("TILEWAVE_MPI"), *count = getenv("OMPI_COMM_WORLD_SIZE");
    if (choice && !strcmp(choice, "off")) return 1;
    if (!count) count = getenv("PMI_SIZE");
    return count ? (int)strtol(count, NULL, 10) : !getenv("PMIX_RANK");
}

#endif
