# find_package(hone) gives hone::hone, hone::hone_static, hone::command and, if built with Z3, hone::hone_check.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/hone-targets.cmake)
