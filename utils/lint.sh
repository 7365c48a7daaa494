#!/usr/bin/env bash
# Runs every linter, and fails at the end if any of them did.
set -euo pipefail
# shellcheck source=utils/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"

install_toolchain clang-format-22 clang-tidy-22
# clang-tidy needs the generated headers, and takes half the time with the precompiled one.
build
use_python_environment

find_sources() {
  find . \( -path './build*' -o -path './.*' -o -samefile "$SNUG_BUILD_DIR" \) -prune \
    -o -type f -regextype posix-extended -regex ".*\.($1)" -print0
}

clang_format() { find_sources 'c|cpp|h' | xargs -0 clang-format-22 --dry-run --Werror; }

# What the build compiles, and any source that none of that includes.
list_translation_units() {
  local units
  units=$(sed -n 's/^ *"file": "\(.*\)",\?$/\1/p' "$SNUG_BUILD_DIR/compile_commands.json" |
    grep -v cmake_pch | sort -u)
  echo "$units"
  comm -23 <(find_sources 'c|cpp' | xargs -0 realpath | sort) <({
    echo "$units"
    xargs -d '\n' sed -n 's/^#include "\(\/.*\)"$/\1/p' <<<"$units"
  } | xargs -d '\n' realpath | sort -u)
}

clang_tidy() {
  list_translation_units | xargs -d '\n' -n 1 -P "$(nproc)" \
    clang-tidy-22 --quiet --config-file=.clang-tidy -p "$SNUG_BUILD_DIR"
}

failed=()
lint() {
  step "$*"
  "$@" || failed+=("'$*'")
}

lint clang_format
lint ruff check
lint ruff format --check
lint mypy
lint clang_tidy
((${#failed[@]} == 0)) || fail "lint failed: ${failed[*]}"
