# How every file is compiled: the standard, warnings and sanitizers.
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Debug, Release, RelWithDebInfo or MinSizeRel" FORCE)
endif()

# A newer compiler's new warning must not stop a user's build, so only developers' builds make errors of them.
option(HONE_WERROR "Make errors of warnings, as Debug builds always do" OFF)
set(HONE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as `address,undefined` or `thread`")
option(HONE_FUZZ "Build the fuzzers, with clang and HONE_SANITIZE=address" OFF)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE)
# The interpreter defines the meaning of programs, so the compiler may not fuse its arithmetic.
add_compile_options(-Wall -Wextra -ffp-contract=off)
if(HONE_WERROR OR (PROJECT_IS_TOP_LEVEL AND CMAKE_BUILD_TYPE STREQUAL "Debug"))
  add_compile_options(-Werror)
endif()
if(HONE_SANITIZE)
  add_compile_options(-fsanitize=${HONE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${HONE_SANITIZE})
endif()

if(HONE_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

find_package(Threads REQUIRED)
