# The device tests once more, on a stand-in for NVIDIA's driver, so that the cuda device is tested without a GPU.
add_library(mock_cuda SHARED tests/device/mock_cuda.c)
target_include_directories(mock_cuda PRIVATE src)
set_target_properties(mock_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY mock)
add_dependencies(device_test mock_cuda)
hone_add_test(device_mock_cuda_test device_test $<TARGET_FILE:mock_cuda>)
