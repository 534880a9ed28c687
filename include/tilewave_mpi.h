/* Running one model on many processes, with MPI. The library opens MPI only when it is asked for ranks. */
#ifndef TILEWAVE_MPI_H
#define TILEWAVE_MPI_H

#include "tilewave.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tw_ranks tw_ranks;

/* For a program that uses MPI itself. `communicator` is MPI_Comm_c2f(comm), or mpi4py's comm.py2f(), so that this
 * header needs no mpi.h. Tilewave talks on a duplicate of it. MPI must be the one that Tilewave was built with,
 * initialised with at least MPI_THREAD_SERIALIZED. */
tw_status tw_ranks_create(int communicator, tw_ranks **ranks, tw_error *error);

/* For a program that does not. If mpirun or srun started several processes, this initialises MPI and gives them all.
 * Otherwise, or if the variable TILEWAVE_MPI is "off", it gives null, which stands for one process alone. */
tw_status tw_ranks_join(tw_ranks **ranks, tw_error *error);

/* Collective. It finalises MPI if tw_ranks_join initialised it: MPI wants that done by the same thread, and cannot
 * be started again. Otherwise it must come before MPI_Finalize. */
void tw_ranks_destroy(tw_ranks *ranks);

/* Shares the model's runs among the ranks, which must outlive them; null takes that back. tw_run, and the calls that
 * create, step, advance, read, write, measure or check a simulation, are then collective: all ranks make them, in the
 * same order, and all get the same status and message. Only rank 0 writes files and notes. A job's progress function is
 * called on every rank, and any may interrupt. */
void tw_model_set_ranks(tw_model *model, tw_ranks *ranks);

/* tw_simulation_read and tw_simulation_write take the whole field on every rank. These take only the rank's own block,
 * which starts at the index `first` of the whole. Only the last is collective. */
tw_status tw_simulation_block(const tw_simulation *simulation, const char *field, int64_t first[3], int64_t shape[3],
                              tw_error *error);
tw_status tw_simulation_read_block(const tw_simulation *simulation, const char *field, double *values, int64_t count,
                                   tw_error *error);
tw_status tw_simulation_write_block(tw_simulation *simulation, const char *field, const double *values, int64_t count,
                                    tw_error *error);

/* This process's number, and how many there are: 0 and 1 for null. */
int tw_ranks_own(const tw_ranks *ranks);
int tw_ranks_count(const tw_ranks *ranks);

/* Collective. If any rank passes a failure, all get the status and message of the first such rank. A rank whose own
 * work has failed may call this in place of the next collective call, which then fails on the others in the same way.
 */
tw_status tw_ranks_conclude(tw_ranks *ranks, tw_status status, tw_error *error);

#ifdef __cplusplus
}
#endif

#endif
