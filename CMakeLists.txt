cmake_minimum_required(VERSION 3.25)
project(hone VERSION 0.1.0 LANGUAGES C)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra -Werror -ffp-contract=off)
add_compile_definitions(_GNU_SOURCE)
find_package(Threads REQUIRED)

file(GLOB_RECURSE embedded CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} std/*.hone src/emit/prelude/* viewer/*)
string(REPLACE ";" "|" embedded_list "${embedded}")
add_custom_command(
  OUTPUT embedded.c
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DFILES=${embedded_list} -DOUTPUT=embedded.c
          -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  DEPENDS ${embedded} cmake/embed.cmake
  VERBATIM)

file(GLOB core CONFIGURE_DEPENDS src/base/*.c src/ir/*.c src/lang/*.c src/interp/*.c src/opt/*.c src/emit/*.c
     src/device/*.c src/runtime/*.c)
add_library(hone_core STATIC ${core} embedded.c)
target_include_directories(hone_core PUBLIC src include)
target_link_libraries(hone_core PUBLIC Threads::Threads m ${CMAKE_DL_LIBS})

enable_testing()
file(GLOB tests CONFIGURE_DEPENDS tests/*_test.c)
foreach(path IN LISTS tests)
  get_filename_component(name ${path} NAME_WE)
  add_executable(${name} ${path})
  target_link_libraries(${name} hone_core cmocka)
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endforeach()
