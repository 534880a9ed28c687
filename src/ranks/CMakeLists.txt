include(OptionalLibrary)

add_library(tw_ranks STATIC partition.c)
target_link_libraries(tw_ranks PUBLIC tw_base)

# CMake asks the mpicc on the path where its MPI lies. MPI_C_COMPILER names another.
find_package(MPI QUIET COMPONENTS C)
foreach(library ${MPI_C_LIBRARIES})
  get_filename_component(file ${library} REALPATH)
  get_filename_component(folder ${file} DIRECTORY)
  list(APPEND CMAKE_LIBRARY_PATH ${folder})
endforeach()
list(APPEND CMAKE_INCLUDE_PATH ${MPI_C_INCLUDE_DIRS})
tilewave_optional_library(tw_ranks MPI HEADER mpi.h LIBRARY mpi mpich)
if(TW_MPI_FOUND)
  target_sources(tw_ranks PRIVATE session.c talk.c)
else()
  target_sources(tw_ranks PRIVATE alone.c)
endif()
