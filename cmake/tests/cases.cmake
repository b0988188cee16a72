# The programs with known answers, on each kind of device.
foreach(kind ref cpu opencl cuda)
  hone_add_test(cases_${kind} ${PROJECT_SOURCE_DIR}/tests/cases.sh $<TARGET_FILE:hone> ${kind})
endforeach()
