// The devices that tests run on.
#ifndef HONE_TESTS_SUPPORT_TEST_DEVICES_H
#define HONE_TESTS_SUPPORT_TEST_DEVICES_H

// The names in HONE_TEST_DEVICES, else ref, cpu, opencl and, where they open, cuda and vulkan. The list ends in NULL.
const char *const *test_devices(void);

#endif
