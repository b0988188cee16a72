# Builds libhone_lean, which is the shim in c/ with Hone inside. Lake runs it.
cmake_minimum_required(VERSION 3.22...3.25)
set(CMAKE_BUILD_TYPE $ENV{CMAKE_BUILD_TYPE} CACHE STRING "")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
project(hone_lean LANGUAGES C)
set(HONE_Z3 OFF CACHE BOOL "")
add_subdirectory(../.. hone EXCLUDE_FROM_ALL)

add_library(hone_lean SHARED c/context.c c/plan.c c/value.c)
target_compile_options(hone_lean PRIVATE -O2 -Wall -Wextra)
# Last in the search, since conda keeps other packages' headers beside Lean's.
target_compile_options(hone_lean PRIVATE -idirafter${LEAN_INCLUDE_DIR})
target_link_libraries(hone_lean PRIVATE hone::hone_static)
# Without a soname of this form, every dependent package would have to set a run path.
set_target_properties(hone_lean PROPERTIES NO_SONAME ON)
target_link_options(hone_lean PRIVATE LINKER:-soname,${PROJECT_BINARY_DIR}/libhone_lean.so)
