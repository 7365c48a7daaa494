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

# The sources for Windows need its headers.
clang_tidy() {
  find_sources 'c|cpp' | grep -zv /Windows/ | xargs -0 python utils/tidy.py "$SNUG_BUILD_DIR"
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
