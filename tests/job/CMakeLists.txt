tilewave_test(api tw_run)

find_package(MPI QUIET COMPONENTS C)
if(MPI_C_FOUND AND TILEWAVE_WITH_MPI)
  tilewave_ranks_test(communicator "tw_run;MPI::MPI_C" 4)
endif()
