include(OptionalLibrary)

add_library(tw_ranks STATIC exchange.c partition.c)
target_link_libraries(tw_ranks PUBLIC tw_base)

# CMake asks the mpicc on the path where its MPI lies. MPI_C_COMPILER names another. The header and the library are both
# that one's: a search by name could find another MPI's, with other constants. A compiler that is itself an MPI's
# wrapper names no library, and then its own folders are searched.
find_package(MPI QUIET COMPONENTS C)
set(libraries ${MPI_C_LIBRARIES})
list(FILTER libraries INCLUDE REGEX "/lib(mpi|mpich|mpi_[a-z]+(_[0-9]+)?)\\.so[.0-9]*$")
list(FILTER libraries EXCLUDE REGEX "cxx|mpifh|usempi")
if(libraries)
  list(GET libraries 0 library)
  get_filename_component(library ${library} REALPATH)
  set(TW_MPI_LIBRARY ${library} CACHE INTERNAL "")
  set(TW_MPI_INCLUDE_DIR ${MPI_C_HEADER_DIR} CACHE INTERNAL "")
endif()
tilewave_optional_library(tw_ranks MPI HEADER mpi.h LIBRARY mpi mpich)
if(TW_MPI_FOUND)
  target_sources(tw_ranks PRIVATE session.c messages.c)
else()
  target_sources(tw_ranks PRIVATE alone.c)
endif()
