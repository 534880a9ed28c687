tilewave_test(api "tw_job;tw_inspect")

find_package(MPI QUIET COMPONENTS C)
if(MPI_C_FOUND AND TILEWAVE_WITH_MPI)
  tilewave_ranks_test(communicator "tw_job;MPI::MPI_C" 4)
endif()
