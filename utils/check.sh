#!/usr/bin/env bash
# Builds everything, then runs the linters and all the tests.
set -euo pipefail
# shellcheck source=utils/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"

# The test of the HTML report opens it in a browser.
install_toolchain chromium
utils/lint.sh

step "Unit and lit tests"
ctest --test-dir "$SNUG_BUILD_DIR" --output-on-failure --no-tests=error --parallel "$(nproc)"

step "End-to-end tests"
use_python_environment
pytest test/e2e --numprocesses="$(nproc)" --dist=worksteal
