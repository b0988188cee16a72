# The `hone` command.
if(NOT EXISTS ${PROJECT_SOURCE_DIR}/src/cli/main.c)
  return()
endif()
file(GLOB cli CONFIGURE_DEPENDS src/cli/*.c)
add_executable(hone ${cli})
target_compile_definitions(hone PRIVATE HONE_BUILD_VERSION="${PROJECT_VERSION}")
target_link_libraries(hone PRIVATE hone_io $<TARGET_NAME_IF_EXISTS:hone_prove>)
