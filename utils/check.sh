#!/usr/bin/env bash
# Builds everything, then runs all the tests and the linters.
set -euo pipefail
# shellcheck source=utils/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"

# The test of the HTML report opens it in a browser, and lit's time limit needs psutil.
install_toolchain chromium python3-psutil
build

step "Unit and lit tests"
run_ctest

step "End-to-end tests"
use_python_environment
pytest test/e2e --numprocesses="$(nproc)" --dist=worksteal

# Debian's lavapipe runs joined loads too, but only a recent one leaves them unchecked.
step "End-to-end tests with joined loads"
(
  use_recent_lavapipe
  SNUG_JOIN_LOADS=1 SNUG_SEEDS=6 pytest --numprocesses="$(nproc)" --dist=worksteal \
    -k "not gpu and not minimal and not mobile and not desktop" \
    test/e2e/test_{contractions,attention,dequantize,generics,limits,sized_ops}.py \
    test/e2e/test_{random_graphs,random_sizes,state_compression,budget_images}.py
)

# Lavapipe hides what Vulkan leaves to a driver. SwiftShader comes with chromium, and has neither
# i64, f16 nor f64.
step "End-to-end tests on SwiftShader"
swiftshader=/usr/lib/chromium/vk_swiftshader_icd.json
VK_DRIVER_FILES=$swiftshader VK_ICD_FILENAMES=$swiftshader SNUG_OTHER_DEVICE=1 SNUG_SEEDS=3 \
  pytest --numprocesses="$(nproc)" --dist=worksteal \
  test/e2e/test_{maths,scalar_ops,conversions,tensor_ops,generics,attention}.py \
  test/e2e/test_{dequantize,random_graphs,random_sizes}.py

utils/sanitize.sh
utils/lint.sh
