# The programs that tests/ranks/ranks_test.py starts under mpirun.
if(TARGET hone_mpi)
  foreach(name compare calls)
    add_executable(ranks_${name} tests/ranks/${name}.c)
    target_link_libraries(ranks_${name} PRIVATE hone_mpi hone_shared MPI::MPI_C)
  endforeach()
  add_dependencies(ranks_calls mock_cuda)
endif()
