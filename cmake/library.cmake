# libhone.so and libhone.a, which export only the public API, and hone_core, the same code with its internals visible.
file(GLOB_RECURSE embedded CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} std/*.hone src/emit/prelude/*
     src/emit/*/prelude/* viewer/* src/aot/support/*)
string(REPLACE ";" "|" embedded_list "${embedded}")
add_custom_command(
  OUTPUT embedded.c
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DFILES=${embedded_list} -DOUTPUT=embedded.c
          -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  DEPENDS ${embedded} cmake/embed.cmake
  VERBATIM)

file(GLOB_RECURSE core CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} src/*.c)
# These have targets of their own, or need a library that may be missing.
list(FILTER core EXCLUDE REGEX "^src/(cli|check|synth|ranks/mpi|device/vulkan)/")
set(system_libraries Threads::Threads m ${CMAKE_DL_LIBS})

add_library(hone_objects OBJECT ${core} embedded.c)
target_include_directories(hone_objects PRIVATE src include)

# Where libhone looks for the libraries that it opens at run time.
include(GNUInstallDirs)
file(RELATIVE_PATH programs_to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_property(SOURCE src/device/system.c PROPERTY COMPILE_DEFINITIONS HONE_PROGRAMS_TO_LIBRARIES="${programs_to_libraries}")
if(APPLE)
  set(check_library libhone_check.${PROJECT_VERSION_MAJOR}.dylib)
else()
  set(check_library libhone_check.so.${PROJECT_VERSION_MAJOR})
endif()
set_property(SOURCE src/store/holes.c PROPERTY COMPILE_DEFINITIONS HONE_CHECK_LIBRARY="${check_library}")

add_library(hone_core STATIC $<TARGET_OBJECTS:hone_objects>)
target_include_directories(hone_core PUBLIC src include)
target_link_libraries(hone_core PUBLIC ${system_libraries})

add_library(hone_shared SHARED $<TARGET_OBJECTS:hone_objects>)
set_target_properties(hone_shared PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
target_link_libraries(hone_shared PRIVATE ${system_libraries})

# An archive shows every name that its objects share. Joined into one object, the hidden ones can be made local.
if(APPLE)
  set(hide_internals "")
else()
  set(hide_internals COMMAND ${CMAKE_OBJCOPY} --localize-hidden hone_joined.o)
endif()
add_custom_command(
  OUTPUT hone_joined.o
  COMMAND ${CMAKE_C_COMPILER} -r -nostdlib -o hone_joined.o $<TARGET_OBJECTS:hone_objects> ${hide_internals}
  DEPENDS hone_objects $<TARGET_OBJECTS:hone_objects>
  COMMAND_EXPAND_LISTS VERBATIM)
add_library(hone_static STATIC ${PROJECT_BINARY_DIR}/hone_joined.o)
target_link_libraries(hone_static PUBLIC ${system_libraries})

foreach(library hone_shared hone_static)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME hone LINKER_LANGUAGE C)
  target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
endforeach()
set_target_properties(hone_shared PROPERTIES EXPORT_NAME hone)
add_library(hone::hone ALIAS hone_shared)
add_library(hone::hone_static ALIAS hone_static)
