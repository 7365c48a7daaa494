#!/usr/bin/env bash
# Fuzzes readers under ASan and UBSan: fuzz.sh [SECONDS [Snug|Npy|Safetensors|Csv]...]
set -euo pipefail
export SNUG_BUILD_DIR=${SNUG_BUILD_DIR:-$(dirname "${BASH_SOURCE[0]}")/../build-fuzz}
# shellcheck source=utils/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"

seconds=${1:-600}
readers=("${@:2}")
((${#readers[@]})) || readers=(Snug Npy Safetensors Csv)

install_toolchain libclang-rt-22-dev
CMAKE_FLAGS=(-DSNUG_RUNTIME_ONLY=ON -DSNUG_FUZZ=ON "-DSNUG_SANITIZE=address,undefined"
  -DCMAKE_CXX_FLAGS_RELEASE=-O1)
build "${readers[@]/#/Fuzz}"

for reader in "${readers[@]}"; do
  step "Fuzzing $reader for $seconds seconds"
  # New inputs go to the first folder, so the project's own corpus stays small.
  mkdir -p "$SNUG_BUILD_DIR/corpus/$reader"
  time "$SNUG_BUILD_DIR/bin/Fuzz$reader" -max_total_time="$seconds" -print_final_stats=1 \
    -artifact_prefix="$SNUG_BUILD_DIR/" "$SNUG_BUILD_DIR/corpus/$reader" "test/fuzz/corpus/$reader"
done
