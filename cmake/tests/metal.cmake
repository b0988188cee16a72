# The stand-in for Metal that tests/device/metal_test.py preloads. A sanitizer's library would have to come before it.
if(NOT HONE_SANITIZE AND NOT APPLE)
  add_library(mock_metal MODULE tests/device/metal/mock_metal.c)
  target_compile_definitions(mock_metal PRIVATE MOCK_FOLDER="${PROJECT_SOURCE_DIR}/tests/device/metal")
endif()
