# libhone_check.so, the prover and the synthesiser, where Z3 is found; and hone_prove, the same code with its internals visible.
option(HONE_Z3 "Build the prover if Z3 is found" ON)
file(GLOB_RECURSE prove CONFIGURE_DEPENDS src/check/*.c src/synth/*.c)
find_path(Z3_INCLUDE_DIR z3.h PATH_SUFFIXES z3)
find_library(Z3_LIBRARY z3)
if(NOT (HONE_Z3 AND Z3_INCLUDE_DIR AND Z3_LIBRARY AND prove))
  message(STATUS "Leaving out `hone check` and `hone synth`, which need Z3 (libz3-dev)")
  return()
endif()

add_library(hone_prove_objects OBJECT ${prove})
target_include_directories(hone_prove_objects PRIVATE src include)
target_include_directories(hone_prove_objects SYSTEM PRIVATE ${Z3_INCLUDE_DIR})

add_library(hone_prove STATIC $<TARGET_OBJECTS:hone_prove_objects>)
target_link_libraries(hone_prove PUBLIC hone_core ${Z3_LIBRARY})
target_compile_definitions(hone_prove INTERFACE HONE_HAVE_Z3)

# It takes its own copy of the front end and the interpreter, since libhone exports neither.
add_library(hone_check SHARED $<TARGET_OBJECTS:hone_prove_objects>)
set_target_properties(hone_check PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
target_link_libraries(hone_check PRIVATE hone_core ${Z3_LIBRARY})
target_include_directories(hone_check INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
if(NOT APPLE)
  target_link_options(hone_check PRIVATE LINKER:--exclude-libs,ALL)
endif()
# The command opens it to fill the holes of what it runs.
add_dependencies(hone_prove hone_check)
add_library(hone::hone_check ALIAS hone_check)
