# Each part of the build is one file in cmake/. docs/building.md lists the options.
cmake_minimum_required(VERSION 3.22...3.25)
file(STRINGS include/hone.h version_line REGEX "^#define HONE_VERSION ")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(
  hone
  VERSION ${version}
  DESCRIPTION "Array computing on CPUs and GPUs"
  LANGUAGES C)

# CMOCKA_ROOT names a prefix that holds cmocka, where it is not installed.
find_path(CMOCKA_INCLUDE_DIR cmocka.h HINTS ${CMOCKA_ROOT}/include)
find_library(CMOCKA_LIBRARY cmocka HINTS ${CMOCKA_ROOT}/lib)
if(PROJECT_IS_TOP_LEVEL AND CMOCKA_INCLUDE_DIR AND CMOCKA_LIBRARY)
  set(can_test ON)
else()
  set(can_test OFF)
endif()

option(HONE_TESTS "Build the tests, which need cmocka" ${can_test})
option(HONE_PROGRAMS "Build the benchmarks, the examples and the demo" ${PROJECT_IS_TOP_LEVEL})
option(HONE_INSTALL "Add rules to install and package Hone" ${PROJECT_IS_TOP_LEVEL})

include(cmake/flags.cmake)
include(cmake/library.cmake)
include(cmake/vulkan.cmake)
include(cmake/prove.cmake)
include(cmake/io.cmake)
include(cmake/mpi.cmake)
include(cmake/command.cmake)
if(HONE_PROGRAMS)
  include(cmake/bench.cmake)
  include(cmake/examples.cmake)
  include(cmake/demo.cmake)
endif()
if(HONE_INSTALL)
  include(cmake/install.cmake)
endif()
if(HONE_TESTS)
  enable_testing()
  include(cmake/tests.cmake)
endif()
