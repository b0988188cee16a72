#!/bin/sh
# Installs what a step of the Makefile needs and this machine lacks, and prints each command before it runs.
# usage: tools/setup.sh build|formats|package|test|slow [VENV]
set -eu
cd "$(dirname "$0")/.."
step=$1

case $step in
  build) steps="build" ;;
  package) steps="build formats package" ;;
  formats) steps="build formats" ;;
  test) steps="build formats test" ;;
  slow) steps="build formats package test slow" ;;
  *) echo "setup.sh: unknown step $step" >&2 && exit 2 ;;
esac

run() {
  echo "+ $*"
  "$@"
}

is_installed() {
  dpkg-query --show --showformat '${db:Status-Status}\n' "$1" 2>/dev/null | grep -qx installed
}

missing=""
while read -r needed_by package program; do
  case " $steps " in *" $needed_by "*) ;; *) continue ;; esac
  if [ -z "$needed_by" ] || is_installed "$package"; then continue; fi
  if [ -z "$program" ] || ! command -v "$program" >/dev/null; then missing="$missing $package"; fi
done <packages.txt

if [ -n "$missing" ] && ! command -v apt-get >/dev/null; then
  echo "This is not Debian or Ubuntu. If the build fails, install this system's packages for:$missing"
elif [ -n "$missing" ]; then
  sudo=""
  [ "$(id -u)" = 0 ] || sudo=sudo
  if [ -n "$sudo" ] && ! command -v sudo >/dev/null; then
    echo "Packages are missing, and there is no sudo. As root, run: apt-get update && apt-get install$missing" >&2
    exit 1
  fi
  # One broken source of packages does not mean that ours are out of reach.
  run $sudo apt-get update -qq || true
  # shellcheck disable=SC2086 # one word for each package
  run $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends --no-remove $missing
fi

case $step in
  test) lists="tests/requirements.txt" ;;
  slow) lists="tests/requirements.txt tests/requirements-slow.txt" ;;
  *) lists="" ;;
esac
for list in $lists; do
  venv=$2
  [ -x "$venv/bin/pip" ] || run python3 -m venv "$venv"
  installed="$venv/$(basename "$list")"
  cmp -s "$list" "$installed" && continue
  run "$venv/bin/pip" install --quiet --disable-pip-version-check --requirement "$list"
  cp "$list" "$installed"
done

# The oldest compiler that Hone supports, with a system root that has no libmvec.
if [ "$step" = slow ] && [ "$(uname -sm)" = "Linux x86_64" ] && [ ! -d build/gcc8/bin ] && command -v micromamba >/dev/null; then
  run micromamba create --yes --quiet --prefix "$PWD/build/gcc8" --channel conda-forge gcc_impl_linux-64=8.5 sysroot_linux-64=2.17
fi

# PyPI's PyTorch cannot be loaded without several GB of CUDA's libraries, and conda-forge has a build for the CPU alone.
if [ "$step" = slow ] && [ ! -x "$2/../pytorch/bin/python" ] && command -v micromamba >/dev/null; then
  run micromamba create --yes --quiet --prefix "$(dirname "$2")/pytorch" --channel conda-forge 'pytorch=*=cpu_generic*' numpy
fi
