#!/bin/sh
# Builds the command for 64-bit Arm, and runs the programs with known answers on its cpu device, under qemu.
# usage: tests/device/arm.sh FOLDER
set -eu
folder=$1
target=aarch64-linux-gnu

if [ "${HONE_SLOW:-}" != 1 ]; then
  echo "skipped: it runs only with HONE_SLOW=1"
  exit 77
fi

cmake -S . -B "$folder" -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_C_COMPILER=$target-gcc \
  -DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS_DEBUG= -DHONE_TESTS=OFF -DHONE_PROGRAMS=OFF \
  -DHONE_Z3=OFF -DHONE_VULKAN=OFF -DHONE_PNG=OFF -DHONE_SNDFILE=OFF >/dev/null
cmake --build "$folder" --target hone >/dev/null

# A cross compiler has no native architecture.
cat >"$folder/cc" <<END
#!/bin/sh
for word; do
  shift
  [ "\$word" = -march=native ] || set -- "\$@" "\$word"
done
exec $target-gcc "\$@"
END
chmod +x "$folder/cc"

export HONE_CC="$folder/cc" QEMU_LD_PREFIX=/usr/$target
# The cases that reach what differs between processors: arithmetic, SIMD, atomics and threads.
for name in kernels numbers scalars values widening rounding same_bits halves atomics threads; do
  set -- "$@" "tests/cases/run/$name.hone"
done
shift
qemu-aarch64 "$folder/hone" test "$@" bench/workloads.hone --device cpu
qemu-aarch64 "$folder/hone" test tests/cases/run/numbers.hone tests/cases/run/scalars.hone --device ref
