#!/bin/sh
# Checks the formatting, lint and types of the whole tree, and goes on past the first finding.
# usage: tools/lint.sh BUILD JOBS, where BUILD is configured with the tests
set -u
cd "$(dirname "$0")/.." || exit
build=$1
jobs=$2
status=0

# check 'PATTERN...' COMMAND... gives the command every file of the repository that matches.
check() {
  patterns=$1
  shift
  echo "+ $* $patterns"
  set -f
  # shellcheck disable=SC2086 # one word for each pattern
  git ls-files -z --cached --others --exclude-standard $patterns | xargs -0 -r "$@" || status=1
  set +f
}

git rev-parse --git-dir >/dev/null || exit
check '*.c *.h' clang-format --dry-run --Werror
check '*.sh .ci/run' shellcheck
check '*.py' ruff check --quiet --no-cache
check '*.py' ruff format --check --quiet --no-cache
check '*.py :!tests' mypy --cache-dir "$build/mypy"

echo "+ tools/includes.py"
python3 tools/includes.py || status=1

echo "+ clang-tidy"
sed -n 's/^ *"file": "\(.*\)",\{0,1\}$/\1/p' "$build/compile_commands.json" | grep -v '/embedded\.c$' | sort -u |
  tr '\n' '\0' | xargs -0 -n 1 -P "$jobs" clang-tidy -p "$build" --quiet --extra-arg=-fno-caret-diagnostics || status=1
exit $status
