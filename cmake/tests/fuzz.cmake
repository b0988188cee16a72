# build/fuzz_NAME from each tests/fuzz/NAME.c, and a short seeded run that starts from tests/fuzz/NAME/.
if(NOT HONE_FUZZ)
  return()
endif()
set(more_seeds_source tests/cases)
set(more_sources_profile src/cli/capture.c)
file(GLOB fuzzers CONFIGURE_DEPENDS tests/fuzz/*.c)
add_custom_target(fuzzers)
foreach(path IN LISTS fuzzers)
  cmake_path(GET path STEM name)
  add_executable(fuzz_${name} ${path} ${more_sources_${name}})
  add_dependencies(fuzzers fuzz_${name})
  target_link_libraries(fuzz_${name} PRIVATE hone_io -fsanitize=fuzzer)
  # libFuzzer writes to the first folder that it is given.
  set(found ${PROJECT_BINARY_DIR}/corpus/${name})
  file(MAKE_DIRECTORY ${found})
  hone_add_test(fuzz_${name} fuzz_${name} -seed=1 -runs=5000 -max_len=4096 -max_total_time=30 -timeout=25
                -artifact_prefix=${found}- ${found} tests/fuzz/${name} ${more_seeds_${name}})
endforeach()
