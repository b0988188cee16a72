#!/bin/sh
# Runs the programs with known answers on every test device of one kind; with HONE_SLOW=1, in exact mode too.
# usage: tests/cases.sh HONE ref|cpu|opencl|cuda
set -eu
hone=$1
kind=$2

devices=""
for device in ${HONE_TEST_DEVICES:-$kind}; do
  [ "${device%%:*}" != "$kind" ] || devices="$devices $device"
done
if [ -z "$devices" ]; then
  echo "skipped: HONE_TEST_DEVICES leaves out $kind"
  exit 77
fi
if [ "$kind" = cuda ] && [ -z "${HONE_TEST_DEVICES:-}" ] && ! "$hone" devices | grep -q '^cuda'; then
  echo "skipped: this machine has no CUDA device"
  exit 77
fi

core="tests/cases/run/kernels.hone tests/cases/run/numbers.hone tests/cases/run/values.hone bench/workloads.hone"
all="tests/cases/run/*.hone tests/cases/plan/*.hone tests/cases/limits.hone tests/cases/errors/*.hone bench/workloads.hone demo/heat.hone examples/mandelbrot.hone
  examples/edges.hone examples/galaxy.hone examples/matmul.hone"
plain=$all
exact=$all
# PoCL takes about a second for each kernel.
if [ "$kind" = opencl ] && [ -z "${HONE_TEST_DEVICES:-}" ]; then
  plain=$core
  [ "${HONE_SLOW:-}" != 1 ] || plain="tests/cases/run/*.hone tests/cases/errors/*.hone bench/workloads.hone"
  exact=$core
fi
# shellcheck disable=SC2086 # the lists are patterns
for device in $devices; do
  echo "$device:"
  "$hone" test $plain --device "$device"
  if [ "${HONE_SLOW:-}" = 1 ]; then "$hone" test $exact --device "$device" --exact; fi
done

old_compiler=build/gcc8/bin/x86_64-conda-linux-gnu-gcc
if [ "$kind" = cpu ] && [ "${HONE_SLOW:-}" = 1 ] && [ -x $old_compiler ]; then
  echo "cpu, with gcc 8:"
  # shellcheck disable=SC2086
  HONE_CC=$old_compiler "$hone" test $core tests/cases/run/same_bits.hone --device cpu
fi
