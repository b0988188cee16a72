# The program through which tests/opt/sequential_loops_test.py runs its programs.
add_executable(loop_forms tests/opt/loop_forms.c)
target_link_libraries(loop_forms PRIVATE hone_core)
