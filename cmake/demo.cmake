# build/demo, which `make demo` runs.
add_executable(demo demo/main.c)
target_link_libraries(demo PRIVATE hone_io)
