# The `hone` command.
file(GLOB cli CONFIGURE_DEPENDS src/cli/*.c src/cli/tune/*.c)
add_executable(hone ${cli})
target_link_libraries(hone PRIVATE hone_io $<TARGET_NAME_IF_EXISTS:hone_prove>)
if(TARGET hone_mpi)
  add_dependencies(hone hone_mpi)
endif()
add_executable(hone::command ALIAS hone)
