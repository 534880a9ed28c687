/* The functions of MPI that Tilewave calls, and the state behind tw_ranks. */
#ifndef TW_RANKS_MPI_API_H
#define TW_RANKS_MPI_API_H

#include <dlfcn.h>
#include <mpi.h>

#include "base/library.h"
#include "ranks/ranks.h"

/* Open MPI's constants are the addresses of its variables. A program that links it has copies of its own, which are the
 * ones in use, and which the global scope gives. Other MPIs' constants are numbers. */
#undef OMPI_PREDEFINED_GLOBAL
#define OMPI_PREDEFINED_GLOBAL(type, global) ((type)dlsym(RTLD_DEFAULT, #global))

// clang-format off
#define TW_MPI_FUNCTIONS(F) \
    F(MPI_Init_thread) F(MPI_Initialized) F(MPI_Finalize) F(MPI_Finalized) F(MPI_Query_thread) \
    F(MPI_Comm_split) F(MPI_Comm_split_type) F(MPI_Comm_free) F(MPI_Comm_rank) F(MPI_Comm_size) \
    F(MPI_Comm_set_errhandler) F(MPI_Allreduce) F(MPI_Iallreduce) F(MPI_Bcast) \
    F(MPI_Type_contiguous) F(MPI_Type_create_struct) F(MPI_Type_commit) F(MPI_Type_free) \
    F(MPI_Isend) F(MPI_Issend) F(MPI_Irecv) F(MPI_Iprobe) F(MPI_Get_count) F(MPI_Test) F(MPI_Wait)
// clang-format on

struct tw_ranks {
    struct {
        TW_MPI_FUNCTIONS(TW_FUNCTION_POINTER)
    } mpi;
    MPI_Comm comm;
    MPI_Datatype byte, types[TW_ALLREDUCE_OR + 1];
    MPI_Op operations[TW_ALLREDUCE_OR + 1];
    int own, count;
    tw_neighbourhood neighbourhood;
    bool finalises, is_out_of_step;
};

#endif
