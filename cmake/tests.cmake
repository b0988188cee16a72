# A CTest entry for each tests/*/*_test.c and tests/*/*_test.py, and those that the files in cmake/tests/ add.
if(NOT (CMOCKA_INCLUDE_DIR AND CMOCKA_LIBRARY))
  message(FATAL_ERROR "The tests need cmocka: install libcmocka-dev, or give its prefix as -DCMOCKA_ROOT=DIR")
endif()
set(HONE_TEST_CACHE ${PROJECT_BINARY_DIR}/cache CACHE PATH "Where tests keep compiled kernels between runs")
find_program(HONE_PYTHON python3 DOC "The Python that runs tests; it needs NumPy")
# The library looks for NVRTC in a virtual environment.
cmake_path(GET HONE_PYTHON PARENT_PATH python_programs)
cmake_path(GET python_programs PARENT_PATH python_prefix)

# The package's C is built and linted with the rest. With links to the package's other files, py/hone is a package.
set(Python_EXECUTABLE ${HONE_PYTHON})
find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module)
if(Python_FOUND AND NOT CMAKE_CROSSCOMPILING)
  include(${CMAKE_CURRENT_LIST_DIR}/python.cmake)
  hone_add_python_module()
  set_target_properties(hone_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/py/hone)
  add_dependencies(hone hone_native)
endif()

# hone_add_test(NAME COMMAND...) runs from the repository's root, with the build folder in $HONE_BUILD. The exit
# status 77 means that it was skipped.
function(hone_add_test name)
  add_test(NAME ${name} COMMAND ${ARGN} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set(environment
      HONE_BUILD=${PROJECT_BINARY_DIR}
      HONE_CACHE=${HONE_TEST_CACHE}/hone
      HONE_TUNING=off
      POCL_CACHE_DIR=${HONE_TEST_CACHE}/pocl
      PYTHONPATH=${PROJECT_SOURCE_DIR}/tests
      VIRTUAL_ENV=${python_prefix}
      PYTHONDONTWRITEBYTECODE=1
      LSAN_OPTIONS=suppressions=${PROJECT_SOURCE_DIR}/tests/leaks.supp:print_suppressions=0
      ASAN_OPTIONS=allocator_may_return_null=1:protect_shadow_gap=0:intercept_tls_get_addr=0
      TSAN_OPTIONS=suppressions=${PROJECT_SOURCE_DIR}/tests/races.supp
      UBSAN_OPTIONS=print_stacktrace=1)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment}" SKIP_RETURN_CODE 77 TIMEOUT 900)
  # The longest start first, so that none runs on alone at the end.
  if(name MATCHES "^(cases_(cpu|opencl)|check_test|ranks_test|schedules_test|arm|.*_package_test)")
    set_tests_properties(${name} PROPERTIES COST 100)
  endif()
endfunction()

add_library(hone_testing INTERFACE)
target_include_directories(hone_testing INTERFACE tests)
target_include_directories(hone_testing SYSTEM INTERFACE ${CMOCKA_INCLUDE_DIR})
target_link_libraries(hone_testing INTERFACE hone_core ${CMOCKA_LIBRARY})

file(GLOB support CONFIGURE_DEPENDS tests/support/*.c)
if(support)
  add_library(hone_test_support STATIC ${support})
  target_link_libraries(hone_test_support PUBLIC hone_testing)
endif()

file(GLOB tests CONFIGURE_DEPENDS tests/*/*_test.c)
foreach(path IN LISTS tests)
  cmake_path(GET path STEM name)
  set(libraries $<TARGET_NAME_IF_EXISTS:hone_test_support> hone_testing)
  if(name MATCHES "^prove_")
    if(NOT TARGET hone_prove)
      hone_add_test(${name} sh -c "echo 'skipped: built without Z3' && exit 77")
      continue()
    endif()
    list(PREPEND libraries hone_prove)
  elseif(name MATCHES "^io_")
    list(PREPEND libraries hone_io)
  endif()
  add_executable(${name} ${path})
  target_link_libraries(${name} PRIVATE ${libraries})
  hone_add_test(${name} ${name})
  # The ThreadSanitizer build makes and runs only the tests that start threads.
  file(STRINGS ${path} starts_threads REGEX "pthread_create")
  if(starts_threads OR name MATCHES "thread")
    set_tests_properties(${name} PROPERTIES LABELS threads)
    list(APPEND thread_tests ${name})
  endif()
endforeach()
add_custom_target(thread_tests DEPENDS ${thread_tests})

file(GLOB tests CONFIGURE_DEPENDS tests/*/*_test.py)
if(HONE_SANITIZE OR NOT HONE_INSTALL)
  # A sanitized library cannot be linked into a plain program.
  list(FILTER tests EXCLUDE REGEX "/(install|everyday)_test.py$")
endif()
foreach(path IN LISTS tests)
  cmake_path(GET path STEM name)
  hone_add_test(${name}_py ${HONE_PYTHON} ${path} -v)
endforeach()

file(GLOB parts CONFIGURE_DEPENDS cmake/tests/*.cmake)
foreach(path IN LISTS parts)
  include(${path})
endforeach()
