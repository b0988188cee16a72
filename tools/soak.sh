#!/bin/sh
# Runs the tests of random programs on fresh seeds, a few at a time, until the time is up or one fails.
# usage: tools/soak.sh BUILD SECONDS, where BUILD is built with the tests
set -eu
build=$1
end=$(($(date +%s) + $2))
tests='^(random_test|emit_lanes_test|control_flow_test_py|loop_nests_test_py)$'
round=6

seed=$(($(od -An -N4 -tu4 /dev/urandom) % 1000000000))
first=$seed
while [ "$seed" = "$first" ] || [ "$(date +%s)" -lt "$end" ]; do
  export HONE_RANDOM_SEEDS="$seed..$((seed + round))"
  echo "seeds $HONE_RANDOM_SEEDS"
  if ! log=$(ctest --test-dir "$build" --output-on-failure --no-tests=error --tests-regex "$tests" 2>&1); then
    printf '%s\n' "$log" "To repeat it: HONE_RANDOM_SEEDS=$HONE_RANDOM_SEEDS ctest --test-dir $build --rerun-failed --output-on-failure"
    exit 1
  fi
  seed=$((seed + round))
done
echo "seeds $first..$seed passed"
