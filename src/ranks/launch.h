/* Whether an MPI launcher started this process, which is known without opening MPI. */
#ifndef TW_RANKS_LAUNCH_H
#define TW_RANKS_LAUNCH_H

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define TW_SEPARATE_RUNS "To have each process do a run of its own, set TILEWAVE_MPI=off"

static inline long long tw_launch_number(const char *variable) {
    const char *text = getenv(variable);
    return text ? strtoll(text, NULL, 10) : -1;
}

/* A batch script has Slurm's variables too, but is no step. The shell of `salloc` or `srun --pty` is one process. */
static inline int tw_slurm_processes(void) {
    long long step = tw_launch_number(getenv("SLURM_STEP_ID") ? "SLURM_STEP_ID" : "SLURM_STEPID");
    if (step > 0xfffffff0LL || getenv("SLURM_PTY_PORT")) return 1;
    if (getenv("SLURM_STEP_NUM_TASKS")) return (int)tw_launch_number("SLURM_STEP_NUM_TASKS");
    if (step < 0 && tw_launch_number("SLURM_PROCID") <= 0) return -1;
    return getenv("SLURM_NTASKS") ? (int)tw_launch_number("SLURM_NTASKS") : 0;
}

/* 1 for a process on its own, and 0 if a launcher does not say how many it started. An MPI's own launcher comes first,
 * since it may run within a step of Slurm's. */
static inline int tw_launched_processes(void) {
    static const char *const sizes[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE"};
    const char *choice = getenv("TILEWAVE_MPI");
    if (choice && !strcmp(choice, "off")) return 1;
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++)
        if (getenv(sizes[i])) return (int)tw_launch_number(sizes[i]);
    if (getenv("PMI_PORT") || getenv("PMI_ID")) return 0;
    int tasks = tw_slurm_processes();
    if (tasks >= 0) return tasks;
    return !getenv("PMIX_RANK") && !getenv("PMI_RANK");
}

/* Whether the launcher has left the processes a way to find each other. Without one, MPI_Init would make each a job of
 * its own, or end the program. */
static inline bool tw_launcher_serves_mpi(void) {
    static const char *const signs[] = {
        "OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE", "PMIX_NAMESPACE", "PMI_SIZE", "PMI_FD", "PMI_PORT",
        "PMI_CONTROL_PORT",     "I_MPI_PMI_LIBRARY"};
    for (size_t i = 0; i < sizeof signs / sizeof *signs; i++)
        if (getenv(signs[i])) return true;
    return false;
}

#endif
