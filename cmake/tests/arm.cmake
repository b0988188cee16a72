# The core on 64-bit Arm, under qemu.
hone_add_test(arm ${PROJECT_SOURCE_DIR}/tests/device/arm.sh ${PROJECT_BINARY_DIR}/arm)
