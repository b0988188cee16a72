# A project of someone else's, which takes Hone from an installation, or from the git repository HONE_URL.
cmake_minimum_required(VERSION 3.22)
project(consumer C)

if(HONE_URL)
  include(FetchContent)
  FetchContent_Declare(hone GIT_REPOSITORY ${HONE_URL} GIT_TAG main)
  FetchContent_MakeAvailable(hone)
else()
  find_package(hone 0.1 REQUIRED)
endif()

add_executable(with_shared main.c)
target_link_libraries(with_shared hone::hone)
add_executable(with_static main.c)
target_link_libraries(with_static hone::hone_static)
