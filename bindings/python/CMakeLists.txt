# Builds the libraries that the wheel holds. pip runs it.
cmake_minimum_required(VERSION 3.22...3.25)
project(hone_python LANGUAGES C)
add_subdirectory(../.. hone EXCLUDE_FROM_ALL)

add_custom_target(python_libraries DEPENDS hone_shared)
install(FILES $<TARGET_FILE:hone_shared> DESTINATION hone RENAME libhone.so)
if(TARGET hone_check)
  add_dependencies(python_libraries hone_check)
  install(FILES $<TARGET_FILE:hone_check> DESTINATION hone RENAME libhone_check.so)
endif()
install(FILES ../../LICENSE DESTINATION hone)
