#!/bin/sh
# Installs the package into a scratch folder, with the build tools that are already there, and tests it on the GPU.
set -eu
package=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
python3 -m pip install --quiet --no-build-isolation --no-deps --target "$scratch" "$package"
export PYTHONPATH="$scratch" XLA_PYTHON_CLIENT_PREALLOCATE=false HONE_TEST_DEVICES=cuda
cd "$package/tests"
python3 -B -m unittest --verbose cuda_test arguments_test package_test threads_test residents_test jax_test
HONE_JIT_DEVICE=cuda python3 -B -m unittest --verbose jit_programs_test jit_kernels_test
HONE_TORCH_DEVICE=cuda HONE_TORCH_BACKEND=inductor python3 -B pytorch_on_host.py --verbose Operator
