#!/usr/bin/env bash
# Builds the parts that need no LLVM, each source by itself, and tests them under ASan and UBSan.
set -euo pipefail
# shellcheck source=utils/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"

SNUG_BUILD_DIR=$SNUG_BUILD_DIR/sanitized
install_toolchain libclang-rt-22-dev
CMAKE_FLAGS=(-DSNUG_RUNTIME_ONLY=ON -DCMAKE_UNITY_BUILD=OFF "-DSNUG_SANITIZE=address,undefined"
  -DCMAKE_CXX_FLAGS_RELEASE=-O0)
build

step "Tests under ASan and UBSan"
export LSAN_OPTIONS=suppressions=$SOURCE_DIR/test/driver-leaks.txt:print_suppressions=0
run_ctest
